"""Correct the tissue by painting, and approve slice after slice."""

from functools import partial

from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.state import actions
from napari_plaque.gui.state.navigation import next_doubtful_slice
from napari_plaque.gui.widgets import dialogs, ui
from napari_plaque.gui.widgets.workbench.page import LabelButtons, Page, ToolButtons
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.edits import Rating
from napari_plaque.session import editing

_GRADES = {None: "no grade", 1: "1 poor", 2: "2", 3: "3", 4: "4", 5: "5 excellent"}


class ReviewPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        state = self.state
        self.tissues = LabelButtons(self._pick_tissue)
        self.tools = ToolButtons(workspace, roles.TISSUE_CONTOURS, "Erase your corrections.")
        self.live = ui.check_box(
            "Live update", "Learn from each stroke, and refresh the rest at once.", self._set_live
        )
        self.corrections = ui.check_box(
            "Only my paint",
            "Hide the prediction, and show your corrections alone.",
            lambda on: state.set_view(corrections_only=on),
        )
        self.reviewed = ui.check_box(
            "Slice reviewed",
            "Approve and lock this artery's labels on this slice (Y).",
            lambda on: actions.toggle_reviewed(state),
        )
        self.doubtful = ui.button(
            "Next doubtful slice",
            "Go to the open slice where the model is least sure (N).",
            partial(next_doubtful_slice, state),
        )
        self.clear = ui.button(
            "Erase my paint on this slice", "Undo brings it back.", self._erase_corrections
        )
        self.grades = {
            what: ui.choice(
                f"Image quality of this {what}, from 1 to 5.", partial(self._grade, what)
            )
            for what in ("slice", "case")
        }
        self.excluded = {
            what: ui.check_box(
                "Exclude",
                f"Leave this {what} out of training and measures, with a reason.",
                partial(self._exclude, what),
            )
            for what in self.grades
        }
        ratings = (
            ui.row(what.capitalize(), self.grades[what], self.excluded[what])
            for what in self.grades
        )
        self.arrange(
            self.tissues,
            self.tools,
            ui.row(self.live, self.corrections),
            ui.row(self.reviewed, self.doubtful),
            ui.folded("Quality and exclusion", *ratings, self.clear),
        )

    def refresh(self) -> None:
        state, session, artery = self.state, self.state.session, self.state.artery
        if case_view := self.workspace.case_view:
            self.tissues.refresh(
                case_view.case_layers.names, case_view.case_layers.colors, state.view.tissue
            )
        self.tools.refresh()
        self.live.setChecked(state.view.live)
        self.corrections.setChecked(state.view.corrections_only)
        ui.require(self.doubtful, self.lacking_artery)
        is_drawn = artery is not None and state.slice in artery.slices
        absent = self.lacking_artery or (None if is_drawn else "The artery is not on this slice.")
        ui.require(self.reviewed, absent)
        ui.require(self.clear, absent)
        ratings = {"slice": Rating(), "case": session.edits.notes if session else Rating()}
        if session and artery:
            ratings["slice"] = session.edits.notes.on_slice(artery, state.slice)
        self.reviewed.setChecked(
            bool(session and artery and state.slice in session.edits.reviewed_slices(artery))
        )
        for what, rating in ratings.items():
            ui.set_options(self.grades[what], _GRADES, rating.grade)
            self.excluded[what].setChecked(rating.excluded is not None)
            for control in (self.grades[what], self.excluded[what]):
                ui.require(control, absent if what == "slice" else self.lacking_case)
            if rating.excluded:
                self.excluded[what].setToolTip(f"Excluded: {rating.excluded}")

    def _pick_tissue(self, label: int) -> None:
        self.state.set_view(tissue=label)
        self.tools.ensure_marking()
        self.refresh()

    def _set_live(self, is_on: bool) -> None:
        self.state.set_view(live=is_on)
        if is_on and self.state.session and "edits" in self.state.session.outdated_by():
            self.state.refit()

    def _erase_corrections(self) -> None:
        if artery := self.state.artery:
            self.state.edit(editing.erase_corrections, artery, self.state.slice)

    def _grade(self, what: str, grade: int | None) -> None:
        self._rate(what, grade=grade)

    def _exclude(self, what: str, is_on: bool) -> None:
        reason = dialogs.ask_reason(self, f"this {what}") if is_on else None
        if reason or not is_on:
            self._rate(what, excluded=reason)
        self.refresh()

    def _rate(self, what: str, **rating: object) -> None:
        if what == "case":
            self.state.edit(editing.rate_case, **rating)
        elif artery := self.state.artery:
            self.state.edit(editing.rate_slice, artery, self.state.slice, **rating)
