"""What a case is measured from, read from its folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.contrasts import contrast_key
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import WALL
from napari_plaque.io.volumes import read_labels
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.measuring.label_source import PAINTED, LabelSource, spell_stale
from napari_plaque.pipeline.measuring.measurer import Measurer
from napari_plaque.pipeline.measuring.measures import Measures
from napari_plaque.pipeline.segmentation import with_edits
from napari_plaque.pipeline.segmenter import with_wall
from napari_plaque.store.case import TISSUE_FILE, Case, digest_volume
from napari_plaque.store.folders import find_volume
from napari_plaque.store.freshness import describe_sources, digest_text, read_step, stale_reasons
from napari_plaque.store.images import read_exam
from napari_plaque.store.label_numbers import renumber
from napari_plaque.store.results import stored_source
from napari_plaque.vessel.arteries import Artery

MASK_AS_IMAGE = "vessel mask"
_STALE_TRUTH = "stale: the case has changed since it was reconstructed"
_NOT_RECORDED = {"subject", "visit", "model", "series", "histology"}
_NOT_RECORDED |= {"day", "exam", "frame", "key_name"}


@dataclass(frozen=True, eq=False)
class MeasureInputs:
    exam: Exam
    edits: Edits
    arteries: list[Artery]
    labels: LabelArray | None
    source: LabelSource

    def measure(self, case: str, progress: Progress = SILENT) -> Measures:
        measurer = Measurer(self.exam)
        return measurer.measure(self.edits, self.arteries, self.labels, self.source, case, progress)


def find_labels(case: Case, labels: PathLike | None) -> Path | None:
    """The label file to measure. A relative one is looked for in the case, then in its results."""
    if labels is None:
        stored = case.results / TISSUE_FILE
        return stored if stored.is_file() else None
    for folder in (case.folder, case.results):
        if (folder / labels).exists():
            return folder / labels
        if found := find_volume(folder, str(labels)):
            return found
    raise PlaqueError(f"There is no label file {case.folder / labels}. Check its name.")


def describe_measure_sources(case: Case, labels: PathLike | None) -> dict[str, Any]:
    """Everything that decides the tables, without decoding an image."""
    path = find_labels(case, labels)
    files = {**image_files(case), "vessel": case.label_file("vessel"), "labels": path}
    names = f"{case.name}/{case.settings.subject}/{case.settings.visit}"
    inputs = {name: digest_volume(at) for name, at in files.items() if at}
    stale = _stale_reasons(case, inputs) if _is_result(case, path, TISSUE_FILE) else []
    stale += ["truth"] * is_stale_truth(case, path)
    edits = case.edit_store().digests()
    edits.pop("histology", None)
    return describe_sources(
        inputs=inputs,
        edits=edits,
        settings=case.settings.model_dump(mode="json", exclude=_NOT_RECORDED),
        labels=None if labels is None else Path(labels).name,
        segmentation=digest_text(f"{read_step(case, 'segment')}{stale}"),
        names=digest_text(names),
    )


def _is_result(case: Case, path: Path | None, name: str) -> bool:
    return path is not None and path.resolve() == (case.results / name).resolve()


def _stale_reasons(case: Case, digests: Mapping[str, str]) -> list[str]:
    return stale_reasons(case, {name: at for name, at in digests.items() if name != "labels"})


def image_files(case: Case) -> dict[str, Path]:
    """Those of the last run too. A mask can be measured without any."""
    also = (read_step(case, "segment").get("model") or {}).get("contrasts", ())
    return case.image_files(also, optional=True)


def load_measure_inputs(
    case: Case,
    labels: PathLike | None,
    digests: Mapping[str, str],
    *,
    all_images: bool = False,
    progress: Progress = SILENT,
) -> MeasureInputs:
    """`digests` are the "inputs" of `describe_measure_sources`."""
    exam = load_measured_exam(case, all_images, progress)
    edits = case.edit_store().load(exam)
    if edits.notes.excluded is not None:
        return MeasureInputs(exam, edits, [], None, LabelSource(None))
    with_wall(arteries := edits.arteries(exam))
    path = find_labels(case, labels)
    if path is None:
        painted = with_edits(np.zeros(exam.grid.shape, dtype=np.uint8), exam, edits)
        return MeasureInputs(exam, edits, arteries, painted, PAINTED)
    if _is_result(case, path, TISSUE_FILE):
        source = _segmentation_source(case, digests)
        stored = exam.on_grid(read_labels(path).volume, str(path))
        return MeasureInputs(exam, edits, arteries, with_edits(stored, exam, edits), source)
    return MeasureInputs(exam, edits, arteries, *_given_labels(case, path, exam, edits))


def load_measured_exam(case: Case, all_images: bool = False, progress: Progress = SILENT) -> Exam:
    """The reference and MPRAGE or, without any image, the mask alone."""
    files, vessel = image_files(case), case.read_vessel()
    if not files:
        if vessel is None:
            raise PlaqueError(
                f"{case.folder} has no image and no mask. Add vessel.nii.gz (1 lumen, 2 wall)."
            )
        return Exam({MASK_AS_IMAGE: vessel}, vessel, case.settings)
    reference = contrast_key(case.settings.reference_contrast)
    if not all_images and reference in map(contrast_key, files):
        files = {
            name: at for name, at in files.items() if contrast_key(name) in (reference, "mprage")
        }
    return read_exam(files, vessel, case.settings, progress)


def stale_warning(case: Case, path: Path) -> str | None:
    """What to say of numbers that come from this label file, if it is a stale result."""
    if not _is_result(case, path, TISSUE_FILE):
        return _STALE_TRUTH if is_stale_truth(case, path) else None
    changes = _segmentation_source(case, describe_measure_sources(case, None)["inputs"]).outdated_by
    return spell_stale(changes) if changes else None


def _segmentation_source(case: Case, digests: Mapping[str, str]) -> LabelSource:
    """Labels of other images or numbers mean nothing. Other stale ones are only flagged."""
    if not (last := read_step(case, "segment")):
        return stored_source(case)
    numbers = case.settings.model_dump(mode="json", include={"tissues", "labels"})
    if not last.get("complete"):
        fault = "comes from a run that did not finish"
    elif replaced := [name for name, at in last["inputs"].items() if digests.get(name, at) != at]:
        fault = f"was made before {' and '.join(replaced)} changed"
    elif any(last["settings"].get(name) != value for name, value in numbers.items()):
        fault = "was made with other tissues or labels in the settings"
    else:
        return stored_source(case, _stale_reasons(case, digests))
    raise PlaqueError(f"{case.results / TISSUE_FILE} {fault}. Run `napari-plaque segment` again.")


def _given_labels(
    case: Case, path: Path, exam: Exam, edits: Edits
) -> tuple[LabelArray, LabelSource]:
    """As the file has them: corrections belong to the segmentation."""
    settings = case.settings
    chosen = {} if path.parent == case.results else settings.labels
    volume = renumber(case.read_mask(path), "truth", settings.tissues, chosen, str(path))
    labels = exam.on_grid(volume, str(path))
    inside = labels * (edits.mask(exam) == WALL)
    if not inside.any():
        raise PlaqueError(f"{path} labels no part of the wall. Check that it belongs to this case.")
    outside = 1 - np.count_nonzero(inside) / np.count_nonzero(labels)
    warning = f"{outside:.0%} of the labels lie outside the wall" if outside >= 0.01 else None
    warning = stale_warning(case, path) or warning
    return inside, LabelSource(f"labels of {path.name}", is_given=True, warning=warning)


def is_stale_truth(case: Case, path: Path | None) -> bool:
    """Whether it is the truth of a reconstruction that is not up to date."""
    if not _is_result(case, path, "truth.nii.gz") or not read_step(case, "reconstruct"):
        return False
    # Cases without histology never need its libraries.
    from napari_plaque.study.histology.reconstruction import is_reconstructed

    return not is_reconstructed(case)
