"""Outline lumen and wall."""

from functools import partial

from napari_plaque.core.tissues import VESSEL_COLORS, VESSEL_PARTS
from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.state import actions
from napari_plaque.gui.widgets.controls import button, choice, note, offer, require, row, tell
from napari_plaque.gui.widgets.workbench.page import LabelButtons, Page, ToolButtons
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.flags import spell_slices
from napari_plaque.session import editing
from napari_plaque.vessel.arteries import Side


class VesselPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        desk = self.desk
        self.trace = button(
            "Trace from a click",
            "Then click in a lumen. Q traces at the mouse without this button.",
            self._arm,
            checkable=True,
        )
        self.state = note()
        self.tools = ToolButtons(workspace, roles.VESSEL_CONTOURS, "Erase what you brush over.")
        self.parts = LabelButtons(self._pick_part)
        self.retrace = button(
            "Trace again",
            "Trace the other slices again, guided by those that you corrected.",
            partial(actions.retrace, desk),
        )
        self.interpolate = button(
            "Interpolate",
            "Fill the slices between those that you drew or corrected.",
            partial(actions.interpolate, desk),
        )
        self.side = choice("Which side of the patient this artery is on.", self._set_side)
        self.remove = button(
            "Remove artery",
            "Delete this artery. Undo brings it back.",
            partial(actions.remove_artery, desk),
        )
        self.fluid = button(
            "Mark the fluid",
            "Optional: paint where the fluid's level should be read. Otherwise it is found.",
            self._mark_fluid,
            checkable=True,
        )
        self.arrange(
            self.trace,
            self.parts,
            self.tools,
            row(self.retrace, self.interpolate),
            row("Side", self.side),
            self.remove,
            self.fluid,
            self.state,
        )

    def refresh(self) -> None:
        desk, reading, artery = self.desk, self.desk.reading, self.desk.artery
        self.trace.setChecked(desk.view.armed == "trace")
        require(self.trace, self.lacking_case)
        for control in (self.retrace, self.interpolate, self.side, self.remove):
            require(control, self.lacking_artery)
        self.parts.refresh(
            VESSEL_PARTS, VESSEL_COLORS, desk.view.vessel_part * (not desk.view.marking_fluid)
        )
        self.tools.refresh()
        is_specimen = bool(reading and reading.exam.settings.protocol == "ex-vivo")
        self.fluid.setVisible(is_specimen)
        self.fluid.setChecked(desk.view.marking_fluid)
        state, said, found = "", None, "not known"
        if reading and artery and (unsure := reading.edits.unsure_slices(artery)):
            state = f"The outline is unsure on {spell_slices(unsure)}. The key N goes there."
        if reading and artery:
            said = reading.edits.notes.on_artery(artery).side
            is_found = artery.side != "unknown"
            found = (
                "as found"
                if said
                else f"{artery.side} (found)"
                if is_found
                else "not known: choose"
            )
        offer(self.side, {None: found, "left": "left", "right": "right"}, said)
        tell(self.state, state)

    def _arm(self) -> None:
        is_armed = self.desk.view.armed == "trace"
        self.tools.pick("Look")
        if not is_armed:
            actions.await_click(self.desk)
        self.refresh()

    def _pick_part(self, label: int) -> None:
        self.desk.look(vessel_part=label, marking_fluid=False)
        self.tools.ensure_marking()
        self.refresh()

    def _set_side(self, side: Side | None) -> None:
        if artery := self.desk.artery:
            self.desk.edit(editing.set_side, artery, side)

    def _mark_fluid(self) -> None:
        actions.toggle(self.desk, "marking_fluid")
        self.tools.ensure_marking()
