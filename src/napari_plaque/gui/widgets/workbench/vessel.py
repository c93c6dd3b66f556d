"""Outline lumen and wall."""

from functools import partial

from napari_plaque.core.tissues import VESSEL_COLORS, VESSEL_PARTS
from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.state import actions
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.workbench.page import LabelButtons, Page, ToolButtons
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.flags import spell_slices
from napari_plaque.session import editing
from napari_plaque.vessel.arteries import Side


class VesselPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        state = self.state
        self.trace = ui.button(
            "Trace from a click",
            "Then click in a lumen. Q traces at the mouse without this button.",
            self._arm,
            checkable=True,
        )
        self.search = ui.button(
            "Find carotids",
            "Find and trace the carotids that have no outline yet.",
            partial(actions.find_carotids, state),
        )
        self.status = ui.label()
        self.tools = ToolButtons(workspace, roles.VESSEL_CONTOURS, "Erase what you brush over.")
        self.parts = LabelButtons(self._pick_part)
        self.retrace = ui.button(
            "Trace again",
            "Trace the other slices again, guided by those that you corrected.",
            partial(actions.retrace, state),
        )
        self.interpolate = ui.button(
            "Interpolate",
            "Fill the slices between those that you drew or corrected.",
            partial(actions.interpolate, state),
        )
        self.approve = ui.button(
            "Approve slice",
            "Take the outline on this slice as it is, also a wall that no contrast shows.",
            partial(self._approve, False),
        )
        self.approve_all = ui.button(
            "Approve all",
            "Take this artery's outline as it is on every slice, once you have looked at them.",
            partial(self._approve, True),
        )
        self.side = ui.choice("Which side of the patient this artery is on.", self._set_side)
        self.remove = ui.button(
            "Remove artery",
            "Delete this artery. Undo brings it back.",
            partial(actions.remove_artery, state),
        )
        self.fluid = ui.button(
            "Mark the fluid",
            "Optional: paint where the fluid's level should be read. Otherwise it is found.",
            self._mark_fluid,
            checkable=True,
        )
        self.arrange(
            ui.row(self.trace, self.search),
            self.parts,
            self.tools,
            ui.row(self.retrace, self.interpolate),
            ui.row(self.approve, self.approve_all),
            ui.row("Side", self.side),
            self.remove,
            self.fluid,
            self.status,
        )

    def refresh(self) -> None:
        state, session, artery = self.state, self.state.session, self.state.artery
        self.trace.setChecked(state.view.armed == "trace")
        ui.require(self.trace, self.lacking_case)
        for control in (
            self.retrace,
            self.interpolate,
            self.side,
            self.remove,
            self.approve,
            self.approve_all,
        ):
            ui.require(control, self.lacking_artery)
        self.parts.refresh(
            VESSEL_PARTS, VESSEL_COLORS, state.view.vessel_part * (not state.view.marking_fluid)
        )
        self.tools.refresh()
        is_specimen = bool(session and session.exam.settings.protocol == "ex-vivo")
        self.fluid.setVisible(is_specimen)
        self.search.setVisible(not is_specimen)
        ui.require(self.search, self.lacking_case)
        self.fluid.setChecked(state.view.marking_fluid)
        status, chosen, found = "", None, "not known"
        if session and artery and (unsure := session.edits.unsure_slices(artery)):
            status = f"The outline is unsure on {spell_slices(unsure)}. The key N goes there."
        if session and artery and (unseen := session.edits.unseen_slices(artery)):
            status += (
                f" No contrast shows the outer wall on {spell_slices(unseen)}, so it is measured "
                "there only once you draw or approve it."
            )
        if session and artery:
            chosen = session.edits.notes.on_artery(artery).side
            is_found = artery.side != "unknown"
            found = (
                "as found"
                if chosen
                else f"{artery.side} (found)"
                if is_found
                else "not known: choose"
            )
        ui.set_options(self.side, {None: found, "left": "left", "right": "right"}, chosen)
        ui.set_text(self.status, status.strip())

    def _arm(self) -> None:
        is_armed = self.state.view.armed == "trace"
        self.tools.pick("Look")
        if not is_armed:
            actions.await_click(self.state)
        self.refresh()

    def _approve(self, every_slice: bool) -> None:
        if artery := self.state.artery:
            slices = artery.slices if every_slice else [self.state.slice]
            self.state.edit(editing.approve_outline, artery, slices)

    def _pick_part(self, label: int) -> None:
        self.state.set_view(vessel_part=label, marking_fluid=False)
        self.tools.ensure_marking()
        self.refresh()

    def _set_side(self, side: Side | None) -> None:
        if artery := self.state.artery:
            self.state.edit(editing.set_side, artery, side)

    def _mark_fluid(self) -> None:
        actions.toggle(self.state, "marking_fluid")
        self.tools.ensure_marking()
