"""What a classifier must beat: guessing, the commonest tissue, and the wall's shape alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_plaque.classify import engelen
from napari_plaque.classify.contours import softmax
from napari_plaque.classify.discriminant import ClassSums, add_sums, sum_classes
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Array, Floats

CHANCE, GEOMETRY = "chance", "geometry only"


class Baselines(NamedTuple):
    """Fitted on the training subjects, like any method."""

    sums: ClassSums

    @classmethod
    def fit(cls, parts: Sequence[ClassSums]) -> "Baselines":
        return cls(add_sums(parts))

    @property
    def priors(self) -> Floats:
        return np.asarray(self.sums.samples / self.sums.samples.sum())

    def geometry(self, wall: Wall) -> Floats:
        """van Engelen's linear discriminant on the two distances: a column for every tissue."""
        fit = engelen.fit_sums(self.sums, np.arange(2), linear=True)
        found = softmax(engelen.score(fit, _distances(wall)), axis=1)
        probabilities = np.zeros((len(found), len(self.priors)), dtype=np.float32)
        probabilities[:, self.priors > 0] = found
        return probabilities


def sum_geometry(wall: Wall, classes: Array, count: int) -> ClassSums:
    return sum_classes(_distances(wall), classes, count)


def _distances(wall: Wall) -> Floats:
    return np.stack([wall.morphology.to_lumen, wall.morphology.to_outside]).T
