"""Cases with known tissue, to learn from or to score against."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.erosion import erode_truth
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.contrasts import KNOWN_CONTRASTS, contrast_key
from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.orientation import upright
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Preprocess, Settings
from napari_plaque.core.tissues import ARTIFACT, Tissues
from napari_plaque.core.volume import Volume
from napari_plaque.evaluate.places import Sections, find_sheets
from napari_plaque.io.volumes import stream_volume
from napari_plaque.pipeline.edits import NO_EDITS, Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.models import same_tissues
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.store.case import Case
from napari_plaque.store.folders import find_volume
from napari_plaque.study.case import Cases, find_cases
from napari_plaque.study.histology.results import truth_sections
from napari_plaque.study.measuring.inputs import is_stale_truth
from napari_plaque.vessel.arteries import Artery


class Example(NamedTuple):
    """An exam with known tissue: its truth, and the reviewed slices among its edits.

    `reconstructed` is the case whose histology sections the truth is made of, if it is.
    """

    subject: str
    exam: Exam
    truth: Volume | None
    edits: Edits = NO_EDITS
    case: str = ""
    reconstructed: Case | None = None


class KnownArtery(NamedTuple):
    """`truth` fills the artery's window, 0 where unknown. Reviews gave `reviewed` of its voxels."""

    artery: Artery
    wall: Wall
    truth: LabelArray
    reviewed: int
    resolution_mm: float = 0.0
    sections: Sections | None = None

    def answers(self, erosion_mm: float, tissues: Tissues) -> LabelArray:
        """The truth of each wall voxel."""
        wall = self.wall
        return erode_truth(self.truth, wall.mask, wall.spacing, erosion_mm, tissues)[wall.mask]


class KnownCase(NamedTuple):
    """An example after preprocessing, without its whole images."""

    subject: str
    name: str
    settings: Settings
    arteries: list[KnownArtery]


def labelled_cases(study: Cases, reviewed_only: bool = False) -> list[Case]:
    """Those with truth or reviewed slices that are not excluded."""
    cases = [case for case in find_cases(study) if _is_labelled(case, reviewed_only)]
    if not cases:
        lacking = "reviewed slices" if reviewed_only else "truth.nii.gz or reviewed slices"
        raise PlaqueError(f"No case in {study} has {lacking} to learn from.")
    for case in cases:
        check_alike(cases[0], case)
    return cases


def contrasts_of(cases: Sequence[Case]) -> list[str]:
    present = dict.fromkeys(name for case in cases for name in case.image_files())
    listed = [name for case in cases for name in case.settings.contrasts or KNOWN_CONTRASTS]
    # One contrast may be spelled differently from case to case.
    by_key = {contrast_key(name): name for name in (*listed, *present) if name in present}
    return list(by_key.values())


def usual_voxels(cases: Sequence[Case]) -> Floats:
    """The voxel size of the median case, from the headers. A model learns at that size."""
    sizes = []
    for case in cases:
        with about(case.name):
            files = case.image_files()
            path = files.get(case.settings.reference_contrast) or next(iter(files.values()))
            sizes.append(upright(stream_volume(path)[0]).spacing)
    return sorted(sizes, key=lambda size: size[1:].prod())[(len(sizes) - 1) // 2]


def load_examples(
    cases: Sequence[Case],
    progress: Progress = SILENT,
    *,
    reviewed_only: bool = False,
    also: Sequence[str] = (),
) -> Iterator[Example]:
    """One at a time, so that a study need not fit in memory."""
    for case, part in progress.each(cases):
        with about(case.name):
            exam = case.load(part.part(0, 0.5), also)
            truth = None if reviewed_only else case.read_truth()
            edits, source = case.edit_store().load(exam), case.label_file("truth")
            if truth is not None and is_stale_truth(case, source):
                raise PlaqueError(f"{source} is stale. Run `napari-plaque reconstruct` first.")
            example = Example(case.subject, exam, truth, edits, case.name, made_by(case, source))
        yield example


def prepare_example(
    example: Example,
    contrasts: Sequence[str],
    steps: Preprocess,
    progress: Progress = SILENT,
    voxels: Floats | None = None,
) -> KnownCase:
    """Artifacts and excluded slices count as unknown. The truth outranks a review."""
    exam, edits, name = example.exam, example.edits, example.case or example.subject
    with about(name):
        arteries = Pipeline(exam).prepare(edits, contrasts, steps, progress, voxels)
        truth = np.zeros(exam.grid.shape, dtype=np.uint8)
        if example.truth is not None:
            truth = exam.on_grid(example.truth, "The truth")
        known = truth if edits.reviewed is None else np.where(truth > 0, truth, edits.reviewed)
        found, sections = [], sections_of(Volume(truth, exam.grid), example.reconstructed)
        for prepared in arteries:
            artery = prepared.artery
            labels = known[artery.window] * artery.wall
            labels[(labels == ARTIFACT) | (edits.certain(artery) == ARTIFACT)] = 0
            labels[edits.untaught_slices(artery)] = 0
            if strange := set(np.unique(labels).tolist()) - {0, *exam.settings.tissues}:
                raise PlaqueError(f"Label {min(strange)} is no tissue. Add it to [tissues].")
            reviewed = int(np.count_nonzero(labels[truth[artery.window] == 0]))
            facts = reviewed, prepared.resolution_mm, sections
            found.append(KnownArtery(artery, prepared.wall, labels, *facts))
    return KnownCase(example.subject, name, exam.settings, found)


def made_by(case: Case | None, labels: Path | None) -> Case | None:
    """The case, if these labels are the truth that its reconstruction wrote."""
    if case and labels and (written := find_volume(case.results, "truth")):
        return case if labels.samefile(written) else None
    return None


def sections_of(labels: Volume, reconstructed: Case | None) -> Sections | None:
    if reconstructed and (found := truth_sections(reconstructed, labels)):
        return Sections(*found)
    return find_sheets(labels.data > 0)


def _is_labelled(case: Case, reviewed_only: bool) -> bool:
    store = case.edit_store()
    has_truth = not reviewed_only and case.label_file("truth")
    return bool(has_truth or find_volume(store.folder, "reviewed")) and (
        store.read_notes().excluded is None
    )


def check_alike(first: Case, case: Case) -> None:
    one, other = first.settings, case.settings
    differences = {
        "protocol": one.protocol != other.protocol,
        "[tissues]": not same_tissues(one.tissues, other.tissues),
        "[preprocess]": one.steps.model_dump() != other.steps.model_dump(),
    }
    for setting, differs in differences.items():
        if differs:
            raise PlaqueError(
                f"{first.name} and {case.name} differ in {setting}, so one model cannot serve "
                "both. Set it once in study.toml, and remove it from each case.toml."
            )
