"""Corrections that turn scores into honest probabilities and unbiased areas."""

from collections.abc import Callable

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.core.arrays import Array, Floats

FACTORS = np.geomspace(0.3, 1.5, 22)
_ROUNDS = 25
_LARGEST_OFFSET = 3.0
# Scores multiplied by this choose nearly as the largest one does, and still vary smoothly.
_DECISIVE = 8.0


def best_factor(scores: Floats, classes: Array, weights: Floats) -> float:
    """The multiple of held-out `scores` whose probabilities have the least Brier score."""
    truth = np.eye(scores.shape[1], dtype=np.float32)[classes].T
    by_class = np.ascontiguousarray(scores.T)
    losses = [
        np.square(softmax(by_class * float(factor), axis=0) - truth).sum(axis=0) @ weights
        for factor in FACTORS
    ]
    return float(FACTORS[np.argmin(losses)])


def share_offsets(scores: Floats, classes: Array, weights: Floats) -> Floats:
    """Added to the scores, these make each class's mean probability equal its true share."""
    return _matching(scores, classes, weights, lambda moved: softmax(moved, axis=0))


def area_offsets(scores: Floats, classes: Array, weights: Floats) -> Floats:
    """Added to the scores, these make each class win as many voxels as it truly has."""
    return _matching(scores, classes, weights, lambda moved: softmax(moved * _DECISIVE, axis=0))


def _matching(
    scores: Floats, classes: Array, weights: Floats, assign: Callable[[Floats], Floats]
) -> Floats:
    by_class = np.ascontiguousarray(scores.T)
    wanted = np.bincount(classes, weights, len(by_class))
    offsets = np.zeros(len(by_class), dtype=np.float32)
    for _ in range(_ROUNDS):
        found = assign(by_class + offsets[:, None]) @ weights
        offsets += 0.6 * np.log(wanted / found).clip(-0.5, 0.5)
    return np.asarray((offsets - offsets[wanted.argmax()]).clip(-_LARGEST_OFFSET, _LARGEST_OFFSET))
