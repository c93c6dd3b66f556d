"""Outline arteries from clicks, in an open case or from the shell."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats, LabelArray, Window
from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.orientation import stored_index
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import write_volume
from napari_plaque.study.alignment import align, with_nudges
from napari_plaque.study.case import Case, only_case
from napari_plaque.study.edits import Edits
from napari_plaque.study.exam import Exam
from napari_plaque.study.provenance import read_step, write_step
from napari_plaque.vessel.arteries import Artery
from napari_plaque.vessel.tracing.artery import trace_artery
from napari_plaque.vessel.tracing.interpolate import interpolate_slices
from napari_plaque.vessel.tracing.result import Tracing

# A click this near to an artery's course belongs to that artery.
SAME_ARTERY_MM = 9.0


class Traced(NamedTuple):
    """A new outline, and the name of the artery whose automatic slices it replaces."""

    tracing: Tracing
    replaces: str | None
    click: Floats | None


def trace_at(exam: Exam, edits: Edits, click: ArrayLike, progress: Progress = SILENT) -> Traced:
    """Follow the artery at a (slice, row, column) of the upright grid."""
    voxel = np.asarray(click, dtype=float)
    artery = _artery_at(edits.arteries(exam), voxel)
    mask = edits.mask(exam)
    own = np.zeros_like(mask) if artery is None else artery.labels_in(exam.grid.window)
    occupied = (mask > 0) & (own == 0)
    if artery is not None:
        own[_automatic_slices(edits, artery)] = 0
    if exam.settings.protocol == "ex-vivo":
        from napari_plaque.vessel.tracing.specimen import trace_specimen

        tracing = trace_specimen(exam.upright_reference, voxel, progress)
    else:
        tracing = trace_artery(
            lambda window, rough: _sample(exam, edits, artery, window, rough),
            exam.grid,
            voxel,
            reference=exam.reference,
            fixed=own,
            occupied=occupied,
            progress=progress,
        )
    return Traced(tracing, artery and artery.name, exam.grid.map_indices_to_patient(voxel))


def retrace(exam: Exam, edits: Edits, artery: Artery, progress: Progress = SILENT) -> Traced:
    """Trace again, guided by the slices that the reader has drawn or corrected."""
    fixed = _own_slices(edits, artery)
    if not fixed:
        raise PlaqueError("Correct a slice first; the others are then traced to follow it.")
    index = fixed[len(fixed) // 2]
    labels = artery.labels_in(exam.grid.window)[index]
    inside = np.argwhere(labels == labels[labels > 0].min())
    click = inside[np.linalg.norm(inside - inside.mean(axis=0), axis=1).argmin()]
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
    unsure = [at for at, each in notes.items() if each.unsure and not fixed[0] < at < fixed[-1]]
    return Traced(Tracing(artery.window, labels, unsure), artery.name, None)


def with_tracing(exam: Exam, edits: Edits, traced: Traced) -> Edits:
    """Lay an outline into the mask. Other arteries and the reader's own slices are left alone."""
    before = edits.arteries(exam)
    artery = next((each for each in before if each.name == traced.replaces), None)
    vessel, tracing = edits.mask(exam).copy(), traced.tracing
    labels = np.zeros_like(vessel)
    labels[tracing.window] = tracing.labels
    if artery is not None:
        automatic = artery.on_slices(_automatic_slices(edits, artery))[:, None, None]
        vessel[artery.window][(artery.labels > 0) & automatic] = 0
        labels[_own_slices(edits, artery)] = 0
    labels[vessel > 0] = 0
    edits = replace(edits, vessel=vessel + labels, notes=edits.notes.with_anchors(before))
    notes = edits.notes
    for each in edits.arteries(exam):
        new = (labels[each.window] * each.labels).any(axis=(1, 2))
        old = (vessel[each.window] * each.labels).any(axis=(1, 2))
        # Where the outline joined an artery that the reader drew, the slice stays theirs.
        theirs = {at for at in each.slices if not notes.on_slice(each, at).traced}
        for within in np.flatnonzero(new).tolist():
            index = within + each.window[0].start
            if not (old[within] and index in theirs):
                notes = notes.with_slice(each, index, traced=True, unsure=index in tracing.unsure)
    if traced.click is not None:
        notes = notes.changed(clicks=(*notes.clicks, traced.click.round(3).tolist()))
    return replace(edits, notes=notes)


