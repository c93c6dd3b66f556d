"""Segment cases into their results/ folders."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from napari_plaque.classify.model import Model
from napari_plaque.core.errors import about
from napari_plaque.core.files import writing
from napari_plaque.core.orientation import in_plane_axes
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import slug
from napari_plaque.io.tables import write_table
from napari_plaque.io.volumes import write_volume
from napari_plaque.study.case import TISSUE_FILE, Case, only_case
from napari_plaque.study.pipeline import Pipeline
from napari_plaque.study.provenance import (
    choose_model,
    describe_sources,
    model_reference,
    write_step,
)
from napari_plaque.study.segmentation import Segmentation

_ALIGNMENT_COLUMNS = ("artery", "contrast", "slice", "shift_x_mm", "shift_y_mm", "flagged")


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
        chosen = choose_model(case, model)
        also = chosen.card.contrasts if chosen else ()
        inputs = case.input_digests(also)
        exam = case.load(progress.part(0, 0.2), also)
        edits = case.edit_store().load(exam)
        segmentation = Pipeline(exam).segment(chosen, edits, progress.part(0.2, 0.85))
        write_results(case, segmentation, inputs, progress.part(0.85, 1, "Writing results"))
    return segmentation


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
    write_volume(segmentation.tissue, case.results / TISSUE_FILE)
    write_volume(segmentation.confidence, case.results / "confidence.nii.gz")
    for name, _ in progress.each(maps):
        write_volume(segmentation.probability(maps[name]), case.results / name)
    with writing(case.results):
        for path in case.results.glob("probability_*.nii.gz"):
            if path.name not in maps:
                path.unlink()
    columns = (*_ALIGNMENT_COLUMNS, "reason", "side")
    write_table(case.results / "alignment.csv", columns, _alignment_rows(segmentation))
    write_step(case, "segment", facts | {"complete": True})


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
