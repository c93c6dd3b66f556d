"""Segment cases into their results/ folders."""

from collections.abc import Generator, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.model import Model
from napari_plaque.core.errors import about
from napari_plaque.core.files import writing
from napari_plaque.core.orientation import in_plane_axes
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import slug
from napari_plaque.io.tables import write_table
from napari_plaque.io.volumes import write_volume
from napari_plaque.pipeline.flags import Flag
from napari_plaque.pipeline.segmentation import Segmentation
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.store.case import TISSUE_FILE, Case, find_cases, only_case
from napari_plaque.store.freshness import (
    choose_model,
    describe_sources,
    model_reference,
    result_sizes,
    stale_reasons,
    write_step,
)
from napari_plaque.store.models import load_model, starter_file
from napari_plaque.store.settings_file import STARTER
from napari_plaque.study.batch import Outcome, run_batch

_ALIGNMENT_COLUMNS = ("artery", "contrast", "slice", "shift_x_mm", "shift_y_mm", "flagged")


class Summary(NamedTuple):
    """What a batch keeps of a segmentation. `source` says what the labels were learned from."""

    arteries: list[str]
    source: str
    flags: list[Flag]

    @classmethod
    def of(cls, segmentation: Segmentation) -> "Summary":
        titles = [each.prepared.artery.title for each in segmentation.arteries]
        return cls(titles, segmentation.source, segmentation.flags)


def segment_study(
    path: str | Path,
    model: Model | str | Path | None = None,
    *,
    out: str | Path | None = None,
    force: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = SILENT,
) -> Generator[Outcome[Summary], None, None]:
    """Segment the cases that are not up to date, as their outcomes are asked for."""
    cases = find_cases(path, out)
    if model and not isinstance(model, Model):
        loaded = load_model(model)
        # Workers are sent the file's name, since a model can be large.
        model = STARTER if loaded.source == starter_file() else loaded.source
    return run_batch(
        partial(_segment_briefly, model=model),
        cases,
        skip=None if force else partial(_is_current, model=model),
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
    )


def _segment_briefly(case: Case, model: Model | str | Path | None, progress: Progress) -> Summary:
    return Summary.of(segment(case, model, progress=progress))


def _is_current(case: Case, model: Model | str | Path | None) -> bool:
    return not stale_reasons(case, model)


def segment(
    case: Case | str | Path,
    model: Model | str | Path | None = None,
    *,
    out: str | Path | None = None,
    progress: Progress = SILENT,
) -> Segmentation:
    """Segment one case with its edits, and write the results."""
    if not isinstance(case, Case):
        case = only_case(case, out)
    with about(case.name):
        segmentation, inputs = compute(case, model, progress.part(0, 0.85))
        write_results(case, segmentation, inputs, progress.part(0.85, 1, "Writing results"))
    return segmentation


def compute(
    case: Case, model: Model | str | Path | None, progress: Progress = SILENT
) -> tuple[Segmentation, dict[str, str]]:
    """A case's segmentation, and the digests of the files that it was made from."""
    chosen = choose_model(case, model)
    also = chosen.card.contrasts if chosen else ()
    inputs = case.input_digests(also)
    exam = case.load(progress.part(0, 0.2), also)
    edits = case.edit_store().load(exam)
    return Pipeline(exam).segment(chosen, edits, progress.part(0.2, 1)), inputs


def write_results(
    case: Case, segmentation: Segmentation, inputs: Mapping[str, str], progress: Progress = SILENT
) -> None:
    """`inputs` are the digests that the case's files had when they were read."""
    model = segmentation.model
    facts = describe_sources(case, inputs, segmentation.edits, model) | {
        "model_file": model_reference(case, model),
        "simulated": segmentation.is_simulated,
        "arteries": {
            each.prepared.artery.name: each.prepared.artery.side for each in segmentation.arteries
        },
        "flags": [flag._asdict() for flag in segmentation.flags],
    }
    # Until the last file is in place, the folder may hold parts of two runs.
    write_step(case, "segment", facts | {"complete": False})
    tissues = segmentation.exam.settings.tissues
    maps = {f"probability_{slug(tissues[label])}.nii.gz": label for label in segmentation.labels}
    files = [TISSUE_FILE, "confidence.nii.gz", *maps, "alignment.csv"]
    write_volume(segmentation.tissue, case.results / TISSUE_FILE)
    write_volume(segmentation.confidence, case.results / "confidence.nii.gz")
    for name, _ in progress.each(maps):
        write_volume(segmentation.probability(maps[name]), case.results / name)
    with writing(case.results):
        for path in case.results.glob("probability_*.nii.gz"):
            if path.name not in maps:
                path.unlink()
        # Drafts that a killed run left behind.
        for name in files:
            for path in case.results.glob(f".????????.{name}"):
                path.unlink(missing_ok=True)
    columns = (*_ALIGNMENT_COLUMNS, "reason", "side")
    write_table(case.results / "alignment.csv", columns, _alignment_rows(segmentation))
    sizes = result_sizes(case, files)
    write_step(case, "segment", facts | {"files": files, "sizes": sizes, "complete": True})


def _alignment_rows(segmentation: Segmentation) -> Iterator[tuple[object, ...]]:
    axes = in_plane_axes(segmentation.exam.stored_grid)
    for prepared in (each.prepared for each in segmentation.arteries):
        artery = prepared.artery
        first = artery.window[0].start
        indices = np.insert(artery.centers, 0, first + np.arange(len(artery.centers)), axis=1)
        centers = artery.grid.map_indices_to_patient(indices)
        for name, alignment in prepared.alignments.items():
            shifts = (alignment.displacements(centers) @ axes).round(3) + 0.0
            reasons = dict.fromkeys(prepared.doubtful_slices(name), "doubtful")
            reasons |= dict.fromkeys(prepared.uncovered_slices(name), "not covered")
            for index in artery.slices:
                down, right = shifts[index - first].tolist()
                reason = reasons.get(index)
                yield artery.name, name, index, right, down, bool(reason), reason, artery.side
