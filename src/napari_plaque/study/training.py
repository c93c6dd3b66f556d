"""Learn a model from labelled cases."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_plaque.classify import engelen
from napari_plaque.classify.discriminant import ClassSums, add_sums, sum_classes
from napari_plaque.classify.engelen_features import GROUPS, group_columns
from napari_plaque.classify.method import Parameters
from napari_plaque.classify.methods import DEFAULT_METHOD, METHODS, method_name
from napari_plaque.classify.model import Model, ModelCard, TrainingData
from napari_plaque.core.arrays import Array, Floats, LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Settings, subject_key
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.tissues import ARTIFACT, Tissues
from napari_plaque.evaluate.scores import classes_of
from napari_plaque.study.case import Cases
from napari_plaque.study.examples import (
    Example,
    KnownArtery,
    KnownCase,
    contrasts_of,
    labelled_cases,
    load_examples,
    prepare_example,
    usual_voxels,
)

MAX_EROSION_MM = 5.0
DISCRIMINANTS = ("lda", "qda")


@dataclass(frozen=True)
class TrainingOptions:
    """van Engelen trains with `erosion_mm=0.5` and `sample=0.01`.

    Args:
        features: Groups of the features of lda and qda; all of them by default.
        erosion_mm: The diameter of the ball that erodes the truth.
        sample: The share of the voxels to use.
    """

    features: Sequence[str] | None = None
    erosion_mm: float = 0.0
    sample: float = 1.0

    def __post_init__(self) -> None:
        if self.features is not None:
            group_columns((), self.features)
        if not 0 <= self.erosion_mm <= MAX_EROSION_MM:
            raise PlaqueError(f"The erosion must lie between 0 and {MAX_EROSION_MM:g} mm.")
        if not 0 < self.sample <= 1:
            raise PlaqueError("The sample is a share above 0 and up to 1, such as 0.01 for 1%.")

    @property
    def groups(self) -> tuple[str, ...]:
        """The chosen features, in their usual spelling and order."""
        chosen = {name.strip().lower() for name in self.features or GROUPS}
        return tuple(group for group in GROUPS if group in chosen)

    def check(self, methods: Iterable[str]) -> None:
        if self.features is not None and not set(methods) & set(DISCRIMINANTS):
            raise PlaqueError("Only lda and qda take groups of features. Choose one of them.")

    def answers(self, known: KnownArtery, tissues: Tissues) -> LabelArray:
        """What to learn from each wall voxel, 0 for nothing. The draw is the same every time."""
        answers = known.answers(self.erosion_mm, tissues)
        if self.sample < 1:
            answers[np.random.default_rng(len(answers)).random(len(answers)) >= self.sample] = 0
        return answers


EVERY_VOXEL = TrainingOptions()


class TrainingSample(NamedTuple):
    """What one artery teaches one method. A discriminant needs only sums, by listed tissue."""

    subject: str
    case: str
    settings: Settings
    evidence: Floats | ClassSums
    answers: LabelArray
    covered: Array
    slices: int
    digest: bytes
    spacing: Floats
    resolution_mm: float


def train(
    study: Cases,
    method: str = DEFAULT_METHOD,
    *,
    reviewed_only: bool = False,
    options: TrainingOptions = EVERY_VOXEL,
    progress: Progress = SILENT,
) -> Model:
    """Learn from a study's truth and reviewed slices. Whatever is excluded stays out.

    Args:
        study: A study, a case, or a list of cases.
        method: Such as "context", "mepps" or "lda".
        reviewed_only: Leave the truth files out.
        options: Erosion, sampling and features; every voxel by default.
        progress: Hears how far the work is, and can cancel it.
    """
    cases = labelled_cases(study, reviewed_only)
    fitting, loading = progress.part(0.8, 1), progress.part(0, 0.8)
    examples = load_examples(cases, loading, reviewed_only=reviewed_only)
    return train_on(examples, contrasts_of(cases), method, fitting, options, usual_voxels(cases))


def describe_training(model: Model) -> str:
    """What it learned from, and how much of each tissue."""
    card = model.card
    lines = [f"{model.summary}, from {', '.join(card.contrasts)}."]
    for label, name in card.tissues.items():
        voxels = card.trained_on.voxels.get(label)
        lines.append(f"  {name}: {f'{voxels:,} voxels' if voxels else 'none, so never predicted'}")
    return "\n".join(lines)


def train_on(
    examples: Iterable[Example],
    contrasts: Sequence[str],
    method: str = DEFAULT_METHOD,
    progress: Progress = SILENT,
    options: TrainingOptions = EVERY_VOXEL,
    voxels: Floats | None = None,
) -> Model:
    """Learn from exams in memory, one at a time.

    The first one's settings become the model's, and so does its voxel size unless one is given.
    """
    options.check([method := method_name(method)])
    samples: list[TrainingSample] = []
    steps, waiting = None, Progress(is_cancelled=progress.is_cancelled)
    for number, example in enumerate(examples):
        steps = steps or example.exam.settings.steps
        voxels = example.exam.grid.spacing if voxels is None else voxels
        case = prepare_example(example, contrasts, steps, waiting, voxels)
        samples += training_samples(case._replace(name=str(number)), method, options, waiting)
    return fit_model(samples, contrasts, method, options, progress.part(0, 1, "Training"))


def training_samples(
    case: KnownCase, method: str, options: TrainingOptions, progress: Progress = SILENT
) -> list[TrainingSample]:
    samples, tissues, recipe = [], case.settings.tissues, METHODS[method]
    for known, part in progress.each(case.arteries):
        wall = known.wall.copy()
        answers = recipe.thinned(wall.to_working(options.answers(known, tissues)))
        wall = wall.working
        if not (used := answers > 0).any():
            continue
        evidence: Floats | ClassSums
        if method in DISCRIMINANTS:
            classes = classes_of(answers, tissues)
            evidence = add_sums(
                sum_classes(features, classes[rows], len(tissues))
                for rows, features in recipe.pieces(wall, part)
            )
        else:
            evidence = recipe.features_at(wall, used, part)
        intensities = wall.intensities[used]
        samples.append(
            TrainingSample(
                *case[:3],
                evidence,
                answers[used],
                covered=np.asarray(np.isfinite(intensities).any(axis=0)),
                slices=len(np.unique(np.nonzero(wall.mask)[0][used])),
                digest=hashlib.sha256(intensities.tobytes() + answers.tobytes()).digest(),
                spacing=wall.spacing,
                resolution_mm=known.resolution_mm,
            )
        )
    return samples


@one_blas_thread()
def fit_model(
    samples: Sequence[TrainingSample],
    contrasts: Sequence[str],
    method: str,
    options: TrainingOptions,
    progress: Progress = SILENT,
) -> Model:
    counts = np.zeros(ARTIFACT, dtype=int)
    for sample in samples:
        counts += np.bincount(sample.answers, minlength=ARTIFACT)
    if len(found := np.flatnonzero(counts)) < 2:
        remedy = "Label more of it" if options == EVERY_VOXEL else "Erode less, or sample more"
        raise PlaqueError(f"Training needs two tissues or more inside the wall. {remedy}.")
    for name, covered in zip(contrasts, np.any([each.covered for each in samples], 0), strict=True):
        if not covered:
            raise PlaqueError(f"{name} covers no labelled voxel. Leave it out of `contrasts`.")
    simulated = {subject_key(each.subject) for each in samples if each.settings.simulated}
    is_mixed = simulated and not all(each.settings.simulated for each in samples)
    data = TrainingData(
        subjects=len({subject_key(sample.subject) for sample in samples}),
        simulated_subjects=len(simulated) if is_mixed else None,
        cases=len({sample.case for sample in samples}),
        slices=sum(sample.slices for sample in samples),
        voxels=dict(zip(found.tolist(), counts[found].tolist(), strict=True)),
        simulated=bool(simulated),
        sha256=hashlib.sha256(b"".join(sample.digest for sample in samples)).hexdigest(),
        erosion_mm=options.erosion_mm,
        sample=options.sample,
        features=options.groups if method in DISCRIMINANTS else None,
        spacing_mm=np.median([sample.spacing for sample in samples], axis=0).round(6).tolist(),
        resolution_mm=round(max(sample.resolution_mm for sample in samples), 3) or None,
    )
    settings = samples[0].settings
    card = ModelCard(
        method=method,
        protocol=settings.protocol,
        contrasts=contrasts,
        tissues=settings.tissues,
        preprocess=settings.steps,
        trained_on=data,
    )
    return Model(card, _fit(samples, card, options, progress))


def _fit(
    samples: Sequence[TrainingSample], card: ModelCard, options: TrainingOptions, progress: Progress
) -> Parameters:
    evidence = [sample.evidence for sample in samples]
    if sums := [each for each in evidence if isinstance(each, ClassSums)]:
        columns = group_columns(card.contrasts, options.groups)
        return engelen.fit_sums(add_sums(sums), columns, linear=card.method == "lda")
    answers = np.concatenate([sample.answers for sample in samples])
    classes = classes_of(answers, card.trained_on.voxels)
    return METHODS[card.method].fit(np.concatenate(evidence), classes, progress)
