"""The model that a study grows from its own labels, and whether it may replace the one in use."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.methods import DEFAULT_METHOD
from napari_plaque.classify.model import Model, spell_subjects
from napari_plaque.classify.model_grid import trained_spacing
from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import subject_key
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.evaluate.folds import leave_subjects_out
from napari_plaque.evaluate.scores import accuracy, rates
from napari_plaque.pipeline.models import check_fit
from napari_plaque.store.folders import find_file, is_case
from napari_plaque.store.models import load_model, model_path
from napari_plaque.store.settings_file import update_settings
from napari_plaque.study.examples import (
    KnownCase,
    contrasts_of,
    labelled_cases,
    load_examples,
    prepare_example,
    usual_voxels,
)
from napari_plaque.study.scoring.cross_validation import Scorer, predict
from napari_plaque.study.training import EVERY_VOXEL, fit_model, training_samples

FOLDS = 3


class Retrained(NamedTuple):
    """The model is saved either way. `message` tells the reader why it is in use or not."""

    model: Model
    is_adopted: bool
    message: str


@one_blas_thread()
def train_study_model(
    folder: Path, reviewed_only: bool, in_use: Model | None, progress: Progress = SILENT
) -> Retrained:
    """Train, and make the model the study's if it beats those in use on labels it has not seen.

    Earlier models stay, as results may rest on them.
    """
    every = labelled_cases(folder, reviewed_only)
    cases = [case for case in every if not case.settings.simulated] or every
    contrasts, voxels, steps = contrasts_of(cases), usual_voxels(cases), cases[0].settings.steps
    rivals = {in_use.sha256: in_use} if in_use else {}
    if (named := cases[0].settings.model) and model_path(named).is_file():
        rivals.setdefault((own := load_model(named)).sha256, own)
    known: list[KnownCase] = []
    confusions: dict[Model, list[Array]] = {rival: [] for rival in rivals.values()}
    waiting = Progress(is_cancelled=progress.is_cancelled)
    for example in load_examples(cases, progress.part(0, 0.3), reviewed_only=reviewed_only):
        known.append(prepare_example(example, contrasts, steps, waiting, voxels))
        for rival, found in confusions.items():
            # A model that cannot segment these cases has no score to defend.
            with suppress(PlaqueError):
                check_fit(example.exam, rival)
                card, size = rival.card, trained_spacing(rival, example.exam.grid.spacing)
                theirs = prepare_example(example, card.contrasts, card.preprocess, waiting, size)
                found += _confusions(rival, [theirs])
    model = _fit(known, contrasts, progress.part(0.3, 0.5, "Training"))
    scored = {
        rival: np.sum(found, axis=0)
        for rival, found in confusions.items()
        if found and not _grew_into(rival, model, folder)
    }
    is_adopted, verdict = True, "It is now in use."
    if scored:
        comparing = progress.part(0.5, 1, "Comparing")
        is_adopted, verdict = _compare(_held_out(known, contrasts, comparing), scored)
    progress.report(1)
    model.save(path := free_model_path(folder))
    if is_adopted and not is_case(folder):
        settings = find_file(folder, "study.toml") or folder / "study.toml"
        update_settings(settings, {"model": path.name})
    data = model.card.trained_on
    unseen = [name for label, name in model.card.tissues.items() if label not in data.voxels]
    sentences = [
        f"Saved {path.name} in {folder.name}. It has seen {data.slices} "
        f"slice{'s' * (data.slices != 1)} of {spell_subjects(data.model_dump())}"
        + (f", and no {' or '.join(unseen)}." if unseen else "."),
        verdict,
    ]
    if len(cases) < len(every):
        sentences.append("The study's simulated cases were left out.")
    if reviewed_only and in_use and in_use.card.trained_on.simulated and not data.simulated:
        sentences.append("Labels that you approved unchanged came from a model of simulated data.")
    return Retrained(load_model(path), is_adopted, " ".join(sentences))


def free_model_path(folder: Path) -> Path:
    paths = (folder / f"model-{number}.plaque" for number in count(1))
    return next(path for path in paths if not path.exists())


def _grew_into(old: Model, new: Model, folder: Path) -> bool:
    """The study's own earlier model learned from these labels, so none of them can test it."""
    before, now = old.card.trained_on, new.card.trained_on
    return bool(
        old.source
        and old.source.parent.resolve() == folder.resolve()
        and old.source.match("model-*.plaque")
        and before.subjects <= now.subjects
        and before.slices <= now.slices
    )


def _compare(new: Array | None, rivals: dict[Model, Array]) -> tuple[bool, str]:
    if new is None:
        return False, "That is too little to test it on, so the model in use stays."
    best = max(rivals, key=lambda rival: _mean_dice(rivals[rival]))
    old = rivals[best]
    scores = (
        f"On held-out labels its mean Dice is {_mean_dice(new):.2f} and {accuracy(new):.0%} of its "
        f"voxels are right, against {_mean_dice(old):.2f} and {accuracy(old):.0%} for the earlier "
        f"one ({best.summary})"
    )
    if _mean_dice(new) > _mean_dice(old) and accuracy(new) >= accuracy(old):
        return True, f"{scores}. It is now in use."
    return False, f"{scores}. That is no better, so the model in use stays."


def _mean_dice(confusion: Array) -> float:
    return float(np.nanmean(rates(confusion)["dice"]))


def _fit(cases: Sequence[KnownCase], contrasts: Sequence[str], progress: Progress) -> Model:
    samples = [
        each for case in cases for each in training_samples(case, DEFAULT_METHOD, EVERY_VOXEL)
    ]
    return fit_model(samples, contrasts, DEFAULT_METHOD, EVERY_VOXEL, progress)


def _confusions(model: Model, cases: Sequence[KnownCase]) -> list[Array]:
    return [
        Scorer(case, known).count(predict(model, known.wall.copy())[0]).confusions.sum(axis=0)
        for case in cases
        for known in case.arteries
        if known.truth.any()
    ]


def _held_out(
    cases: Sequence[KnownCase], contrasts: Sequence[str], progress: Progress
) -> Array | None:
    """Each label against a model of the others. None if there are too few to train on a part."""
    found: list[Array] = []
    for (training, test), part in progress.each(list(_splits(cases))):
        if len(set().union(*(np.unique(k.truth) for c in training for k in c.arteries)) - {0}) < 2:
            return None
        found += _confusions(_fit(training, contrasts, part), test)
    return np.sum(found, axis=0) if found else None


def _splits(cases: Sequence[KnownCase]) -> Iterator[tuple[list[KnownCase], list[KnownCase]]]:
    """By subject or, where there is only one, by runs of slices."""
    cases = [case for case in cases if any(known.truth.any() for known in case.arteries)]
    if len(set(subjects := [subject_key(case.subject) for case in cases])) > 1:
        for training, test in leave_subjects_out(subjects, FOLDS):
            yield [cases[index] for index in training], [cases[index] for index in test]
        return
    arteries = [known for case in cases for known in case.arteries]
    slices = np.unique(
        np.hstack([k.truth.nonzero()[0] + k.artery.window[0].start for k in arteries])
    )
    for run in np.array_split(slices, min(FOLDS, len(slices))):
        yield _on_slices(cases, np.setdiff1d(slices, run)), _on_slices(cases, run)


def _on_slices(cases: Sequence[KnownCase], slices: Array) -> list[KnownCase]:
    return [
        case._replace(
            arteries=[
                known._replace(truth=known.truth * known.artery.on_slices(slices)[:, None, None])
                for known in case.arteries
            ]
        )
        for case in cases
    ]
