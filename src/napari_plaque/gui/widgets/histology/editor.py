"""From clicks and keys on a section to edits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.state.actions import CLICK_PIXELS, REDO, UNDO
from napari_plaque.gui.state.navigation import following
from napari_plaque.gui.widgets.histology import messages
from napari_plaque.gui.widgets.histology.display import SectionDisplay
from napari_plaque.gui.widgets.histology.overlay import SectionTool
from napari_plaque.gui.workspace import Workspace
from napari_plaque.study.histology.session import HistologySession

_GRIP_PIXELS = 10
_ZOOM_PER_NOTCH, _NOTCH = 1.1, 120
_LEFT, _RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class SectionEditor(QObject):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.display = display = workspace.shared(SectionDisplay)
        self._state, self._overlay = workspace.state, display.overlay
        # A place in the MRI is kept in patient mm, as a refit may move its picture meanwhile.
        self._begun: tuple[str, Floats, bool] | None = None
        display.canvas.installEventFilter(SectionMouse(self))
        display.changed.connect(self._refresh)

        display.keys = {
            "Left": partial(display.step, -1),
            "Right": partial(display.step, 1),
            "C": lambda: display.set(
                backdrop=following(display.backdrops, display.options.backdrop)
            ),
            "O": lambda: display.set(outlines=not display.options.outlines),
            "G": lambda: display.set(mode="blend" if display.overlay.split else "side by side"),
            "Escape": lambda: display.set(tool=None),
            UNDO: self.undo,
            REDO: self._state.redo,
        }

    def pick(self, tool: SectionTool) -> None:
        """Take up a tool, or put it down."""
        options = self.display.options
        if tool == options.tool:
            self.display.set(tool=None)
        else:
            mode = "side by side" if tool == "landmarks" else options.mode
            self.display.set(tool=tool, on_section=True, mode=mode)

    def undo(self) -> None:
        if self._begun:
            self._begun = None
            self._refresh()
        else:
            self._state.undo()

    def click(self, pixel: Floats, in_mri: bool) -> None:
        view, begun = self.display.view, self._begun
        if not view or not view.placement or self.display.options.tool != "landmarks":
            return
        if not self._overlay.split:
            # One picture lies over the other, so the order of the clicks says which is meant.
            in_mri = bool(begun and not begun[2])
        place = view.placement.to_mri([pixel])[0] if in_mri else pixel
        self._begun = view.name, place, in_mri
        if begun and begun[2] != in_mri:
            self._begun, pair = None, (begun[1], place) if in_mri else (place, begun[1])
            self._edit(HistologySession.add_pair, *pair)
        self._refresh()

    def remove(self, index: int) -> None:
        if view := self.display.view:
            if index < len(view.file_pairs):
                self._state.histology.state.show_error(
                    f"This landmark is in the file {view.name}.csv. Edit it there."
                )
            else:
                self._edit(HistologySession.remove_pair, index - len(view.file_pairs))

    def draw(self, pixels: Floats) -> None:
        self._edit(HistologySession.add_outline, self.display.options.label, pixels)

    def erase(self, pixel: Floats) -> None:
        self._edit(HistologySession.remove_outline, pixel)

    def _edit(self, change: Callable[..., object], *arguments: object) -> None:
        if view := self.display.view:
            self._state.histology.edit(change, view.name, *arguments)

    def _refresh(self) -> None:
        view, options, overlay = self.display.view, self.display.options, self._overlay
        if self._begun and (options.tool != "landmarks" or not view or view.name != self._begun[0]):
            self._begun = None
        if view is None or (sections := self._state.histology.sections) is None:
            return
        overlay.pairs, overlay.begun = np.zeros((0, 2, 2)), None
        if placement := view.placement:
            pairs = np.reshape([*view.file_pairs, *sections.edits.of(view.name).pairs], (-1, 5))
            if len(pairs):
                overlay.pairs = np.stack([pairs[:, :2], placement.to_section(pairs[:, 2:])], axis=1)
            if self._begun:
                _, place, in_mri = self._begun
                overlay.begun = placement.to_section([place])[0] if in_mri else place, in_mri
        overlay.caption = messages.caption(self._state.histology, view, options)
        overlay.hint = messages.hint(options, view, self._begun[2] if self._begun else None)
        overlay.update()


class SectionMouse(QObject):
    """Filters the canvas's events. What it leaves alone pans and zooms as usual."""

    def __init__(self, editor: SectionEditor) -> None:
        super().__init__(editor)
        self._editor, self._overlay = editor, editor.display.overlay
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
            self._editor.erase(self._pixel(spot))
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
            self._editor.display.set(amount=float(np.clip(spot[0] / overlay.width(), 0, 1)))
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
                self._editor.draw(np.round(stroke, 2))
        elif pressed is not None and not held and np.linalg.norm(spot - pressed) <= CLICK_PIXELS:
            self._editor.click(self._pixel(pressed), bool(self._offset(pressed)))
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
            self._editor.remove(int(gaps.argmin()))

    def _offset(self, spot: Floats) -> int:
        return self._overlay.split if spot[0] >= self._overlay.split else 0

    def _pixel(self, spot: Floats, began: Floats | None = None) -> Floats:
        """A drag stays in the half where it began."""
        return self._overlay.slide.to_pixels(
            spot - (self._offset(spot if began is None else began), 0)
        )
