"""What the three tabs share: running a job, and showing and writing its result."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from qtpy.QtWidgets import QWidget

from napari_plaque.core.progress import Progress
from napari_plaque.evaluate.counts import Table
from napari_plaque.gui.state.view import Update
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.controls import (
    button,
    choice,
    column,
    row,
    set_options,
    set_text,
    text_label,
)
from napari_plaque.gui.widgets.evaluate.gallery import Gallery, ScoreTable
from napari_plaque.gui.widgets.workbench.page import Page
from napari_plaque.gui.workspace import Workspace

if TYPE_CHECKING:
    from napari_plaque.report.evaluation import Drawers

_MOST_NOTES = 5


class Tab(Page):
    """It runs one job at a time, however often its button is pressed."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._is_running, self._waiting_note = False, ""

    @property
    def busy(self) -> str | None:
        return "It is running. Wait, or press Cancel." if self._is_running else None

    def arrange(self, *parts: QWidget) -> None:
        super().arrange(*parts)
        self.state.changed.connect(self._notice)
        self.state.jobs.busy_changed.connect(self._notice_stop)

    def _notice(self, change: Update) -> None:
        if change & (Update.CONTENT | Update.STUDY):
            self.refresh()

    def showEvent(self, event: Any) -> None:
        self.refresh()

    def start(
        self, title: str, work: Callable[[Progress], Any], done: Callable[[Any], object]
    ) -> None:
        """The work reads files, so the open case is saved first."""

        def submit() -> None:
            if self.state.session:
                self.state.show_message(f"{title}. Opening another case stops it.")
            self._waiting_note = self.state.message
            self.state.jobs.submit(title, work, done)

        self._is_running, self._waiting_note = True, ""
        self.refresh()
        self.workspace.once_saved(submit)

    def _notice_stop(self) -> None:
        """A cancelled job calls nobody back."""
        if self._is_running and not self.state.jobs.is_busy:
            self._is_running = False
            if self.state.message == self._waiting_note:
                self.state.show_message("")
            self.refresh()


class Findings(NamedTuple):
    """`views` are rows with the headings of their columns, by title. `write` takes a folder."""

    about: str
    simulated: bool
    notes: Sequence[str]
    views: Mapping[str, tuple[Table, Mapping[str, str]]]
    tables: Mapping[str, Table]
    drawers: "Drawers"
    write: Callable[..., None]


class Results(QWidget):
    def __init__(self, workspace: Workspace, title: str, *extras: QWidget) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.state
        self.findings: Findings | None = None
        self.about, self.notes, self.table = text_label(), text_label(), ScoreTable(compact=True)
        self.view = choice("The scores to show. Point at one for its 95% interval.", self._view)
        self.gallery = Gallery(self._state, self)
        self.gallery.setWindowTitle(title)
        self.figures = button(
            "Figures and tables",
            "Show every figure and table in a window of their own.",
            lambda: self.gallery.open_over(workspace.window),
        )
        self.write = button(
            "Write to a folder…",
            "Write all tables as CSV, and figures as PNG and PDF.",
            self._write,
        )
        actions = row(self.figures, self.write)
        column(self.about, self.view, self.table, actions, *extras, self.notes, holder=self)
        self.hide()

    def present(self, findings: Findings) -> None:
        self.findings, shown = findings, self.view.currentData()
        about = f"{'Simulated data. ' * findings.simulated}{findings.about}"
        self.about.setText(about)
        set_text(self.notes, "\n".join(_few(findings.notes)))
        self.gallery.fill(
            findings.drawers, findings.tables, " ".join([about, *_few(findings.notes)])
        )
        self.show()
        self._view(shown if shown in findings.views else next(iter(findings.views)))

    def _view(self, title: str) -> None:
        if self.findings:
            set_options(self.view, {each: each for each in self.findings.views}, title)
            self.table.show_rows(*self.findings.views[title])

    def _write(self) -> None:
        findings = self.findings
        if findings and (folder := dialogs.ask_folder(self, "Choose a folder for the results")):
            self._state.show_message("")
            self._state.jobs.submit(
                "Writing",
                lambda progress: findings.write(folder, progress=progress),
                lambda _: self._state.show_message(f"Written to {folder}"),
            )


def _few(notes: Sequence[str]) -> list[str]:
    rest = len(notes) - _MOST_NOTES
    more = [f"{rest} more notes are in the JSON file that is written with the tables."]
    return [*notes[:_MOST_NOTES], *more] if rest > 1 else [*notes]
