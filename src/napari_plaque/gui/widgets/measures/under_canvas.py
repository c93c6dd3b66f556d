"""napari opens a dock in the Workbench's column, where the one would hide the other."""

from qtpy.QtCore import QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget

_Area = Qt.DockWidgetArea
_HEIGHT_SHARE = 0.33
_LAYOUT_MS = 50


class UnderCanvas(QObject):
    """Moves a new widget's dock under the image, and gives the column its width back."""

    placed = Signal()

    def __init__(self, widget: QWidget, window: QWidget) -> None:
        super().__init__(widget)
        assert isinstance(window, QMainWindow)
        self._widget, self._window = widget, window
        self._widths = {dock.objectName(): dock.width() for dock in self._column()}
        # Set first: a dock that opens under the side columns too makes the window taller.
        window.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        # Qt lays the window out between these steps.
        self._steps = [self._move, self._resize, self.placed.emit]
        self._turn = QTimer(self)
        self._turn.timeout.connect(self._step)
        self._turn.start(0)

    def _step(self) -> None:
        self._turn.setInterval(_LAYOUT_MS)
        self._steps.pop(0)()
        if not self._steps:
            self._turn.stop()

    def _column(self) -> list[QDockWidget]:
        return [
            dock
            for dock in self._window.findChildren(QDockWidget)
            if dock.isVisible() and self._window.dockWidgetArea(dock) == _Area.RightDockWidgetArea
        ]

    def _move(self) -> None:
        for dock in self._column():
            if dock.isAncestorOf(self._widget):
                self._window.addDockWidget(_Area.BottomDockWidgetArea, dock)

    def _resize(self) -> None:
        for dock in self._column():
            if width := self._widths.get(dock.objectName()):
                self._window.resizeDocks([dock], [width], Qt.Orientation.Horizontal)
        if isinstance(own := self._widget.parentWidget(), QDockWidget):
            height = round(_HEIGHT_SHARE * self._window.height())
            self._window.resizeDocks([own], [height], Qt.Orientation.Vertical)
