"""Trace a case folder from points, and write its vessel mask."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.files import PathLike
from napari_plaque.core.orientation import stored_index
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import write_volume
from napari_plaque.pipeline.edits import Edits, Notes
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.flags import spell_slices
from napari_plaque.pipeline.measuring.measurer import Measurer
from napari_plaque.pipeline.tracing import trace_at, trace_carotids, with_tracing
from napari_plaque.store.case import Case, CaseLike
from napari_plaque.store.folders import find_volume
from napari_plaque.store.freshness import read_step, write_step
from napari_plaque.study.batch import Outcomes, run_cases
from napari_plaque.study.case import Cases, about_case, as_case, find_cases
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
    """Outline lumen and wall, keep the outline in edits/, and write results/vessel.nii.gz.

    Args:
        case: The case, or its folder.
        points: A (column, row, slice) of the reference's file in each artery to add. With none,
            and none from an earlier run, the carotids are found.
        fresh: Forget the points and the outline of earlier runs.
        out: Write here instead, and leave the case untouched.
        progress: Hears how far the work is, and can cancel it.
    """
    return _trace(as_case(case, out), points, fresh, progress)[0]


def trace_cases(
    path: Cases,
    points: Sequence[Sequence[float]] = (),
    *,
    fresh: bool = False,
    out: PathLike | None = None,
    **where: Any,
) -> Outcomes[str]:
    """Trace a case, or those cases of a study that have no outline. `where` goes to `run_cases`."""
    cases = find_cases(path, out)
    if points and len(cases) > 1:
        raise PlaqueError(f"Points belong to one case. Give one, such as {cases[0].folder}.")
    skip = None if fresh or len(cases) == 1 else has_outline
    return run_cases(
        partial(describe_tracing, points=points, fresh=fresh), cases, skip=skip, **where
    )


def has_outline(case: Case) -> bool:
    return case.mask_file() is not None and not case.is_traced_elsewhere()


def describe_tracing(
    case: Case, points: Iterable[Sequence[float]] = (), *, fresh: bool = False, progress: Progress
) -> str:
    """Trace, and say what came of it."""
    result, exam, edits = _trace(case, points, fresh, progress)
    lines = [f"Wrote {result.file}"]
    for each in Measurer(exam).measure(edits, [*result.unsure], None, hurried=True).by_artery:
        artery, fork = each.artery, each.row["bifurcation_slice"]
        facts = [spell_slices(artery.slices)]
        if unsure := result.unsure[artery]:
            facts.append(f"unsure, so check {spell_slices(unsure)}")
        facts += [] if fork is None else [f"it divides after slice {fork}"]
        if unseen := edits.unseen_slices(artery):
            facts.append(f"no contrast shows the outer wall on {spell_slices(unseen)}")
        lines.append(f"  {artery.title}: {'; '.join(facts)}")
    if len(result.unsure) == 1 and not points and exam.settings.protocol == "in-vivo":
        lines.append("  If the images show the other carotid too, give a point in it.")
    if result.overruled_by:
        lines.append(
            f"Note: the traced mask will not be used, because the case's own {result.overruled_by} "
            "wins over it. Move that file out of the case and trace again to use the traced one."
        )
    return "\n".join(lines)


def _trace(
    case: Case, points: Iterable[Sequence[float]], fresh: bool, progress: Progress
) -> tuple[TracedMask, Exam, Edits]:
    with about_case(case):
        last = {} if case.is_traced_elsewhere() else read_step(case, "trace")
        if case.out and not last and (other := find_volume(case.out, "vessel")):
            raise PlaqueError(
                f"{other} is not this case's tracing. Choose another folder, or delete the file."
            )
        exam = case.load(progress.part(0, 0.1))
        store, saved = case.open_edits(exam)
        own_mask = store.drawn_vessel() or find_volume(case.folder, "vessel")
        images = case.image_digests()
        earlier = last.get("clicks", saved.notes.clicks) if case.out else saved.notes.clicks
        clicks = dict(_named_click(exam, point) for point in points)
        start = Edits(vessel=np.zeros(exam.grid.shape, dtype=np.uint8))
        has_new_images = set(images).isdisjoint(last.get("images", images))
        if saved.vessel is not None and not (fresh or own_mask or has_new_images):
            start = saved
        elif not fresh:
            clicks = (
                dict.fromkeys(map(tuple, earlier), "an earlier point (--fresh drops it)") | clicks
            )
        traced = _trace_all(exam, start, clicks, progress.part(0.1, 0.95))
        traced = _renamed(exam, traced, saved.notes)
        arteries = traced.arteries(exam)
        unsure = {artery: traced.unsure_slices(artery) for artery in arteries}
        result = TracedMask(case.results / VESSEL_FILE, unsure, own_mask)
        write_volume(exam.as_stored(traced.mask(exam)), result.file)
        if not case.out:
            notes = saved.notes.changed(clicks=traced.notes.clicks) if own_mask else traced.notes
            store.save(replace(saved, notes=notes), exam)
            if not own_mask:
                store.save_tracing(result.file)
        facts = {artery.name: {"side": artery.side, "unsure": at} for artery, at in unsure.items()}
        step = {"clicks": traced.notes.clicks, "images": images, "arteries": facts}
        # For an outline that stays out of the edits, this is the only record of its doubts.
        said = Notes().with_tracer_notes(traced.notes.arteries).arteries
        dumped = {
            name: said[name].model_dump(
                mode="json", include={"anchor", "slices"}, exclude_defaults=True
            )
            for name in facts
        }
        write_step(case, "trace", step | {"notes": dumped})
    progress.report(1)
    return result, exam, traced


def _named_click(exam: Exam, point: Sequence[float]) -> tuple[tuple[float, ...], str]:
    """The patient point at the middle of the voxel, and what messages call it."""
    if np.ndim(point) != 1:
        raise PlaqueError("Give the points as a list, such as [(column, row, slice)].")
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


def _trace_all(
    exam: Exam, edits: Edits, clicks: dict[tuple[float, ...], str], progress: Progress
) -> Edits:
    for click, part in progress.each(clicks):
        with about(clicks[click]):
            traced = trace_at(exam, edits, exam.grid.map_patient_to_indices(click), part)
        edits = with_tracing(exam, edits, traced)
    if not edits.mask(exam).any():
        for traced in trace_carotids(exam, edits, progress):
            edits = with_tracing(exam, edits, traced)
    if not edits.mask(exam).any():
        is_neck = exam.settings.protocol == "in-vivo"
        raise PlaqueError(
            "No carotid was found beyond doubt. " * is_neck
            + "Give a point inside each lumen: a click in the window, or --at COLUMN ROW SLICE."
        )
    return edits


def _renamed(exam: Exam, traced: Edits, notes: Notes) -> Edits:
    """The tracing with the reader's notes, and names that the order of the points leaves alone."""
    said = {tuple(each.anchor): traced.notes.on_artery(each) for each in traced.arteries(exam)}
    as_read = replace(exam, vessel=Volume(traced.mask(exam), exam.grid))
    arteries = Edits(notes=notes).arteries(as_read)
    notes = notes.with_tracer_notes({each.name: said[tuple(each.anchor)] for each in arteries})
    clicks = tuple(dict.fromkeys(traced.notes.clicks))
    return replace(traced, notes=notes.with_anchors(arteries).changed(clicks=clicks))
