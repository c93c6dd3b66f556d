"""What a key and a button both do."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.gui.state.navigation import (
    following,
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
from napari_plaque.session.measure_edits import mark_muscle

NUDGE_PIXELS = 0.5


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


def _trace(state: ViewerState, find: Callable[[CaseSession, Progress], tracing.Traced]) -> None:
    session = state.session
    assert session

    def lay_in(now: CaseSession, traced: tracing.Traced) -> None:
        # Laid into the edits as they are now, so what was drawn meanwhile stays.
        edits = tracing.with_tracing(now.exam, now.edits, traced)
        now.change(vessel=edits.vessel, notes=edits.notes)

    def done(traced: tracing.Traced) -> None:
        if session is not state.session:
            return
        state.edit(lay_in, traced)
        middle = np.array([[(part.start + part.stop) / 2 for part in traced.tracing.window[1:]]])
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
        unsure = session.edits.unsure_slices(nearest)
        doubt = f" Check {spell_slices(unsure)}, where it is unsure." if unsure else ""
        state.show_message(f"Outlined {nearest.title} on {spell_slices(nearest.slices)}.{doubt}")

    state.show_message("")
    state.jobs.submit("Tracing", lambda progress: find(session, progress), done)
