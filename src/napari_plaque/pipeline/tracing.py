"""Outline an artery from a click or from drawn slices, and lay the outline into the edits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats, LabelArray, Window
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.tissues import LUMEN
from napari_plaque.core.windows import window_start
from napari_plaque.pipeline.alignment import align, with_nudges
from napari_plaque.pipeline.edits import Edits, SliceNotes
from napari_plaque.pipeline.exam import Exam
from napari_plaque.vessel.arteries import Artery
from napari_plaque.vessel.pieces import MAX_STRAY_MM, STRAY_PER_SKIPPED_MM
from napari_plaque.vessel.tracing.artery import trace_artery
from napari_plaque.vessel.tracing.find import find_carotids
from napari_plaque.vessel.tracing.interpolate import interpolate_slices
from napari_plaque.vessel.tracing.masks import distance_to, drawn_lumen, in_use
from napari_plaque.vessel.tracing.result import UNSURE_FROM, Tracing, clicked_voxel
from napari_plaque.vessel.tracing.specimen import trace_specimen


class Traced(NamedTuple):
    """A new outline, and the name of the artery whose automatic slices it replaces."""

    tracing: Tracing
    replaces: str | None
    click: Floats | None


@one_blas_thread()
def trace_at(exam: Exam, edits: Edits, click: ArrayLike, progress: Progress = SILENT) -> Traced:
    """Follow the artery at a (slice, row, column) of the upright grid."""
    voxel = clicked_voxel(click, exam.grid.shape)
    artery = _artery_at(edits.arteries(exam), voxel)
    mask = edits.mask(exam)
    own = np.zeros_like(mask) if artery is None else artery.labels_in(exam.grid.window)
    occupied = (mask > 0) & (own == 0)
    if artery is not None:
        own[_automatic_slices(edits, artery)] = 0
    for index in np.flatnonzero(in_use(own)):
        own[index][drawn_lumen(own[index])] = LUMEN
    if in_use(own).all():
        raise PlaqueError(
            "Every slice of that artery was drawn, corrected or reviewed, so tracing leaves it "
            "alone. Erase the slices that you want traced."
        )
    if exam.settings.protocol == "ex-vivo":
        images = _sample(exam, edits, artery, exam.grid.window, None, progress.part(0, 0.3))
        tracing = trace_specimen(images, exam.grid, voxel, progress.part(0.3, 1), fixed=own)
    else:
        tracing = trace_artery(
            partial(_sample, exam, edits, artery) if len(exam.images) > 1 else None,
            exam.upright_reference,
            voxel,
            contrast=exam.reference,
            fixed=own,
            occupied=occupied,
            progress=progress,
        )
    name = artery.name if artery else None
    return Traced(tracing, name, exam.grid.map_indices_to_patient(voxel))


def trace_carotids(exam: Exam, edits: Edits, progress: Progress = SILENT) -> list[Traced]:
    """With no click: the carotids that are found beyond doubt and are not outlined yet."""
    if exam.settings.protocol == "ex-vivo":
        return []
    clicks = find_carotids(exam.upright_reference, progress.part(0, 0.7, "Finding the carotids"))
    arteries, shape = edits.arteries(exam), exam.grid.shape
    clicks = [each for each in clicks if not _artery_at(arteries, clicked_voxel(each, shape))]
    return [
        trace_at(exam, edits, click, part) for click, part in progress.part(0.7, 1).each(clicks)
    ]


def retrace(exam: Exam, edits: Edits, artery: Artery, progress: Progress = SILENT) -> Traced:
    """Trace again, guided by the slices that the reader has drawn or corrected."""
    fixed = _own_slices(edits, artery)
    if not fixed:
        raise PlaqueError("Correct a slice first; the others are then traced to follow it.")
    labels = artery.labels_in(exam.grid.window)
    if not (open_slices := [at for at in fixed if drawn_lumen(labels[at]).any()]):
        raise PlaqueError("Draw the lumen on one of your slices; tracing starts from it.")
    index = open_slices[len(open_slices) // 2]
    depth = distance_to(~drawn_lumen(labels[index]), exam.grid.spacing[1:])
    click = divmod(int(depth.argmax()), depth.shape[1])
    return trace_at(exam, edits, (index, *click), progress)._replace(click=None)


def interpolate(edits: Edits, artery: Artery) -> Traced:
    """Fill the slices between the reader's own. Automatic slices beyond them stay."""
    fixed = _own_slices(edits, artery)
    if len(fixed) < 2 or len(fixed) == fixed[-1] - fixed[0] + 1:
        raise PlaqueError("Draw or correct two slices with a gap between them, then interpolate.")
    labels = artery.labels.copy()
    between = artery.on_slices(range(fixed[0], fixed[-1] + 1))
    labels[between & ~artery.on_slices(fixed)] = 0
    labels[between] = interpolate_slices(labels[between], artery.grid.spacing)
    notes = edits.notes.on_artery(artery).slices
    kept = {at: each for at, each in notes.items() if not fixed[0] < at < fixed[-1]}
    doubt = {at: each.doubt or each.unsure * UNSURE_FROM for at, each in kept.items()}
    unseen = edits.unseen_slices(artery)
    if set(fixed).isdisjoint(unseen):
        unseen = [at for at in unseen if at in kept]
    return Traced(Tracing(artery.window, labels, doubt, unseen), artery.name, None)


