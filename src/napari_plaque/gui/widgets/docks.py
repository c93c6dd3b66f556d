"""What the plugin's docks share: one of each kind in a window, its place, and its job bar."""

from typing import Any

import napari
from npe2 import plugin_manager
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QProgressBar, QWidget

from napari_plaque.gui import compat
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.workspace import JOB_BAR, Workspace, workspace_of

_Area = Qt.DockWidgetArea
_PLUGIN = "napari-plaque"
_OURS = "napari-plaque dock"

_POLL_MS = 150


def show_dock(viewer: napari.Viewer, title: str) -> Any:
    """Add the widget that has this title in napari.yaml, or bring it to the front."""
    viewer = compat.unwrapped(viewer)
    widgets = plugin_manager.get_manifest(_PLUGIN).contributions.widgets or ()
    kind = next(each.get_callable() for each in widgets if each.display_name == title)
    widget: Any = next((x for x in viewer.window.dock_widgets.values() if type(x) is kind), None)
    if widget is None:
        widget = kind(viewer)
        viewer.window.add_dock_widget(widget, name=compat.dock_name(title), tabify=True)
    dock = getattr(widget, "native", widget).parentWidget()
    dock.show()
    dock.raise_()
    return widget


def settle_dock(workspace: Workspace, widget: Any) -> QDockWidget | None:
    """Put a new widget's dock on the plugin's tabs, where it replaces one of the same kind."""
    viewer, window = workspace.viewer, workspace.window
    native = getattr(widget, "native", widget)
    if not isinstance(dock := native.parentWidget(), QDockWidget):
        return None
    for other in [*viewer.window.dock_widgets.values()]:
        if type(other) is type(widget) and other is not widget:
            viewer.window.remove_dock_widget(old := getattr(other, "native", other))
            old.deleteLater()
    column = [x for x in docks_at_right(window) if x.property(_OURS)]
    dock.setProperty(_OURS, True)
    # With the plugin's name on each, a few tabs would be cut short.
    dock.setWindowTitle(dock.windowTitle().partition(" (")[0])
    if column and dock in docks_at_right(window) and not window.tabifiedDockWidgets(dock):
        window.tabifyDockWidget(column[-1], dock)
        dock.show()
        dock.raise_()
    return dock


def docks_at_right(window: QMainWindow) -> list[QDockWidget]:
    docks = [dock for dock in window.findChildren(QDockWidget) if dock.isVisible()]
    return [dock for dock in docks if window.dockWidgetArea(dock) == _Area.RightDockWidgetArea]


class Dock(QWidget):
    """Many changes come at once and the picture goes first, so `refresh` is asked for later."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = workspace_of(viewer)
        self.state = self.workspace.state
        self.refresh_soon = Deferred(self, self.refresh)
        self.setContentsMargins(6, 2, 6, 2)
        self.setMinimumWidth(330)
        self.setStyleSheet(ui.CHECKED_STYLE)
        Deferred(self, self.settle).request()

    def settle(self) -> QDockWidget | None:
        """Called once napari has docked the widget."""
        return settle_dock(self.workspace, self)

    def refresh(self) -> None:
        """Show the state as it is now."""


class JobBar(QWidget):
    """It keeps its room when idle, so that nothing above it jumps with each stroke."""

    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        self._state = state
        self.setObjectName(JOB_BAR)
        self.message = ui.label()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.bar = QProgressBar()
        self.cancel = ui.button(
            "Cancel", "Stop the running job. No edit is lost.", state.jobs.cancel
        )
        self.cancel.setMaximumWidth(70)
        self._running = ui.row(self.bar, self.cancel)
        ui.keep_room(self._running)
        ui.column(self.message, self._running, holder=self)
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
        self.message.setStyleSheet(ui.ERROR_STYLE if self._state.is_error else "")
        ui.set_text(self.message, self._state.message)
