"""Train on some subjects and count what comes of the others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_plaque.classify.classifier import WallClassifier
from napari_plaque.classify.model import Model
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import about
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.windows import window_start
from napari_plaque.evaluate import baselines, scores
from napari_plaque.evaluate.counts import ConfusionCounts, join_counts
from napari_plaque.evaluate.folds import Fold
from napari_plaque.evaluate.places import find_places
from napari_plaque.evaluate.subsets import with_only
from napari_plaque.study.examples import KnownArtery, KnownCase
from napari_plaque.study.training import TrainingOptions, fit_model, training_samples

Key = str | tuple[str, ...]


class Scorer:
    """Holds one artery's truth, eroded by some diameter, and counts labels against it."""

    def __init__(self, case: KnownCase, known: KnownArtery, erosion_mm: float = 0.0) -> None:
        tissues, artery = case.settings.tissues, known.artery
        self._names, self._subject = list(tissues.values()), case.subject
        true = scores.classes_of(known.answers(erosion_mm, tissues), tissues)
        self._known = true >= 0
        self._true = true[self._known]
        voxels = np.argwhere(known.wall.mask)[self._known] + window_start(artery.window)
        owner = case.subject, case.name, artery.name
        self._places, self._slices = find_places(voxels, artery.grid, owner, known.sections)

    def count(self, found: Array, probabilities: Floats | None = None) -> ConfusionCounts:
        """`found` is each wall voxel's place in the list of tissues."""
        shape = len(self._places), len(self._names)
        counts = scores.count_confusions(self._slices, self._true, found[self._known], shape)
        if probabilities is None:
            return ConfusionCounts(self._names, self._places, counts)
        ranks = [
            scores.rank_counts(column[self._known], self._true == index)
            for index, column in enumerate(probabilities.T)
        ]
        return ConfusionCounts(self._names, self._places, counts, {self._subject: np.array(ranks)})

    def truth(self) -> ConfusionCounts:
        """The truth against itself."""
        shape = len(self._places), len(self._names)
        counts = scores.count_confusions(self._slices, self._true, self._true, shape)
        return ConfusionCounts(self._names, self._places, counts)

    def guess(self, shares: Floats) -> ConfusionCounts:
        """The expected result of drawing every label at random with these shares."""
        true = self.truth().confusions.sum(axis=2)
        # Every voxel has the same rank, so the ROC curve is the diagonal.
        ranks = np.column_stack([true.sum() - true.sum(axis=0), true.sum(axis=0)])[:, :, None]
        return ConfusionCounts(
            self._names, self._places, true[:, :, None] * shares, {self._subject: ranks}
        )


@dataclass(eq=False)
class CrossValidation:
    """Counts by erosion of the scored truth, then by method or by subset of contrasts."""

    cases: Sequence[KnownCase]
    folds: Sequence[Fold]
    contrasts: Sequence[str]
    options: TrainingOptions
    erosions_mm: Sequence[float]
    _parts: dict[tuple[float, Key], list[ConfusionCounts]] = field(
        default_factory=lambda: defaultdict(list)
    )
    _scorers: dict[tuple[int, float], Scorer] = field(default_factory=dict)

    def count(self, key: Key, erosion_mm: float = 0.0) -> ConfusionCounts:
        return join_counts(self._parts[erosion_mm, key])

    def run(
        self, method: str, subsets: Sequence[tuple[str, ...]] = (), progress: Progress = SILENT
    ) -> None:
        taught = sorted({index for fold in self.folds for index in fold.training})
        samples = {
            index: training_samples(self.cases[index], method, self.options, part)
            for index, part in progress.part(0, 0.2).each(taught)
        }
        for fold, part in progress.part(0.2, 1).each(self.folds):
            chosen = [sample for index in fold.training for sample in samples[index]]
            with about(self._title(fold)):
                model = fit_model(chosen, self.contrasts, method, self.options, part.part(0, 0.5))
            for (case, known), step in part.part(0.5, 1).each(self._tested(fold)):
                wall = known.wall.copy()
                found = predict(model, wall, step.part(0, 1 / (1 + len(subsets))))
                for erosion in self.erosions_mm:
                    counted = self._scorer(case, known, erosion).count(*found)
                    self._parts[erosion, method].append(counted)
                for subset, last in step.part(1 / (1 + len(subsets)), 1).each(subsets):
                    labels, _ = predict(model, with_only(wall, self.contrasts, subset), last)
                    self._parts[0.0, subset].append(self._scorer(case, known, 0.0).count(labels))

    def run_baselines(self, constant: str, major: int | None, progress: Progress = SILENT) -> None:
        """The `constant` baseline says `major` everywhere, or else what training saw most of."""
        tissues = self.cases[0].settings.tissues
        sums = [
            [
                baselines.sum_geometry(
                    known.wall,
                    scores.classes_of(self.options.answers(known, tissues), tissues),
                    len(tissues),
                )
                for known in case.arteries
            ]
            for case, _ in progress.part(0, 0.3).each(self.cases)
        ]
        for fold, part in progress.part(0.3, 1).each(self.folds):
            fit = baselines.Baselines.fit([each for index in fold.training for each in sums[index]])
            always = np.eye(len(tissues))[fit.priors.argmax() if major is None else major]
            for (case, known), _ in part.each(self._tested(fold)):
                shape = fit.geometry(known.wall)
                for erosion in self.erosions_mm:
                    scorer = self._scorer(case, known, erosion)
                    self._parts[erosion, baselines.CHANCE].append(scorer.guess(fit.priors))
                    self._parts[erosion, constant].append(scorer.guess(always))
                    counted = scorer.count(shape.argmax(axis=1), shape)
                    self._parts[erosion, baselines.GEOMETRY].append(counted)

    def _tested(self, fold: Fold) -> list[tuple[KnownCase, KnownArtery]]:
        cases = [self.cases[index] for index in fold.test]
        return [(case, known) for case in cases for known in case.arteries if known.truth.any()]

    def _scorer(self, case: KnownCase, known: KnownArtery, erosion_mm: float) -> Scorer:
        if (key := (id(known), erosion_mm)) not in self._scorers:
            self._scorers[key] = Scorer(case, known, erosion_mm)
        return self._scorers[key]

    def _title(self, fold: Fold) -> str:
        alone = len(self.folds) == 1
        return "The training study" if alone else f"Without {self.cases[fold.test[0]].subject}"


def predict(model: Model, wall: Wall, progress: Progress = SILENT) -> tuple[Array, Floats]:
    """What `segment` gives an uncorrected wall, by place in the list of tissues."""
    columns = np.searchsorted(sorted(model.card.tissues), model.labels)
    classifier = WallClassifier(wall, model, progress.part(0, 0.6))
    found, memberships = classifier.classify(None, progress.part(0.6, 1))
    probabilities = np.zeros((len(found), len(model.card.tissues)), dtype=np.float32)
    probabilities[:, columns] = found
    return columns[memberships.argmax(axis=1)], probabilities