def with_tracing(exam: Exam, edits: Edits, traced: Traced) -> Edits:
    """Lay an outline into the mask. Other arteries and the reader's own slices are left alone."""
    before = edits.arteries(exam)
    artery = next((each for each in before if each.name == traced.replaces), None)
    vessel, tracing = edits.mask(exam).copy(), traced.tracing
    labels = np.zeros_like(vessel)
    labels[tracing.window] = tracing.labels
    if artery is not None:
        labels[_own_slices(edits, artery)] = 0
        # Slices that the new outline does not reach keep their old one.
        renewed = in_use(labels)[artery.window[0], None, None]
        vessel[artery.window][(artery.labels > 0) & renewed] = 0
    labels[vessel > 0] = 0
    edits = replace(edits, vessel=vessel + labels, notes=edits.notes.with_anchors(before))
    notes = edits.notes
    for each in edits.arteries(exam):
        new = in_use(labels[each.window] * each.labels)
        old = in_use(vessel[each.window] * each.labels)
        # Where the outline joined an artery that the reader drew, the slice stays theirs.
        theirs = {at for at in each.slices if not notes.on_slice(each, at).traced}
        for within in np.flatnonzero(new).tolist():
            index = within + each.window[0].start
            if not (old[within] and index in theirs):
                # Where it joined an earlier tracing, the worse of the two holds.
                was = notes.on_slice(each, index) if old[within] else SliceNotes()
                notes = notes.with_slice(
                    each,
                    index,
                    traced=True,
                    unsure=was.unsure or index in tracing.unsure,
                    doubt=round(max(was.doubt, tracing.doubt.get(index, 0)), 3),
                    wall_unseen=was.wall_unseen or index in tracing.wall_unseen,
                )
    if traced.click is not None:
        notes = notes.changed(clicks=(*notes.clicks, traced.click.round(3).tolist()))
    return replace(edits, notes=notes)


def _sample(
    exam: Exam,
    edits: Edits,
    artery: Artery | None,
    window: Window,
    rough: LabelArray | None,
    progress: Progress,
) -> list[Floats]:
    """The contrasts in a window, aligned around a rough mask, the reference first."""
    names = sorted(exam.images, key=lambda name: name != exam.reference)
    method = exam.settings.steps.align
    images = [exam.images[name] for name in names]
    found = align(images[0], images, exam.grid.crop(window), rough, method, progress.part(0, 0.5))
    alignments = dict(zip(names, found, strict=True))
    if artery is not None:
        alignments = with_nudges(alignments, edits.notes.on_artery(artery), window)
    return [each.sample(part) for each, part in progress.part(0.5, 1).each(alignments.values())]


def _artery_at(arteries: Sequence[Artery], voxel: tuple[int, int, int]) -> Artery | None:
    """The artery under the click or, on a slice that it lacks, the one that heads there."""

    def gap_mm(artery: Artery) -> float:
        index = min(artery.slices, key=lambda at: abs(at - voxel[0]))
        start, spacing = window_start(artery.window), artery.grid.spacing
        labels = artery.labels[index - start[0]]
        offsets = np.argwhere(labels | drawn_lumen(labels)) + start[1:] - voxel[1:]
        stray = min(STRAY_PER_SKIPPED_MM * abs(index - voxel[0]) * spacing[0], MAX_STRAY_MM)
        return float(np.linalg.norm(offsets * spacing[1:], axis=1).min() - stray)

    nearest = min(arteries, key=gap_mm, default=None)
    return nearest if nearest and gap_mm(nearest) <= 0 else None


def _automatic_slices(edits: Edits, artery: Artery) -> list[int]:
    return sorted(set(artery.slices) - set(_own_slices(edits, artery)))


def _own_slices(edits: Edits, artery: Artery) -> list[int]:
    """Drawn, corrected, reviewed or brought in with the case: all but the automatic ones."""
    reviewed = edits.reviewed_slices(artery)
    return [
        index
        for index in artery.slices
        if index in reviewed or not edits.notes.on_slice(artery, index).traced
    ]
