"""The open case's tables, report and exported labels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QWidget

from napari_plaque.core.progress import Progress
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.workspace import Workspace
from napari_plaque.store.case import Case
from napari_plaque.study.exchange.exporting import export_case
from napari_plaque.study.measuring.cases import measure_case

REPORT_NAME = "report.html"


def open_outside(path: Path) -> None:
    """In the user's browser or file manager."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path.absolute())))


def from_results(path: Path) -> str:
    """The end of a path, from the folder that holds the results. A whole one fills the dock."""
    depth = path.parts[::-1].index("results") + 2 if "results" in path.parts[-2:] else 2
    return str(Path(*path.parts[-depth:]))


class Outputs(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.state
        self.tables = ui.button(
            "Tables",
            "Write this case's slices.csv and arteries.csv into its results folder.",
            partial(self._write, "Writing the tables", _write_tables),
        )
        self.report = ui.button(
            "Report",
            "Write this case's report into its results folder, and open it.",
            partial(self._write, "Writing the report", _write_report),
        )
        self.export = ui.button(
            "Export",
            "Write labels and contours for 3D Slicer, ITK-SNAP and QuPath into results/export.",
            partial(self._write, "Exporting", _export),
        )
        self.folder = ui.button("Folder", "Show this case's results folder.", self._show_folder)
        ui.column(ui.row(self.tables, self.report, self.export, self.folder), holder=self)

    def refresh(self, lacking: str | None) -> None:
        session = self._state.session
        for control in (self.tables, self.report):
            ui.require(control, lacking)
        is_current = session and session.has_result and not session.outdated_by()
        ui.require(self.export, lacking or (None if is_current else "Segment first."))
        has_folder = session and session.case.results.is_dir()
        ui.require(self.folder, None if has_folder else "Nothing is written yet.")

    def _write(self, title: str, write: Callable[[Case, Progress], Path]) -> None:
        if (session := self._state.session) is None:
            return

        def work(progress: Progress) -> Path:
            # A Case keeps its settings once read.
            return write(Case(session.case), progress)

        self._workspace.once_saved(partial(self._state.jobs.submit, title, work, self._written))

    def _written(self, path: Path) -> None:
        self._state.show_message(f"Written to {from_results(path)}. Folder shows it.")
        if path.name == REPORT_NAME:
            open_outside(path)

    def _show_folder(self) -> None:
        if self._state.session:
            open_outside(self._state.session.case.results)


def _write_tables(case: Case, progress: Progress) -> Path:
    measure_case(case, progress=progress)
    return case.results


def _write_report(case: Case, progress: Progress) -> Path:
    from napari_plaque.report.study import write_report

    return write_report(
        case.folder, case.results / REPORT_NAME, results=case.out, progress=progress
    )


def _export(case: Case, progress: Progress) -> Path:
    return export_case(case, progress=progress)[0].parent
