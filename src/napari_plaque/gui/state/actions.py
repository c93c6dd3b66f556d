"""What keys, clicks and buttons do to the open case."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import napari
import numpy as np
from app_model.types import KeyCode, KeyMod
from napari.layers import Layer
from numpy.typing import ArrayLike

from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.core.windows import window_start
from napari_plaque.gui import compat
from napari_plaque.gui.state.navigation import (
    following,
    go_to,
    next_artery,
    next_doubtful_slice,
    screen_signs,
    show_slices,
    voxel_at,
    zoom_to,
    zoom_to_artery,
)
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.pipeline import tracing
from napari_plaque.pipeline.flags import spell_slices
from napari_plaque.session import editing
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.editing import mark_muscle
from napari_plaque.vessel.arteries import Artery

ARROWS = {"Up": (-1, 0), "Down": (1, 0), "Left": (0, -1), "Right": (0, 1)}
UNDO = KeyMod.CtrlCmd | KeyCode.KeyZ
REDO = KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ
CLICK_PIXELS = 4

_FINDING = "find carotids"
NUDGE_PIXELS = 0.5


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
                key: partial(nudge_on_screen, self._state, x) for key, x in ARROWS.items()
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
            (trace_at if is_tracing else mark_muscle_at)(self._state, position)


def toggle(state: ViewerState, option: str) -> None:
    # The panels lie in the slice plane.
    if option == "side_by_side" and state.view.showing == "case":
        show_slices(state.viewer)
    state.set_view(**{option: not getattr(state.view, option)})


def toggle_corrected(state: ViewerState) -> None:
    if state.corrected:
        toggle(state, "corrected")
    elif state.artery:
        state.set_view(corrected=True)
        state.prepare()
    elif state.session:
        state.show_error("Images are corrected around an artery, so outline one first.")


def next_contrast(state: ViewerState) -> None:
    state.set_view(contrast=following([*state.raw], state.view.contrast))


def next_label(state: ViewerState) -> None:
    if state.view.step == "Vessel":
        part = following([*VESSEL_PARTS], state.view.vessel_part)
        state.set_view(vessel_part=part, marking_fluid=False)
    elif state.session:
        state.set_view(tissue=following([*state.session.exam.settings.tissues], state.view.tissue))


def toggle_reviewed(state: ViewerState) -> None:
    if state.session and (artery := state.artery):
        is_reviewed = state.slice in state.session.edits.reviewed_slices(artery)
        state.edit(editing.set_reviewed, artery, state.slice, not is_reviewed)


def nudge(state: ViewerState, contrast: str, down_and_right: ArrayLike | None) -> None:
    """Move a contrast's picture by a step, or back to where it was found."""
    if state.session and (artery := state.artery):
        step_mm = NUDGE_PIXELS * state.session.exam.grid.spacing[1:]
        move = None if down_and_right is None else step_mm * np.asarray(down_and_right)
        state.set_view(corrected=True)
        state.edit(editing.nudge, artery, state.slice, contrast, move)


def nudge_on_screen(state: ViewerState, step: tuple[int, int]) -> None:
    """Nudge the chosen contrast down and right as it shows, however the view is turned."""
    dims, moved = state.viewer.dims, np.multiply(step, screen_signs(state.viewer))
    nudge(
        state,
        state.view.contrast,
        moved[::-1] if dims.displayed[-2] > dims.displayed[-1] else moved,
    )


def mark_muscle_at(state: ViewerState, world: ArrayLike) -> None:
    if artery := state.artery:
        state.edit(mark_muscle, artery, voxel_at(state, world))
        state.set_view(armed="muscle" if state.is_error else None)


def await_click(state: ViewerState) -> None:
    """The artery to trace lies outside a view that is zoomed on another."""
    state.set_view(armed="trace", side_by_side=state.view.side_by_side and not state.artery)
    if state.artery:
        zoom_to(state, None)


def remove_artery(state: ViewerState) -> None:
    if artery := state.artery:
        state.edit(editing.remove_artery, artery)
        if not state.is_error:
            state.show_message(f"Removed {artery.title}. Undo brings it back.")
            zoom_to_artery(state)


