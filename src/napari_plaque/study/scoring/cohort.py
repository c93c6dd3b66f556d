"""The cases of an evaluation, and how they are split."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import subject_key
from napari_plaque.evaluate.folds import Fold, join_subjects, leave_subjects_out
from napari_plaque.io.volumes import read_labels
from napari_plaque.store.case import TISSUE_FILE, Case
from napari_plaque.study.case import Cases
from napari_plaque.study.examples import (
    Example,
    KnownCase,
    check_alike,
    contrasts_of,
    labelled_cases,
    load_examples,
    prepare_example,
    usual_voxels,
)


class Cohort(NamedTuple):
    """`dependent` are the scored subjects whose truth began as a prediction."""

    cases: list[KnownCase]
    folds: list[Fold]
    contrasts: list[str]
    dependent: set[str]
    notes: list[str]


def load_cohort(study: Cases, test: Cases | None = None, progress: Progress = SILENT) -> Cohort:
    training = labelled_cases(study)
    held = [] if test is None else labelled_cases(test)
    if held:
        check_alike(training[0], held[0])
    else:
        leave_subjects_out([subject_key(case.subject) for case in training])
    folders, contrasts, steps = training + held, contrasts_of(training), training[0].settings.steps
    voxels = usual_voxels(training)
    cases, prints, copied, notes = [], [], [], []
    for folder, part in progress.each(folders):
        (example,) = load_examples([folder], part.part(0, 0.4), also=contrasts)
        lacking = [name for name in contrasts if not example.exam.find(name)]
        if lacking == contrasts:
            raise PlaqueError(f"{folder.folder} has none of {', '.join(contrasts)}. Leave it out.")
        if lacking:
            notes.append(f"{folder.name} lacks {', '.join(lacking)}; the others were used.")
        cases.append(prepare_example(example, contrasts, steps, part.part(0.4, 1), voxels))
        if not any(known.truth.any() for known in cases[-1].arteries):
            notes.append(f"{folder.name} has no known tissue inside its wall, so it adds nothing.")
        prints.append(_fingerprint(example))
        copied.append(_truth_is_a_result(folder, example))
    cut, subjects = len(training), [case.subject for case in cases]
    joined = join_subjects(subjects[:cut], prints[:cut])
    joined += join_subjects(subjects[cut:], prints[cut:])
    for index, subject in enumerate(joined):
        if subject != subjects[index]:
            is_namesake = subject_key(subject) == subject_key(subjects[index])
            shared = "its subject's name" if is_namesake else "a scan"
            notes.append(f"{cases[index].name} shares {shared} with {subject}: one subject.")
            cases[index] = cases[index]._replace(subject=subject)
    if held:
        notes += _check_apart(training, held, prints)
        folds = [Fold(list(range(cut)), list(range(cut, len(cases))))]
    else:
        folds = leave_subjects_out(joined)
    scored = [index for fold in folds for index in fold.test]
    if not any(known.truth.any() for index in scored for known in cases[index].arteries):
        raise PlaqueError(f"No truth in {test or study} lies inside a wall. Check the masks.")
    dependent = {
        cases[index].subject
        for index in scored
        if copied[index] or any(known.reviewed for known in cases[index].arteries)
    }
    if dependent:
        names = sorted(case.name or case.subject for case in cases if case.subject in dependent)
        notes.append(
            f"Not independent: the truth of {', '.join(names)} came from a reviewed "
            "prediction, which flatters the scores."
        )
    return Cohort(cases, folds, contrasts, dependent, notes)


def _fingerprint(example: Example) -> bytes:
    values = np.ascontiguousarray(example.exam.upright_reference.data, dtype=np.float32)
    return hashlib.sha256(values.data).digest()


def _truth_is_a_result(case: Case, example: Example) -> bool:
    """Whether results/tissue.nii.gz has been copied to serve as the truth."""
    if example.truth is None or not (path := case.results / TISSUE_FILE).is_file():
        return False
    with about(case.name):
        return np.array_equal(read_labels(path).volume.data, example.truth.data)


def _check_apart(training: Sequence[Case], held: Sequence[Case], prints: list[bytes]) -> list[str]:
    """A folder's name proves nothing, since many studies count from s01."""
    namesakes = set()
    for case, fingerprint in zip(held, prints[len(training) :], strict=True):
        for other, known in zip(training, prints, strict=False):
            is_named = subject_key(case.subject) == subject_key(other.subject)
            if fingerprint == known or (is_named and case.settings.subject):
                raise PlaqueError(
                    f"{case.folder} and {other.folder} are one subject, which may not both train "
                    "and test. Remove one, or give different people different `subject` names."
                )
            if is_named and not case.settings.simulated:
                namesakes.add(case.subject)
    listed = ", ".join(sorted(namesakes))
    return [f"Both studies have {listed}; they were taken as different people."] if listed else []
