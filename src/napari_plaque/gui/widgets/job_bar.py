"""Progress, a way to cancel, and the latest message."""

from napari.utils.notifications import show_warning
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QProgressBar, QWidget

from napari_plaque.gui.state.viewer_state import Desk
from napari_plaque.gui.widgets.controls import button, column, note, row, tell

COMPLAINT_STYLE = "background-color: #7a2e2e; color: white; padding: 4px; border-radius: 3px;"
_POLL_MS = 150


class JobBar(QWidget):
    """It keeps its room when idle, so that nothing above it jumps with each stroke."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.message = note()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.bar = QProgressBar()
        self.cancel = button("Cancel", "Stop the running job. No edit is lost.", desk.jobs.cancel)
        self.cancel.setMaximumWidth(70)
        self._running = row(self.bar, self.cancel)
        policy = self._running.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self._running.setSizePolicy(policy)
        column(self.message, self._running, holder=self)
        self._running.hide()
        self.message.hide()
        self._poll = QTimer(self)
        self._poll.timeout.connect(self._show_progress)
        desk.jobs.busy_changed.connect(self._follow_jobs)
        desk.said.connect(self._show_message)
        self._follow_jobs()

    def _follow_jobs(self) -> None:
        if not self._desk.jobs.is_busy:
            self._poll.stop()
            self._running.hide()
        elif not self._poll.isActive():
            self._poll.start(_POLL_MS)

    def _show_progress(self) -> None:
        self.bar.setValue(round(100 * self._desk.jobs.fraction))
        self.bar.setFormat(self._desk.jobs.text.replace("%", ""))
        self._running.show()

    def _show_message(self) -> None:
        self.message.setStyleSheet(COMPLAINT_STYLE if self._desk.is_complaint else "")
        tell(self.message, self._desk.message)


def notify_if_unseen(desk: Desk, window: QWidget) -> None:
    if desk.is_complaint and not any(bar.isVisible() for bar in window.findChildren(JobBar)):
        show_warning(desk.message)
