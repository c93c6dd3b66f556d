"""Learn a model from labelled cases."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.methods import DEFAULT_METHOD, METHODS, method_name
from napari_plaque.classify.model import Model, ModelCard, TrainingData
from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.contrasts import KNOWN_CONTRASTS
from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Settings
from napari_plaque.core.tissues import ARTIFACT
from napari_plaque.core.volume import Volume
from napari_plaque.study.case import Case, find_cases
from napari_plaque.study.edits import NO_EDITS, Edits
from napari_plaque.study.exam import Exam
from napari_plaque.study.folders import find_volume
from napari_plaque.study.models import same_tissues
from napari_plaque.study.pipeline import Pipeline
from napari_plaque.study.prepare import PreparedArtery


class Example(NamedTuple):
    """An exam with known tissue: its truth, and the reviewed slices among its edits."""

    subject: str
    exam: Exam
    truth: Volume | None
    edits: Edits = NO_EDITS


def train(
    study: str | Path,
    method: str = DEFAULT_METHOD,
    *,
    reviewed_only: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """Learn from a study's truth and reviewed slices. Whatever is excluded stays out."""
    method = method_name(method)
    cases = [case for case in find_cases(study) if _is_labelled(case, reviewed_only)]
    if not cases:
        lacking = "reviewed slices" if reviewed_only else "truth.nii.gz or reviewed slices"
        raise PlaqueError(f"No case in {study} has {lacking} to learn from.")
    for case in cases:
        _check_alike(cases[0], case)
    present = dict.fromkeys(name for case in cases for name in case.image_files())
    listed = [name for case in cases for name in case.settings.contrasts or KNOWN_CONTRASTS]
    contrasts = [name for name in dict.fromkeys(listed) if name in present]
    loading = progress.part(0, 0.8)

    def examples() -> Iterator[Example]:
        for case, part in loading.each(cases):
            with about(case.name):
                exam = case.load(part)
                truth = None if reviewed_only else case.read_truth()
                example = Example(case.subject, exam, truth, case.edit_store().load(exam))
            yield example

    return train_on(examples(), contrasts, method, progress.part(0.8, 1))


def train_on(
    examples: Iterable[Example],
    contrasts: Sequence[str],
    method: str = DEFAULT_METHOD,
    progress: Progress = SILENT,
) -> Model:
    """Learn from exams in memory, one at a time. The first one's settings become the model's."""
    recipe = METHODS[method := method_name(method)]
    settings: Settings | None = None
    rows, answers, subjects, slices, simulated = [], [], [], 0, False
    for example in examples:
        settings = settings or example.exam.settings
        with about(example.subject):
            arteries = Pipeline(example.exam).prepare(example.edits, contrasts, settings.steps)
            known = _known_tissue(example, arteries)
        for prepared, labels in zip(arteries, known, strict=True):
            answer = labels[prepared.wall.mask]
            rows.append(recipe.features(prepared.wall)[answer > 0])
            answers.append(answer[answer > 0])
            slices += int(labels.any(axis=(1, 2)).sum())
        if any(labels.any() for labels in known):
            subjects.append(example.subject)
            simulated |= example.exam.settings.simulated
    found, classes = np.unique(np.concatenate([[], *answers]).astype(int), return_inverse=True)
    if settings is None or len(found) < 2:
        raise PlaqueError("Training needs two tissues or more inside the wall. Label more of it.")
    features = np.concatenate(rows)
    for name, column in zip(contrasts, features.T, strict=False):
        if np.isnan(column).all():
            raise PlaqueError(f"{name} covers no labelled voxel. Leave it out of `contrasts`.")
    data = TrainingData(
        subjects=len(set(subjects)),
        cases=len(subjects),
        slices=slices,
        voxels=dict(zip(found.tolist(), np.bincount(classes).tolist(), strict=True)),
        simulated=simulated,
        sha256=hashlib.sha256(features.tobytes() + classes.tobytes()).hexdigest(),
    )
    card = ModelCard(
        method=method,
        protocol=settings.protocol,
        contrasts=contrasts,
        tissues=settings.tissues,
        preprocess=settings.steps,
        trained_on=data,
    )
    return Model(card, recipe.fit(features, classes, progress.part(0, 1, "Training")))


def _known_tissue(example: Example, arteries: Sequence[PreparedArtery]) -> list[LabelArray]:
    exam, edits = example.exam, example.edits
    known = np.zeros(exam.grid.shape, dtype=np.uint8) if edits.reviewed is None else edits.reviewed
    if example.truth is not None:
        truth = exam.on_grid(example.truth, "The truth")
        known = np.where(truth > 0, truth, known)
    found = []
    for artery in (prepared.artery for prepared in arteries):
        labels = known[artery.window] * artery.wall
        labels[(labels == ARTIFACT) | (edits.certain(artery) == ARTIFACT)] = 0
        labels[artery.on_slices(edits.excluded_slices(artery))] = 0
        if strange := set(np.unique(labels).tolist()) - {0, *exam.settings.tissues}:
            raise PlaqueError(f"Label {min(strange)} is no tissue. Add it to [tissues].")
        found.append(labels)
    return found


def _is_labelled(case: Case, reviewed_only: bool) -> bool:
    store = case.edit_store()
    has_truth = not reviewed_only and case.label_file("truth")
    return bool(has_truth or find_volume(store.folder, "reviewed")) and (
        store.read_notes().excluded is None
    )


def _check_alike(first: Case, case: Case) -> None:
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
