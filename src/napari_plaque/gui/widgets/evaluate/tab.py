"""What the three tabs share."""

from collections.abc import Callable
from typing import Any

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_plaque.core.progress import Progress
from napari_plaque.gui.state.viewer_state import Update
from napari_plaque.gui.widgets.controls import column
from napari_plaque.gui.widgets.workbench.outputs import once_saved
from napari_plaque.gui.workspace import Workspace


class Tab(QWidget):
    """It runs one job at a time, however often its button is pressed."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.state = workspace, workspace.state
        self._is_running, self._waiting_note = False, ""

    @property
    def busy(self) -> str | None:
        return "It is running. Wait, or press Cancel." if self._is_running else None

    def arrange(self, *parts: QWidget) -> None:
        layout = column(*parts, holder=self).layout()
        assert isinstance(layout, QVBoxLayout)
        layout.addStretch()
        self.state.changed.connect(self._notice)
        self.state.jobs.busy_changed.connect(self._notice_stop)

    def refresh(self) -> None:
        raise NotImplementedError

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
        once_saved(self.workspace, submit)

    def _notice_stop(self) -> None:
        """A cancelled job calls nobody back."""
        if self._is_running and not self.state.jobs.is_busy:
            self._is_running = False
            if self.state.message == self._waiting_note:
                self.state.show_message("")
            self.refresh()
