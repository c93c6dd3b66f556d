"""Make a case from a scanner's export, or a study from many."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from pathlib import Path

import napari
from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, Container, FileEdit, LineEdit
from napari.layers import Layer
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.gui.files.images import series_layer
from napari_plaque.gui.layers.geometry import axes_in
from napari_plaque.gui.state.jobs import Steps
from napari_plaque.gui.widgets import dialogs, ui
from napari_plaque.gui.widgets.docks import Dock, JobBar, show_dock
from napari_plaque.gui.widgets.importing.series_row import OTHER, SeriesRow, Thumbnails
from napari_plaque.io.dicom.series import Series, list_series
from napari_plaque.store.case import Case
from napari_plaque.store.pseudonym_keys import import_key
from napari_plaque.study.case import find_study
from napari_plaque.study.exchange.import_plan import ImportPlan, propose
from napari_plaque.study.exchange.import_study import ImportedExam, import_study, sum_up
from napari_plaque.study.exchange.importing import (
    Imported,
    case_target,
    import_case,
    next_case_name,
)

_INVITATION = "Choose the folder as the scanner exported it, or drop it on the window."
# With more, the folder is one to import whole, and its series are too many to look through.
_MOST_EXAMS_LISTED = 4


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
        self.folder = ui.button(
            "Choose a DICOM folder…", "Subfolders are searched.", self._ask_folder
        )
        self.summary = ui.label()
        self._list = ui.scrolled(QWidget())
        self.study_folder = FileEdit(
            label="Study",
            mode=FileDialogMode.EXISTING_DIRECTORY,
            tooltip="The folder of your cases.",
        )
        self.study_folder.changed.connect(lambda: self.use_study(_chosen(self.study_folder)))
        self.name = LineEdit(label="Case", tooltip="Use a code, never the patient's name or ID.")
        self.visit = LineEdit(label="Visit", tooltip="Such as baseline. Each visit is a case.")
        self.key_file = FileEdit(
            label="Key", tooltip="The study's pseudonym key, if someone has handed it to you."
        )
        self.key_file.changed.connect(self._take_key)
        self.remember = CheckBox(
            value=True, text="Remember the contrasts", tooltip="Propose the same for the next exam."
        )
        self._forms = (
            Container(widgets=[self.study_folder, self.name]),
            Container(widgets=[self.visit, self.key_file, self.remember]),
        )
        for form in self._forms:
            form.margins = (0, 0, 0, 0)
        self.go = ui.button("Import", "Write the case, and open it in the Workbench.", self._import)
        self.all = ui.button("", "Make one case of each exam in a folder.", self._import_all)
        ui.column(
            self.folder,
            self.summary,
            self._list,
            self._forms[0].native,
            ui.folded("Advanced", self._forms[1].native),
            self.go,
            self.all,
            JobBar(self.state),
            holder=self,
        )
        self.state.jobs.busy_changed.connect(self.refresh)
        self.use_study(self.state.study)

    def open_folder(self, source: Path) -> None:
        self.state.run("Listing series", partial(list_series, source), partial(self._fill, source))

    def show_series(self, source: Path, series: Sequence[Series]) -> None:
        """For an export that has been listed already."""
        self.state.run("Listing series", lambda _: series, partial(self._fill, source))

    def use_study(self, study: Path | None) -> None:
        """What the study remembers changes the proposal, but not what the user has chosen."""
        try:
            plan = self.plan and propose(self.plan.series, study)
            for contrast, key in self._choices:
                plan = plan and plan.choose(contrast, key)
            if not self.name.native.isModified():
                self.name.value = next_case_name(study)
            if study != _chosen(self.study_folder):
                with self.study_folder.changed.blocked():
                    self.study_folder.line_edit.value = str(study or "")
            self.study, self.plan = study, plan
        except PlaqueError as error:
            self.state.show_error(str(error))
        self._show_plan()

    def refresh(self) -> None:
        plan, waiting = self.plan, "Wait for the running job, or cancel it."
        self.summary.setText(_summary(plan) if plan else _INVITATION)
        count = len(plan.exams) if plan else 0
        self.all.setText(f"Import all {count} exams" if count > 1 else "Import many patients…")
        ui.require(self.all, waiting if self.state.jobs.is_busy else None)
        needs = {
            "Choose a DICOM folder first.": plan,
            "Give at least one series a contrast.": plan and plan.chosen,
            "Confirm or change the doubtful contrast first.": plan and not plan.doubts,
            waiting: not self.state.jobs.is_busy,
        }
        ui.require(self.go, next((text for text, is_met in needs.items() if not is_met), None))

    def _ask_folder(self) -> None:
        if source := dialogs.ask_folder(self, "Choose the DICOM export of one exam"):
            self.open_folder(source)

    def _ask_study(self) -> Path | None:
        if not self.study and (
            study := dialogs.ask_folder(self, "Choose or make the study's folder")
        ):
            self.use_study(study)
        return self.study

    def _fill(self, source: Path, series: Sequence[Series]) -> Steps:
        layout = self._clear()
        self._source, self.plan = source, propose(series)
        self.use_study(self.study or self.state.study)
        for one in series if len(self.plan.exams) <= _MOST_EXAMS_LISTED else ():
            self.rows.append(each := SeriesRow(one, self._choose, self._look))
            layout.insertWidget(layout.count() - 1, each)
            each.refresh(self.plan)
            yield
        self.thumbnails.fetch(self.rows)

    def _clear(self) -> QVBoxLayout:
        self.thumbnails.fetch([])
        self.plan, self.rows, self._choices = None, [], []
        self.name.native.setModified(False)
        self.visit.value = ""
        layout = QVBoxLayout(holder := QWidget())
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addStretch()
        self._list.setWidget(holder)
        return layout

    def _show_plan(self) -> None:
        for each in self.rows:
            if self.plan:
                each.refresh(self.plan)
        self.refresh()

    def _choose(self, series: Series, name: str) -> None:
        assert self.plan
        self.state.show_message("")
        if name == OTHER:
            other = dialogs.ask_text(self, "Contrast", "Name it, such as T2star.", "Name")
            picks = [] if other is None else [(other, series.key)]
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
        layers = self.workspace.viewer.layers
        read = partial(series_layer, series, axes_in(layers))
        self.state.run("Reading", read, lambda made: layers.append(Layer.create(*made)))

    def _import(self) -> None:
        study = self._ask_study()
        plan, source, name = self.plan, self._source, self.name.value
        if plan is None or study is None or plan.doubts:
            return
        visit, remember = self.visit.value.strip() or None, self.remember.value

        def work(progress: Progress) -> Imported:
            folder = case_target(source, study, name)
            return import_case(plan, folder, visit=visit, remember=remember, progress=progress)

        self.state.run("Importing", work, self._open)

    def _import_all(self) -> None:
        is_listed = self.plan and len(self.plan.exams) > 1
        title = "Choose the folder that holds the patients' exports"
        source = self._source if is_listed else dialogs.ask_folder(self, title)
        if source and (study := self._ask_study()):
            self.state.run(
                "Importing",
                lambda progress: import_study(source, study, progress=progress),
                self._show_exams,
            )

    def _show_exams(self, exams: list[ImportedExam]) -> Steps:
        layout = self._clear()
        self.use_study(self.study)
        for exam in sorted(exams, key=lambda exam: bool(exam.case)):
            line = ui.label(exam.message)
            line.setToolTip(f"<p>From {escape(str(exam.source.parent))}</p>")
            line.setStyleSheet("" if exam.case else ui.ERROR_STYLE)
            layout.insertWidget(layout.count() - 1, line)
            yield
        cases = [exam.case for exam in exams if exam.case]
        show = self.state.show_message if len(cases) == len(exams) else self.state.show_error
        show(sum_up(exams))
        if cases:
            self._open_case(cases[0], partial(show, sum_up(exams)))

    def _take_key(self) -> None:
        path = _chosen(self.key_file)
        if path and path.is_file() and (study := self._ask_study()):
            self.state.run(
                "Reading the key", lambda _: import_key(study, path), partial(self._took_key, study)
            )

    def _took_key(self, study: Path, path: Path) -> None:
        self.use_study(study)
        self.state.show_message(f"The study's key is now in {path}.")

    def _open(self, imported: Imported) -> None:
        self._clear()
        self.use_study(self.study)
        show_dock(self.workspace.viewer, "Workbench")
        show = self.state.show_error if imported.notes else self.state.show_message
        text = " ".join([f"Imported as {imported.case.name}.", *imported.notes])
        self._open_case(imported.case, partial(show, text))

    def _open_case(self, case: Case, then: Callable[[], None]) -> None:
        self.state.set_study(*find_study(case.folder)[1:])
        self.workspace.open_case(case, then)


def _summary(plan: ImportPlan) -> str:
    count = f"{len(plan.series)} series."
    if plan.doubts:
        return f"{count} Confirm or change {' and '.join(plan.doubts)} below."
    if plan.chosen:
        chosen = ", ".join(f"{name} = {one.key}" for name, one in plan.chosen.items())
        return f"{count} Check the contrasts: {chosen}."
    if len(plan.exams) > 1:
        return f"{count} They belong to {len(plan.exams)} exams. Import all, or the series of one."
    return f"{count} No contrast is recognized, so choose them below."


def _chosen(field: FileEdit) -> Path | None:
    text = field.line_edit.value.strip()
    return Path(text).expanduser() if text else None
