"""Keys and clicks on the picture, while a case is open."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import napari
import numpy as np
from app_model.types import KeyCode, KeyMod
from napari.layers import Layer

from napari_plaque.gui import compat
from napari_plaque.gui.state import actions, navigation
from napari_plaque.gui.state.viewer_state import ViewerState

ARROWS = {"Up": (-1, 0), "Down": (1, 0), "Left": (0, -1), "Right": (0, 1)}
UNDO = KeyMod.CtrlCmd | KeyCode.KeyZ
REDO = KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ
CLICK_PIXELS = 4

CASE_KEYS: dict[str | int, Callable[[ViewerState], object]] = {
    "G": partial(actions.toggle, option="side_by_side"),
    "O": partial(actions.toggle, option="outline"),
    "R": actions.toggle_corrected,
    "C": actions.next_contrast,
    "T": actions.next_label,
    "A": navigation.next_artery,
    "N": navigation.next_doubtful_slice,
    "Y": actions.toggle_reviewed,
    "Q": lambda state: actions.trace_at(state, state.viewer.cursor.position),
    **{f"Shift-{key}": partial(actions.nudge_on_screen, step=x) for key, x in ARROWS.items()},
    UNDO: ViewerState.undo,
    REDO: ViewerState.redo,
}


class Keys:
    """The case's layers have all keys. The viewer has those that nobody else has bound on it."""

    def __init__(self, state: ViewerState) -> None:
        self._state, self._viewer = state, state.viewer
        self._release_viewer = self.bind(self._viewer)
        self._release_arrows: list[Callable[[], None]] = []
        self._viewer.mouse_drag_callbacks.append(self._click)

    def bind(self, target: napari.Viewer | Layer) -> Callable[[], None]:
        keys = {key: partial(action, self._state) for key, action in CASE_KEYS.items()}
        return compat.bind_free_keys(target, keys)

    def bind_arrows(self, layers: Sequence[Layer]) -> None:
        """The bare arrows step through slices unless nudging is on."""
        while self._release_arrows:
            self._release_arrows.pop()()
        if self._state.view.armed == "nudge":
            keys: dict[str | int, Callable[[], object]] = {
                key: partial(actions.nudge_on_screen, self._state, x) for key, x in ARROWS.items()
            }
            self._release_arrows = [compat.bind_free_keys(x, keys) for x in (self._viewer, *layers)]

    def release(self) -> None:
        self.bind_arrows([])
        self._release_viewer()
        self._viewer.mouse_drag_callbacks.remove(self._click)

    def _click(self, viewer: object, event: Any) -> Iterator[None]:
        """A drag still pans."""
        pressed, position, button = np.array(event.pos), event.position, event.button
        yield
        while event.type == "mouse_move":
            yield
        is_click = button == 1 and np.linalg.norm(event.pos - pressed) <= CLICK_PIXELS
        if is_click and self._state.view.awaits_click and self._viewer.dims.ndisplay == 2:
            is_tracing = self._state.view.armed == "trace"
            (actions.trace_at if is_tracing else actions.mark_muscle_at)(self._state, position)
