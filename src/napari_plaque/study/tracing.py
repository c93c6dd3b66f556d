"""Trace a case folder from points, and write its vessel mask."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.files import PathLike
from napari_plaque.core.orientation import stored_index
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import write_volume
from napari_plaque.pipeline.edits import Edits, Notes
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.tracing import trace_at, with_tracing
from napari_plaque.store.case import CaseLike
from napari_plaque.store.folders import find_volume
from napari_plaque.store.freshness import read_step, write_step
from napari_plaque.study.case import about_case, as_case
from napari_plaque.vessel.arteries import Artery

VESSEL_FILE = "vessel.nii.gz"


class TracedMask(NamedTuple):
    """`overruled_by` is the case's own mask, which later steps use in place of `file`."""

    file: Path
    unsure: dict[Artery, list[int]]
    overruled_by: Path | None


def trace(
    case: CaseLike,
    points: Iterable[Sequence[float]] = (),
    *,
    fresh: bool = False,
    out: PathLike | None = None,
    progress: Progress = SILENT,
) -> TracedMask:
    """Write results/vessel.nii.gz from (column, row, slice) points in the reference's file.

    Earlier points are traced again unless `fresh`. With `out`, the case folder is not written to.
    """
    case = as_case(case, out)
    with about_case(case):
        last = {} if case.is_traced_elsewhere() else read_step(case, "trace")
        if case.out and not last and (other := find_volume(case.out, "vessel")):
            raise PlaqueError(
                f"{other} is not this case's tracing. Choose another folder, or delete the file."
            )
        exam = case.load(progress.part(0, 0.1))
        store, saved = case.open_edits(exam)
        earlier = saved.notes.clicks
        if case.out:
            earlier = last.get("clicks", earlier)
        clicks = (
            {}
            if fresh
            else dict.fromkeys(map(tuple, earlier), "an earlier point (--fresh drops it)")
        )
        clicks |= dict(_named_click(exam, point) for point in points)
        traced = _trace_all(exam, clicks, progress.part(0.1, 0.95))
        unsure = _unsure_by_final_name(exam, traced, saved.notes)
        own_mask = store.drawn_vessel() or find_volume(case.folder, "vessel")
        result = TracedMask(case.results / VESSEL_FILE, unsure, own_mask)
        write_volume(exam.as_stored(traced.mask(exam)), result.file)
        if not case.out:
            notes = saved.notes if own_mask else _marked_as_traced(saved.notes, unsure)
            store.save(replace(saved, notes=notes.changed(clicks=traced.notes.clicks)), exam)
            store.save_tracing(result.file)
        facts = {artery.name: {"side": artery.side, "unsure": at} for artery, at in unsure.items()}
        step = {"clicks": traced.notes.clicks, "images": case.image_digests(), "arteries": facts}
        write_step(case, "trace", step)
    progress.report(1)
    return result


def _named_click(exam: Exam, point: Sequence[float]) -> tuple[tuple[float, ...], str]:
    """The patient point at the middle of the voxel, and what messages call it."""
    grid, name = exam.stored_grid, f"point {' '.join(f'{value:g}' for value in point)}"
    if len(point) != 3:
        raise PlaqueError(f"The {name} needs three numbers: column, row and slice.")
    index = stored_index(grid, *point).round()
    if not ((index >= 0) & (index < grid.shape)).all():
        slices = int(stored_index(grid, 0, 0, 1) @ grid.shape)
        raise PlaqueError(
            f"The {name} lies outside {exam.reference}, which has {slices} slices. "
            "Give column, row and slice, each counted from 0."
        )
    return tuple(grid.map_indices_to_patient(index).round(3).tolist()), name


def _trace_all(exam: Exam, clicks: dict[tuple[float, ...], str], progress: Progress) -> Edits:
    if not clicks:
        raise PlaqueError("Give a point inside each lumen with --at COLUMN ROW SLICE.")
    exam = replace(exam, vessel=Volume(np.zeros(exam.grid.shape, dtype=np.uint8), exam.grid))
    edits = Edits()
    for click, part in progress.each(clicks):
        with about(clicks[click]):
            traced = trace_at(exam, edits, exam.grid.map_patient_to_indices(click), part)
        edits = with_tracing(exam, edits, traced)
    return edits


def _unsure_by_final_name(exam: Exam, traced: Edits, notes: Notes) -> dict[Artery, list[int]]:
    """Under the names that later commands will give, whatever the order of the points."""
    unsure = {tuple(each.anchor): traced.unsure_slices(each) for each in traced.arteries(exam)}
    as_read = replace(exam, vessel=Volume(traced.mask(exam), exam.grid))
    return {each: unsure[tuple(each.anchor)] for each in Edits(notes=notes).arteries(as_read)}


def _marked_as_traced(notes: Notes, unsure: dict[Artery, list[int]]) -> Notes:
    """So that the viewer shows the flags, and lets a corrected slice guide the others."""
    for artery, flagged in unsure.items():
        for index in artery.slices:
            notes = notes.with_slice(artery, index, traced=True, unsure=index in flagged)
    return notes.with_anchors(list(unsure))
