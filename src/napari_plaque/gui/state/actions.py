"""What a key and a button both do."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.gui.state.navigation import following, voxel_at, zoom_to, zoom_to_artery
from napari_plaque.gui.state.viewer_state import Desk
from napari_plaque.pipeline import tracing
from napari_plaque.pipeline.flags import spell_slices
from napari_plaque.session import editing
from napari_plaque.session.case_session import CaseSession

NUDGE_PIXELS = 0.5


def toggle(desk: Desk, option: str) -> None:
    desk.look(**{option: not getattr(desk.view, option)})


def flick_corrected(desk: Desk) -> None:
    if desk.corrected:
        toggle(desk, "corrected")
    elif desk.artery:
        desk.look(corrected=True)
        desk.prepare()
    elif desk.reading:
        desk.complain("Images are corrected around an artery, so outline one first.")


def next_contrast(desk: Desk) -> None:
    desk.look(contrast=following([*desk.raw], desk.view.contrast))


def next_label(desk: Desk) -> None:
    if desk.view.step == "Vessel":
        part = following([*VESSEL_PARTS], desk.view.vessel_part)
        desk.look(vessel_part=part, marking_fluid=False)
    elif desk.reading:
        desk.look(tissue=following([*desk.reading.exam.settings.tissues], desk.view.tissue))


def toggle_reviewed(desk: Desk) -> None:
    if desk.reading and (artery := desk.artery):
        is_reviewed = desk.slice in desk.reading.edits.reviewed_slices(artery)
        desk.edit(editing.set_reviewed, artery, desk.slice, not is_reviewed)


def nudge(desk: Desk, contrast: str, down_and_right: ArrayLike | None) -> None:
    """Move a contrast's picture by a step, or back to where it was found."""
    if desk.reading and (artery := desk.artery):
        step_mm = NUDGE_PIXELS * desk.reading.exam.grid.spacing[1:]
        move = None if down_and_right is None else step_mm * np.asarray(down_and_right)
        desk.look(corrected=True)
        desk.edit(editing.nudge, artery, desk.slice, contrast, move)


def await_click(desk: Desk) -> None:
    """The artery to trace lies outside a view that is zoomed on another."""
    desk.look(armed="trace", side_by_side=desk.view.side_by_side and not desk.artery)
    if desk.artery:
        zoom_to(desk, None)


def remove_artery(desk: Desk) -> None:
    if artery := desk.artery:
        desk.edit(editing.remove_artery, artery)
        if not desk.is_complaint:
            desk.say(f"Removed {artery.title}. Undo brings it back.")
            zoom_to_artery(desk)


def trace_at(desk: Desk, world: ArrayLike) -> None:
    if desk.reading is None:
        return
    click = voxel_at(desk, world).round()
    if (click < 0).any() or (click >= desk.reading.exam.grid.shape).any():
        desk.complain("Click inside the image, in the artery's lumen.")
        return
    _trace(desk, lambda now, progress: tracing.trace_at(now.exam, now.edits, click, progress))


def retrace(desk: Desk) -> None:
    if artery := desk.artery:
        _trace(desk, lambda now, progress: tracing.retrace(now.exam, now.edits, artery, progress))


def interpolate(desk: Desk) -> None:
    if artery := desk.artery:
        _trace(desk, lambda now, progress: tracing.interpolate(now.edits, artery))


def _trace(desk: Desk, find: Callable[[CaseSession, Progress], tracing.Traced]) -> None:
    reading = desk.reading
    assert reading

    def lay_in(now: CaseSession, traced: tracing.Traced) -> None:
        # Laid into the edits as they are now, so what was drawn meanwhile stays.
        edits = tracing.with_tracing(now.exam, now.edits, traced)
        now.change(vessel=edits.vessel, notes=edits.notes)

    def done(traced: tracing.Traced) -> None:
        if reading is not desk.reading:
            return
        desk.edit(lay_in, traced)
        middle = np.array([[(part.start + part.stop) / 2 for part in traced.tracing.window[1:]]])
        nearest = min(
            reading.arteries,
            key=lambda artery: float(np.linalg.norm(artery.center(desk.slice) - middle)),
            default=None,
        )
        if nearest is None or desk.is_complaint:
            return
        desk.look(artery=nearest.name, step="Vessel", armed=None)
        if traced.replaces is None:
            zoom_to_artery(desk)
        unsure = reading.edits.unsure_slices(nearest)
        doubt = f" Check {spell_slices(unsure)}, where it is unsure." if unsure else ""
        desk.say(f"Outlined {nearest.title} on {spell_slices(nearest.slices)}.{doubt}")

    desk.say("")
    desk.jobs.submit("Tracing", lambda progress: find(reading, progress), done)
