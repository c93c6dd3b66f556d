"""Progress, a way to cancel, and the latest message."""

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QProgressBar, QWidget

from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.gui.widgets.controls import button, column, keep_room, row, set_text, text_label

ERROR_STYLE = "background-color: #7a2e2e; color: white; padding: 4px; border-radius: 3px;"
_POLL_MS = 150


class JobBar(QWidget):
    """It keeps its room when idle, so that nothing above it jumps with each stroke."""

    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        self._state = state
        self.message = text_label()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.bar = QProgressBar()
        self.cancel = button("Cancel", "Stop the running job. No edit is lost.", state.jobs.cancel)
        self.cancel.setMaximumWidth(70)
        self._running = row(self.bar, self.cancel)
        keep_room(self._running)
        column(self.message, self._running, holder=self)
        self._running.hide()
        self.message.hide()
        self._poll = QTimer(self)
        self._poll.timeout.connect(self._show_progress)
        state.jobs.busy_changed.connect(self._follow_jobs)
        state.message_changed.connect(self._show_message)
        self._follow_jobs()

    def _follow_jobs(self) -> None:
        if not self._state.jobs.is_busy:
            self._poll.stop()
            self._running.hide()
        elif not self._poll.isActive():
            self._poll.start(_POLL_MS)

    def _show_progress(self) -> None:
        self.bar.setValue(round(100 * self._state.jobs.fraction))
        self.bar.setFormat(self._state.jobs.text.replace("%", ""))
        self._running.show()

    def _show_message(self) -> None:
        self.message.setStyleSheet(ERROR_STYLE if self._state.is_error else "")
        set_text(self.message, self._state.message)
