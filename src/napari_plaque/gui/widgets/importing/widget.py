"""Make a case from a scanner's export."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import napari
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.gui.files.dicom import series_layer
from napari_plaque.gui.layers.geometry import axes_in
from napari_plaque.gui.state.jobs import Steps
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.controls import (
    button,
    check_box,
    column,
    folded,
    require,
    row,
    scrolled,
    text_label,
)
from napari_plaque.gui.widgets.docks import Dock, show_dock
from napari_plaque.gui.widgets.importing.series_row import OTHER, SeriesRow
from napari_plaque.gui.widgets.importing.thumbnails import Thumbnails
from napari_plaque.gui.widgets.job_bar import JobBar
from napari_plaque.io.dicom.series import Series, list_series
from napari_plaque.study.case import find_study
from napari_plaque.study.exchange.import_plan import ImportPlan, propose
from napari_plaque.study.exchange.import_target import case_target, next_case_name
from napari_plaque.study.exchange.importing import Imported, import_case

_INVITATION = "Choose the folder as the scanner exported it, or drop it on the window."


class Import(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self.plan: ImportPlan | None = None
        self.study: Path | None = None
        self.rows: list[SeriesRow] = []
        self._source = Path()
        self._choices: list[tuple[str, str | None]] = []
        self.thumbnails = Thumbnails(workspace, self)
        self.folder = button("Choose a DICOM folder…", "Subfolders are searched.", self._ask_folder)
        self.summary = text_label()
        self._list = scrolled(QWidget())
        self.study_button = button("", "The folder that holds your cases.", self._ask_study)
        self.study_button.setMinimumWidth(1)
        self.name = _line("The new case's folder. Use a code, never the patient's name or ID.")
        self.name.setText(next_case_name(None))
        self.visit = _line("Optional, such as baseline. Visits of one patient are separate cases.")
        self.remember = check_box(
            "Remember the contrasts", "Propose the same for this study's next exam.", lambda _: None
        )
        self.remember.setChecked(True)
        self.go = button("Import", "Write the case, and open it in the Workbench.", self._import)
        column(
            self.folder,
            self.summary,
            self._list,
            row("Study", self.study_button, "Case", self.name),
            folded("Advanced", row("Visit", self.visit), self.remember),
            self.go,
            JobBar(self.state),
            holder=self,
        )
        self.state.jobs.busy_changed.connect(self.refresh)
        self.use_study(self.state.study)

    def open_folder(self, source: Path) -> None:
        self.state.show_message("")
        self.state.jobs.submit(
            "Listing series", partial(list_series, source), partial(self._fill, source), key="list"
        )

    def show_series(self, source: Path, series: Sequence[Series]) -> None:
        """For an export that has been listed already."""
        self.state.show_message("")
        self.state.jobs.submit(
            "Listing series", lambda _: series, partial(self._fill, source), key="list"
        )

    def use_study(self, study: Path | None) -> None:
        """What the study remembers changes the proposal, but not what the user has chosen."""
        try:
            plan = self.plan and propose(self.plan.series, study)
            for contrast, key in self._choices:
                plan = plan and plan.choose(contrast, key)
            if not self.name.isModified():
                self.name.setText(next_case_name(study))
            self.study, self.plan = study, plan
        except PlaqueError as error:
            self.state.show_error(str(error))
        self._show_plan()

    def refresh(self) -> None:
        plan, study = self.plan, self.study
        self.summary.setText(_summary(plan) if plan else _INVITATION)
        name = study.name if study else "Choose…"
        shortened = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 110)
        self.study_button.setText(shortened.replace("&", "&&"))
        needs = {
            "Choose a DICOM folder first.": plan,
            "Give at least one series a contrast.": plan and plan.chosen,
            "Confirm or change the doubtful contrast first.": plan and not plan.doubts,
            "Wait for the running job, or cancel it.": not self.state.jobs.is_busy,
        }
        require(self.go, next((text for text, is_met in needs.items() if not is_met), None))

    def _ask_folder(self) -> None:
        if source := dialogs.ask_folder(self, "Choose the DICOM export of one exam"):
            self.open_folder(source)

    def _ask_study(self) -> None:
        if study := dialogs.ask_folder(self, "Choose or make the study's folder"):
            self.use_study(study)

    def _fill(self, source: Path, series: Sequence[Series]) -> Steps:
        self.thumbnails.fetch([])
        self._source, self._choices, self.rows = source, [], []
        self.plan = propose(series)
        self.name.setModified(False)
        self.visit.clear()
        self.use_study(self.study or self.state.study)
        layout = QVBoxLayout(holder := QWidget())
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addStretch()
        self._list.setWidget(holder)
        for one in series:
            self.rows.append(each := SeriesRow(one, self._choose, self._look))
            layout.insertWidget(layout.count() - 1, each)
            each.refresh(self.plan)
            yield
        self.thumbnails.fetch(self.rows)

    def _show_plan(self) -> None:
        for each in self.rows:
            if self.plan:
                each.refresh(self.plan)
        self.refresh()

    def _choose(self, series: Series, name: str) -> None:
        assert self.plan
        self.state.show_message("")
        if name == OTHER:
            field = _line("Letters and digits, such as T2star.")
            is_named = dialogs.ask(self, "Contrast", "What is it called?", {"Name": field})
            picks = [(field.text().strip(), series.key)] if is_named else []
        else:
            picks = [(name, series.key)] if name else []
        left = [(old, None) for old, one in self.plan.chosen.items() if one is series and not name]
        try:
            for contrast, key in (*picks, *left):
                self.plan = self.plan.choose(contrast, key)
                self._choices.append((contrast, key))
        except PlaqueError as error:
            self.state.show_error(str(error))
        self._show_plan()

    def _look(self, series: Series) -> None:
        viewer = self.workspace.viewer
        self.state.jobs.submit(
            "Reading",
            partial(series_layer, series, axes_in(viewer.layers)),
            lambda made: viewer.add_layer(Layer.create(*made)),
        )

    def _import(self) -> None:
        self.state.show_message("")
        if self.study is None:
            self._ask_study()
        plan, source, study, name = self.plan, self._source, self.study, self.name.text()
        if plan is None or study is None or plan.doubts:
            return
        visit, remember = self.visit.text().strip() or None, self.remember.isChecked()

        def work(progress: Progress) -> Imported:
            folder = case_target(plan, source, study, name)
            return import_case(plan, folder, visit=visit, remember=remember, progress=progress)

        self.state.jobs.submit("Importing", work, self._open)

    def _open(self, imported: Imported) -> None:
        state, case = self.state, imported.case
        self.plan, self.rows, self._choices = None, [], []
        self.thumbnails.fetch([])
        self._list.setWidget(QWidget())
        self.name.setModified(False)
        self.use_study(self.study)
        show_dock(self.workspace.viewer, "Workbench")
        state.set_study(*find_study(case.folder)[1:])
        set_text = state.show_error if imported.notes else state.show_message
        self.workspace.open_case(
            case, lambda: set_text(" ".join([f"Imported as {case.name}.", *imported.notes]))
        )


def _summary(plan: ImportPlan) -> str:
    count = f"{len(plan.series)} series."
    if plan.doubts:
        return f"{count} Confirm or change {' and '.join(plan.doubts)} below."
    if plan.chosen:
        chosen = ", ".join(f"{name} = {one.key}" for name, one in plan.chosen.items())
        return f"{count} Check the contrasts: {chosen}."
    cause = "They mix patients or exams" if len(plan.exams) > 1 else "No contrast is recognized"
    return f"{count} {cause}, so choose them below."


def _line(tip: str) -> QLineEdit:
    line = QLineEdit()
    line.setToolTip(tip)
    return line
