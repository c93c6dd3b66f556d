"""Work a real viewer as a user does: by mouse and key events alone."""

import time

import numpy as np
from napari._app_model import get_app_model
from qtpy.QtCore import QEvent, QEventLoop, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_plaque.gui.widgets.docks import show_dock

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
NO_KEY = Qt.KeyboardModifier.NoModifier
CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def pause(milliseconds):
    """Unlike QTest.qWait, this lets the worker run meanwhile."""
    end, wake_up = time.monotonic() + milliseconds / 1000, QTimer()
    wake_up.start(1)
    while time.monotonic() < end:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def choose_in_menu(menu, *texts):
    """Trigger the entry that is reached through submenus and entries with these texts."""

    def entries(menu, path):
        menu.aboutToShow.emit()
        for action in menu.actions():
            here = f"{path} > {action.text().replace('&', '')}"
            yield from entries(action.menu(), here) if action.menu() else [(here, action)]

    (action,) = [x for path, x in entries(menu, "") if all(text in path for text in texts)]
    assert action.isEnabled()
    action.trigger()


class User:
    """Places are (row, column) on the shown slice of the open case, or of `layer` if given."""

    def __init__(self, viewer):
        self.viewer = viewer
        self.workbench = show_dock(viewer, "Workbench")
        self.workspace, self.state = self.workbench.workspace, self.workbench.state
        self.canvas = viewer.window._qt_viewer.canvas.native

    @property
    def session(self):
        return self.state.session

    @property
    def page(self):
        return self.workbench.pages[self.state.view.step]

    def layer(self, role):
        return self.workspace.case_view.case_layers.layers[role]

    def open(self, path):
        self.viewer.open(path, plugin="napari-plaque")
        self.settle()

    def settle(self):
        """Until jobs and what they set off are done."""
        for _ in range(2):
            pause(5)
            self.workspace.wait()
            while self.workspace.case_view and not self.workspace.case_view.case_layers.is_settled:
                pause(5)

    def press(self, control):
        assert control.isVisible() and control.isEnabled(), control.toolTip()
        spot = control.rect().center()
        spot.setX(8)
        QTest.mouseClick(control, LEFT, NO_KEY, spot)
        self.settle()

    def pick(self, box, text):
        assert box.isVisible() and box.isEnabled(), box.toolTip()
        index = box.findText(text, Qt.MatchFlag.MatchContains)
        assert index >= 0, [box.itemText(at) for at in range(box.count())]
        box.setCurrentIndex(index)
        box.activated.emit(index)
        self.settle()

    def step(self, name):
        self.press(self.workbench.steps[name])

    def key(self, name, modifier=NO_KEY, settle=True):
        key = getattr(Qt.Key, f"Key_{name}")
        QTest.keyClick(self.canvas, key, modifier)
        if settle:
            self.settle()

    def go_to_slice(self, index):
        for _ in range(abs(index - self.state.slice)):
            self.key("Right" if index > self.state.slice else "Left", settle=False)
        self.settle()
        assert self.state.slice == index

    def hover(self, place, **where):
        self._send(QEvent.Type.MouseMove, self._pixel(place, **where), NO_BUTTON, NO_BUTTON)

    def click(self, place, **where):
        self.drag([place], **where)

    def drag(self, places, settle=True, release=True, **where):
        self._press_and_move([self._pixel(place, **where) for place in places])
        if release:
            self.release(places[-1], settle, **where)

    def drag_on_screen(self, spots):
        pixels = [QPointF(*map(round, spot)) for spot in spots]
        self._press_and_move(pixels)
        self._send(QEvent.Type.MouseButtonRelease, pixels[-1], LEFT, NO_BUTTON)

    def new_layer(self, kind, on):
        self.viewer.layers.selection.active = on
        self.press(getattr(self.viewer.window._qt_viewer.layerButtons, f"new{kind.title()}Button"))
        return self.viewer.layers[-1]

    def convert_to_labels(self, layer):
        self.viewer.layers.selection.active = layer
        get_app_model().commands.execute_command("napari.layer.convert_to_labels").result()

    def _press_and_move(self, pixels):
        self._send(QEvent.Type.MouseMove, pixels[0], NO_BUTTON, NO_BUTTON)
        self._send(QEvent.Type.MouseButtonPress, pixels[0], LEFT, LEFT)
        for pixel in pixels[1:]:
            self._send(QEvent.Type.MouseMove, pixel, NO_BUTTON, LEFT)

    def release(self, place, settle=True, **where):
        self._send(QEvent.Type.MouseButtonRelease, self._pixel(place, **where), LEFT, NO_BUTTON)
        if settle:
            self.settle()

    def screenshot(self, path):
        pause(100)
        self.viewer.screenshot(str(path), canvas_only=False, flash=False)

    def _send(self, kind, pixel, button, buttons):
        on_screen = QPointF(self.canvas.mapToGlobal(pixel.toPoint()))
        QApplication.sendEvent(
            self.canvas, QMouseEvent(kind, pixel, on_screen, button, buttons, NO_KEY)
        )
        if kind == QEvent.Type.MouseMove:
            # napari and vispy drop moves that follow each other faster than a hand makes them.
            pause(20)

    def _pixel(self, place, panel=0, layer=None):
        camera, mosaic = self.viewer.scene.camera, self.state.mosaic
        if mosaic and layer is None:
            layer = self.workspace.case_view.panels.tiles.image
            place = mosaic.origins[panel] + place - mosaic.corner
        layer = layer or self.layer("vessel")
        world = np.add(np.multiply(place, layer.scale[-2:]), layer.translate[-2:])
        y, x = np.divide(self.viewer.canvas.size, 2) + (world - camera.center[-2:]) * camera.zoom
        return QPointF(round(x), round(y))
