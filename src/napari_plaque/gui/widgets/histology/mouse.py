"""The mouse on a section: landmarks, outlines, the swipe and the linked cursor."""

from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt, Signal

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.state.keys import CLICK_PIXELS
from napari_plaque.gui.widgets.histology.overlay import SectionOverlay

_GRIP_PIXELS = 10
_ZOOM_PER_NOTCH, _NOTCH = 1.1, 120
_LEFT, _RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class SectionMouse(QObject):
    """Filters the canvas's events. What it leaves alone pans and zooms as usual."""

    clicked = Signal(object, bool)
    removed = Signal(int)
    drawn = Signal(object)
    erased = Signal(object)
    swiped = Signal(float)

    def __init__(self, overlay: SectionOverlay) -> None:
        super().__init__(overlay)
        self._overlay = overlay
        self._pressed: Floats | None = None
        self._holding = ""

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        kinds, overlay = QEvent.Type, self._overlay
        handle = {
            kinds.MouseButtonPress: self._press,
            kinds.MouseButtonDblClick: self._press_again,
            kinds.MouseMove: self._move,
            kinds.MouseButtonRelease: self._release,
            kinds.Wheel: self._zoom,
        }.get(event.type())
        if handle is None or overlay.view is None or overlay.slide.layer is None:
            return False
        is_taken = handle(event, np.array([event.position().x(), event.position().y()]))
        overlay.update()
        return is_taken

    def _press(self, event: Any, spot: Floats) -> bool:
        overlay, options = self._overlay, self._overlay.options
        if event.button() == _RIGHT and options.tool == "landmarks":
            self._remove_at(spot)
            return True
        if event.button() == _RIGHT and options.tool == "draw":
            self.erased.emit(self._pixel(spot))
            return True
        self._pressed, self._holding = spot, ""
        if event.button() != _LEFT:
            self._pressed = None
        elif options.tool == "draw" and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._holding, overlay.stroke = "pen", [self._pixel(spot)]
        elif (
            options.mode == "swipe"
            and abs(spot[0] - options.amount * overlay.width()) <= _GRIP_PIXELS
        ):
            self._holding = "swipe"
        return bool(self._holding)

    def _press_again(self, event: Any, spot: Floats) -> bool:
        """napari would zoom on a double click."""
        return bool(self._overlay.options.tool) and (self._press(event, spot) or True)

    def _move(self, event: Any, spot: Floats) -> bool:
        overlay = self._overlay
        overlay.pointed = self._pixel(spot, self._pressed)
        if self._holding == "pen":
            overlay.stroke.append(overlay.pointed)
        elif self._holding == "swipe":
            self.swiped.emit(float(np.clip(spot[0] / overlay.width(), 0, 1)))
        # Kept from napari, a hover gives the case's probe nothing to read.
        return bool(self._holding) or event.buttons() == Qt.MouseButton.NoButton

    def _release(self, event: Any, spot: Floats) -> bool:
        overlay, pressed, held = self._overlay, self._pressed, self._holding
        stroke, overlay.stroke, self._pressed, self._holding = overlay.stroke, [], None, ""
        if held == "pen":
            is_area = (
                len(stroke) > 2
                and np.ptp(overlay.slide.to_screen(stroke), axis=0).min() > CLICK_PIXELS
            )
            if is_area:
                self.drawn.emit(np.round(stroke, 2))
        elif pressed is not None and not held and np.linalg.norm(spot - pressed) <= CLICK_PIXELS:
            self.clicked.emit(self._pixel(pressed), bool(self._offset(pressed)))
        return bool(held)

    def _zoom(self, event: Any, spot: Floats) -> bool:
        """napari would zoom about the part of the slide that the MRI's half covers."""
        if offset := self._offset(spot):
            slide, pixel = self._overlay.slide, self._pixel(spot)
            slide.viewer.scene.camera.zoom *= _ZOOM_PER_NOTCH ** (event.angleDelta().y() / _NOTCH)
            slide.bring(pixel, spot - (offset, 0))
        return bool(offset)

    def _remove_at(self, spot: Floats) -> None:
        overlay = self._overlay
        ends = overlay.slide.to_screen(overlay.pairs) + np.array([(0, 0), (overlay.split, 0)])
        gaps = np.linalg.norm(ends - spot, axis=2).min(axis=1)
        if gaps.size and gaps.min() <= _GRIP_PIXELS:
            self.removed.emit(int(gaps.argmin()))

    def _offset(self, spot: Floats) -> int:
        return self._overlay.split if spot[0] >= self._overlay.split else 0

    def _pixel(self, spot: Floats, began: Floats | None = None) -> Floats:
        """A drag stays in the half where it began."""
        return self._overlay.slide.to_pixels(
            spot - (self._offset(spot if began is None else began), 0)
        )
