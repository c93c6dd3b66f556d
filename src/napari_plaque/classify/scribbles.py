"""What strokes have taught, as a rule that classifies any voxel of the case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.classify.discriminant import Gaussians, log_likelihoods
from napari_plaque.classify.mixture import LEAST
from napari_plaque.classify.surroundings import FINE, by_kind
from napari_plaque.core.arrays import Array, Floats

# A stroke's sway: its log odds, and its reach in the wall's units of length and of intensity.
SWAY, REACH_UNITS, REACH_DEVIATIONS = 4.0, 6.0, 0.5
# A tissue's odds fall with this power of the squared distance from its strokes, beyond a radius.
FADING, RADIUS_UNITS = 0.8, 8.0


class Voxels(NamedTuple):
    """Wall voxels: their surroundings, their places, and the model's probabilities.

    Without a model, `prior` has no columns.
    """

    features: Floats
    places: Floats
    prior: Floats

    def chosen(self, rows: Array | slice) -> "Voxels":
        return Voxels(*(part[rows] for part in self))


def join(parts: Sequence[Voxels]) -> Voxels:
    return Voxels(*(np.concatenate(same) for same in zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class ScribbleModel:
    """What the strokes taught. It treats each voxel on its own, whatever others come with it."""

    labels: list[int]
    from_model: Array
    columns: Array
    gaussians: Gaussians
    log_shares: Floats
    say: float
    missed: Floats
    doubts: Floats
    likeness_scale: Floats
    landmarks: Floats
    placed: Floats
    swaying: Floats | None = None
    surprises: Floats | None = None

    def probabilities(self, voxels: Voxels) -> Floats:
        """One row per voxel, one column per entry of `labels`."""
        scores = self.scores(voxels)
        if self.swaying is not None and self.surprises is not None:
            nearness = _nearness(self.swaying, self.likeness(voxels))
            scores += SWAY * (self.surprises @ nearness) / (1 + nearness.sum(axis=0))
        return softmax(scores, axis=0).T

    def scores(self, voxels: Voxels) -> Floats:
        """Tissue first, which makes sums over the tissues fast."""
        own = log_likelihoods(self.gaussians, voxels.features, self.columns).T + self.log_shares
        own += self._closeness(voxels.places)
        if not self.from_model.size:
            return np.asarray(own)
        shares = softmax(own, axis=0)
        # A tissue that the model missed under the brush may appear where the model has none,
        # and the model yields to one that it never saw.
        opinion = self.missed * shares + np.float32(LEAST)
        opinion[self.from_model] += voxels.prior.T * shares[self.from_model].sum(axis=0)
        blend = (1 - self.say) * np.log(opinion) + self.say * np.log(shares + np.float32(LEAST))
        return np.asarray(blend - self.doubts)

    def _closeness(self, places: Floats) -> Floats:
        """Log odds for the tissues that were painted nearest. They even out far from all paint."""
        marks = self.landmarks.reshape(-1, places.shape[1])
        squares = _squared_distances(marks, places).reshape(*self.landmarks.shape[:2], -1)
        found = -FADING * np.log(np.maximum(squares.min(axis=1), 0) + RADIUS_UNITS**2)
        found -= self.placed.T @ found / self.placed.sum()
        return np.asarray(self.placed * found)

    def likeness(self, voxels: Voxels) -> Floats:
        return np.hstack([self.looks(voxels), voxels.places / REACH_UNITS])

    def looks(self, voxels: Voxels) -> Floats:
        return np.nan_to_num(by_kind(voxels.features)[:, FINE] * self.likeness_scale)


def _squared_distances(few: Floats, many: Floats) -> Floats:
    """Between each pair of rows, as one matrix product."""
    center = few.mean(axis=0)
    few, across = few - center, np.ones((many.shape[1] + 2, len(many)), dtype=np.float32)
    np.subtract(many.T, center[:, None], out=across[2:])
    np.einsum("ij,ij->j", across[2:], across[2:], out=across[1])
    own = np.square(few).sum(axis=1)
    return np.asarray(np.column_stack([own, np.ones_like(own), -2 * few]) @ across)


def _nearness(few: Floats, many: Floats) -> Floats:
    """A Gaussian of the distance between each pair of rows."""
    found = _squared_distances(few, many)
    found *= -0.5
    # The floor avoids denormal numbers, which are slow.
    return np.asarray(np.exp(np.maximum(found, -30, out=found), out=found))