def trace_at(state: ViewerState, world: ArrayLike) -> None:
    if state.session is None or state.viewer.dims.ndisplay == 3:
        return
    click = voxel_at(state, world).round()
    if (click < 0).any() or (click >= state.session.exam.grid.shape).any():
        state.show_error("Click inside the image, in the artery's lumen.")
        return
    _trace(state, lambda now, progress: tracing.trace_at(now.exam, now.edits, click, progress))


def retrace(state: ViewerState) -> None:
    if artery := state.artery:
        _trace(state, lambda now, progress: tracing.retrace(now.exam, now.edits, artery, progress))


def interpolate(state: ViewerState) -> None:
    if artery := state.artery:
        _trace(state, lambda now, progress: tracing.interpolate(now.edits, artery))


def find_carotids(state: ViewerState) -> None:
    """With no click. A click, or anything drawn meanwhile, takes the place of what is found."""
    if (session := state.session) is None:
        return
    vessel = session.edits.vessel

    def done(found: list[tracing.Traced]) -> None:
        if session is not state.session or session.edits.vessel is not vessel:
            return
        # What was said meanwhile, as of an import, must not be lost before it is read.
        told, show = state.message, state.show_error if state.is_error else state.show_message
        if not found:
            other = "further " * bool(session.arteries)
            show(told or f"No {other}carotid was found beyond doubt. Click in its lumen.")
            if state.view.step == "Vessel":
                await_click(state)
            return
        state.edit(_lay_in, found)
        if not state.is_error:
            state.set_view(armed=None)
            go_to(state, artery=session.arteries[0].name)
            zoom_to_artery(state)
            show(" ".join([told, *(_describe(session, each) for each in session.arteries)]).strip())

    work = partial(tracing.trace_carotids, session.exam, session.edits)
    state.show_message("")
    state.jobs.submit("Finding the carotids", work, done, key=_FINDING)


def _trace(state: ViewerState, find: Callable[[CaseSession, Progress], tracing.Traced]) -> None:
    session = state.session
    assert session

    def done(traced: tracing.Traced) -> None:
        if session is not state.session:
            return
        state.edit(_lay_in, [traced])
        start = window_start(traced.tracing.window)
        middle = (start + np.argwhere(traced.tracing.labels).mean(axis=0))[1:]
        nearest = min(
            session.arteries,
            key=lambda artery: float(np.linalg.norm(artery.center(state.slice) - middle)),
            default=None,
        )
        if nearest is None or state.is_error:
            return
        state.set_view(artery=nearest.name, step="Vessel", armed=None)
        if traced.replaces is None:
            zoom_to_artery(state)
        state.show_message(_describe(session, nearest))

    state.show_message("")
    state.jobs.cancel(_FINDING)
    state.jobs.submit("Tracing", lambda progress: find(session, progress), done)


def _lay_in(session: CaseSession, found: Sequence[tracing.Traced]) -> None:
    """Into the edits as they are now, so that what was drawn meanwhile stays."""
    edits = reduce(partial(tracing.with_tracing, session.exam), found, session.edits)
    session.change(vessel=edits.vessel, notes=edits.notes)


def _describe(session: CaseSession, artery: Artery) -> str:
    unsure = session.edits.unsure_slices(artery)
    doubt = f" Check {spell_slices(unsure)}, where it is unsure." if unsure else ""
    return f"Outlined {artery.title} on {spell_slices(artery.slices)}.{doubt}"


CASE_KEYS: dict[str | int, Callable[[ViewerState], object]] = {
    "G": partial(toggle, option="side_by_side"),
    "O": partial(toggle, option="outline"),
    "R": toggle_corrected,
    "C": next_contrast,
    "T": next_label,
    "A": next_artery,
    "N": next_doubtful_slice,
    "Y": toggle_reviewed,
    "Q": lambda state: trace_at(state, state.viewer.cursor.position),
    **{f"Shift-{key}": partial(nudge_on_screen, step=x) for key, x in ARROWS.items()},
    UNDO: ViewerState.undo,
    REDO: ViewerState.redo,
}
