"""Align, correct and normalize, and check the alignment."""

from functools import partial
from typing import get_args

from qtpy.QtWidgets import QListWidget

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import AlignMethod, BiasMethod, NormalizeMethod
from napari_plaque.gui.state import actions
from napari_plaque.gui.state.actions import ARROWS
from napari_plaque.gui.state.navigation import following, go_to
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.workbench.page import Page
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.flags import Flag
from napari_plaque.store.settings_file import update_settings

_METHODS = {
    "align": (
        AlignMethod,
        "shift: per slice; edges: Liu's method; rigid: 3D motion between scans.",
    ),
    "bias": (BiasMethod, "coil: one profile for all contrasts (Liu); n4: one per contrast."),
    "normalize": (NormalizeMethod, "median: of the region; fluid: ex vivo; zscore: signed images."),
}


class PreparePage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        state = self.state
        self.prepare = ui.button(
            "Align and correct",
            "Align the contrasts and remove the coil's shading. Segment does this too.",
            state.prepare,
        )
        self.flags = QListWidget()
        self.flags.setWordWrap(True)
        self.flags.setMaximumHeight(110)
        self.flags.setToolTip("Click a flag to go to its slices, one after another.")
        self.flags.clicked.connect(lambda index: self._visit(self._flags[index.row()]))
        self._flags: list[Flag] = []
        self.status = ui.label()
        self.nudging = ui.check_box(
            "Arrow keys nudge",
            "Move the shown contrast on this slice by half a pixel. Shift+arrow always does.",
            lambda on: state.set_view(armed="nudge" if on else None),
        )
        self.arrows = [
            ui.button(sign, f"Move the shown contrast {key.lower()}.", partial(self._nudge, key))
            for sign, key in zip("↑↓←→", ARROWS, strict=True)
        ]
        self.reset = ui.button(
            "Reset", "Back to the shift that was found.", partial(self._nudge, None)
        )
        self.bias = ui.check_box(
            "Show the bias field",
            "The estimated shading of the shown contrast: dark blue 0.5 to yellow 1.8.",
            lambda on: state.set_view(map="bias" if on else "", side_by_side=False),
        )
        self.methods = {
            name: ui.choice(tip, partial(self._set_method, name))
            for name, (_, tip) in _METHODS.items()
        }
        self.arrange(
            self.prepare,
            self.status,
            self.flags,
            self.nudging,
            ui.row(*self.arrows, self.reset),
            self.bias,
            ui.folded(
                "Methods", *(ui.row(name.capitalize(), box) for name, box in self.methods.items())
            ),
        )

    def refresh(self) -> None:
        session, view = self.state.session, self.state.view
        prepared = session.prepared if session else []
        ui.require(self.prepare, self.lacking_artery)
        unprepared = self.lacking_artery or (None if prepared else "Align and correct first.")
        for control in (self.nudging, *self.arrows, self.reset, self.bias):
            ui.require(control, unprepared)
        self.nudging.setChecked(view.armed == "nudge")
        self.bias.setChecked(view.map == "bias")
        flags = session.flags if session else []
        if flags != self._flags:
            self._flags = flags
            self.flags.clear()
            self.flags.addItems([flag.message for flag in flags])
        self.flags.setVisible(bool(flags))
        self.status.setText(
            "Check these:" if flags else "Nothing is flagged. R flicks between raw and corrected."
        )
        self.status.setVisible(bool(prepared))
        model = session and session.model
        steps = model.card.preprocess if model else session and session.exam.settings.steps
        for name, box in self.methods.items():
            options = {each: each for each in get_args(_METHODS[name][0])}
            ui.set_options(box, options, getattr(steps, name, None))
            fixed = "A case is prepared as its model was trained." if model else None
            ui.require(box, self.lacking_case or fixed)

    def _visit(self, flag: Flag) -> None:
        if session := self.state.session:
            self.state.set_view(
                contrast=session.exam.find(flag.contrast) or self.state.view.contrast
            )
            if flag.slices:
                go_to(self.state, following(flag.slices, self.state.slice), flag.artery)

    def _nudge(self, arrow: str | None) -> None:
        if arrow:
            actions.nudge_on_screen(self.state, ARROWS[arrow])
        else:
            actions.nudge(self.state, self.state.view.contrast, None)

    def _set_method(self, name: str, method: str) -> None:
        if session := self.state.session:
            try:
                update_settings(session.case.settings_file, {"preprocess": {name: method}})
            except PlaqueError as error:
                self.state.show_error(str(error))
                return
            self.workspace.reopen(then=self._prepare_again)

    def _prepare_again(self) -> None:
        self.state.set_view(step="Prepare")
        if self.state.artery:
            self.state.prepare()
