"""A segmentation as the files of results/."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from napari_plaque.core.files import writing
from napari_plaque.core.orientation import in_plane_axes
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import slug
from napari_plaque.core.volume import Volume
from napari_plaque.io.tables import write_table
from napari_plaque.io.volumes import write_volume
from napari_plaque.pipeline.flags import Flag
from napari_plaque.pipeline.measuring.label_source import UNKNOWN_SOURCE, LabelSource, model_source
from napari_plaque.pipeline.models import describe_model
from napari_plaque.pipeline.segmentation import Segmentation
from napari_plaque.store.case import CONFIDENCE_FILE, TISSUE_FILE, Case
from napari_plaque.store.freshness import finish_step, read_step, segment_sources, write_step
from napari_plaque.store.models import model_reference

_ALIGNMENT_COLUMNS = ("artery", "contrast", "slice", "shift_x_mm", "shift_y_mm", "flagged")


def write_results(
    case: Case,
    segmentation: Segmentation,
    inputs: Mapping[str, str],
    edits: Mapping[str, str],
    progress: Progress = SILENT,
) -> None:
    """`inputs` and `edits` are the digests of the files that it was made from."""
    model = segmentation.model
    facts = segment_sources(case, inputs, edits, describe_model(model)) | {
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
    files = [TISSUE_FILE, CONFIDENCE_FILE, *maps, "alignment.csv"]
    write_volume(segmentation.tissue, case.results / TISSUE_FILE)
    write_volume(segmentation.confidence, case.results / CONFIDENCE_FILE)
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
    finish_step(case, "segment", facts, files)


def rewrite_labels(case: Case, labels: Volume, edits: Mapping[str, str]) -> None:
    """Lay later edits into the stored labels. `edits` stand for those of the run."""
    facts = read_step(case, "segment")
    write_step(case, "segment", facts | {"complete": False})
    write_volume(labels, case.results / TISSUE_FILE)
    finish_step(case, "segment", facts | {"edits": dict(edits)}, facts["files"])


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


def stored_source(case: Case, outdated_by: Sequence[str] = ()) -> LabelSource:
    """What provenance.json says of the last `segment`."""
    last, path = read_step(case, "segment"), case.results / TISSUE_FILE
    written = last.get("sizes", {}).get(TISSUE_FILE)
    is_replaced = written and path.is_file() and written != path.stat().st_size
    # The first release laid later edits into the file, and left no record of that.
    if not last or (is_replaced and ("version" in last or not case.edit_store().files())):
        return UNKNOWN_SOURCE
    flags = [Flag(**flag) for flag in last.get("flags", ())]
    return model_source(last.get("model"), flags, [x for x in outdated_by if x != "results"])