def trace(
    case: Case | str | Path,
    points: Iterable[Sequence[float]] = (),
    *,
    fresh: bool = False,
    out: str | Path | None = None,
    progress: Progress = SILENT,
) -> dict[Artery, list[int]]:
    """Write results/vessel.nii.gz from (column, row, slice) points in the reference's file.

    Earlier clicks are traced again unless `fresh`. Returns each artery's unsure slices.
    """
    case = case if isinstance(case, Case) else only_case(case, out)
    with about(case.name):
        exam = case.load(progress.part(0, 0.1))
        store = case.edit_store()
        saved = store.load(exam)
        earlier = saved.notes.clicks
        if case.out:
            earlier = read_step(case, "trace").get("clicks", earlier)
        clicks = [*(() if fresh else earlier), *(_patient_point(exam, point) for point in points)]
        if not clicks:
            raise PlaqueError("Give a point inside each lumen with --at COLUMN ROW SLICE.")
        edits = Edits(vessel=np.zeros(exam.grid.shape, dtype=np.uint8))
        for click, part in progress.part(0.1, 1).each(dict.fromkeys(map(tuple, clicks))):
            voxel = exam.grid.map_patient_to_indices(click)
            edits = with_tracing(exam, edits, trace_at(exam, edits, voxel, part))
        if not case.out:
            store.save(replace(saved, notes=saved.notes.changed(clicks=edits.notes.clicks)), exam)
        # Named afresh, as every later command will name the arteries of this file.
        named = Exam(exam.images, Volume(edits.mask(exam), exam.grid), exam.settings)
        arteries = Edits(notes=saved.notes).arteries(named)
        unsure = {each.window[2].start: edits.unsure_slices(each) for each in edits.arteries(exam)}
        found = {artery: unsure[artery.window[2].start] for artery in arteries}
        write_volume(exam.as_stored(edits.mask(exam)), case.results / "vessel.nii.gz")
        facts = {artery.name: {"side": artery.side, "unsure": at} for artery, at in found.items()}
        write_step(case, "trace", {"clicks": edits.notes.clicks, "arteries": facts})
    return found


def _patient_point(exam: Exam, point: Sequence[float]) -> list[float]:
    grid = exam.stored_grid
    index = stored_index(grid, *point)
    if (index < -0.5).any() or (index >= np.subtract(grid.shape, 0.5)).any():
        raise PlaqueError(
            f"The point {' '.join(f'{value:g}' for value in point)} lies outside {exam.reference}. "
            "Give column, row and slice, each counted from 0."
        )
    return list(grid.map_indices_to_patient(index).round(3).tolist())


def _sample(
    exam: Exam, edits: Edits, artery: Artery | None, window: Window, rough: LabelArray | None
) -> dict[str, Floats]:
    names = [exam.reference]
    if rough is not None:
        names += [name for name in exam.images if name != exam.reference]
    method = exam.settings.steps.align
    images = [exam.images[name] for name in names]
    found = align(images[0], images, exam.grid.crop(window), rough, method)
    alignments = dict(zip(names, found, strict=True))
    if artery is not None:
        alignments = with_nudges(alignments, edits.notes.on_artery(artery), window)
    return {name: alignment.sample() for name, alignment in alignments.items()}


def _artery_at(arteries: Sequence[Artery], voxel: Floats) -> Artery | None:
    def gap_mm(artery: Artery) -> float:
        index = min(artery.slices, key=lambda at: abs(at - voxel[0]))
        pixels = np.argwhere(artery.labels[index - artery.window[0].start])
        offsets = pixels + [part.start for part in artery.window[1:]] - voxel[1:]
        return float(np.linalg.norm(offsets * artery.grid.spacing[1:], axis=1).min())

    nearest = min(arteries, key=gap_mm, default=None)
    return nearest if nearest and gap_mm(nearest) <= SAME_ARTERY_MM else None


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
