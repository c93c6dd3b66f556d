"""Keys and clicks on the picture, while a case is open."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_plaque.gui.state import actions, navigation
from napari_plaque.gui.state.viewer_state import ViewerState

ARROWS = {"Up": (-1, 0), "Down": (1, 0), "Left": (0, -1), "Right": (0, 1)}
_CLICK_PIXELS = 4
_KEYS: dict[str, Callable[[ViewerState], object]] = {
    "G": partial(actions.toggle, option="side_by_side"),
    "O": partial(actions.toggle, option="outline"),
    "R": actions.toggle_corrected,
    "C": actions.next_contrast,
    "T": actions.next_label,
    "A": navigation.next_artery,
    "N": navigation.next_doubtful_slice,
    "Y": actions.toggle_reviewed,
    "Q": lambda state: actions.trace_at(state, state.viewer.cursor.position),
    "Control-Z": ViewerState.undo,
    "Control-Shift-Z": ViewerState.redo,
}


class Keys:
    """A layer's keys outrank the viewer's, so the case's layers are given the same ones."""

    def __init__(self, state: ViewerState) -> None:
        self._state, self._viewer = state, state.viewer
        self._bindings: dict[str, Callable[[], object]] = {
            **{key: partial(action, self._state) for key, action in _KEYS.items()},
            **{f"Shift-{key}": partial(self._nudge, key) for key in ARROWS},
        }
        self._before = dict(self._viewer.keymap)
        self._is_nudging = False
        self.bind(self._viewer)
        self._viewer.mouse_drag_callbacks.append(self._click)

    def bind(self, target: Layer) -> None:
        for key, action in self._bindings.items():
            target.bind_key(key, _ignoring_argument(action), overwrite=True)

    def refresh(self) -> None:
        """The bare arrows step through slices unless nudging is on."""
        if self._is_nudging != (self._state.view.armed == "nudge"):
            self._is_nudging = not self._is_nudging
            for key in ARROWS:
                action = _ignoring_argument(partial(self._nudge, key))
                self._viewer.bind_key(key, action if self._is_nudging else None, overwrite=True)

    def release(self) -> None:
        self._viewer.keymap.clear()
        self._viewer.keymap.update(self._before)
        self._viewer.mouse_drag_callbacks.remove(self._click)

    def _nudge(self, arrow: str) -> None:
        down, right = ARROWS[arrow]
        vertical, horizontal = self._viewer.scene.camera.orientation2d
        step = (
            down * (1 if vertical == "down" else -1),
            right * (1 if horizontal == "right" else -1),
        )
        is_transposed = self._viewer.dims.displayed[-2] > self._viewer.dims.displayed[-1]
        actions.nudge(self._state, self._state.view.contrast, step[::-1] if is_transposed else step)

    def _click(self, viewer: object, event: Any) -> Iterator[None]:
        """A drag still pans."""
        pressed, position, button = np.array(event.pos), event.position, event.button
        yield
        while event.type == "mouse_move":
            yield
        is_click = button == 1 and np.linalg.norm(event.pos - pressed) <= _CLICK_PIXELS
        if is_click and self._state.view.armed == "trace" and self._viewer.dims.ndisplay == 2:
            actions.trace_at(self._state, position)


def _ignoring_argument(action: Callable[[], object]) -> Callable[[object], None]:
    def run(target: object) -> None:
        action()

    return run
