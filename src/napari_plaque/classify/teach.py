"""Learn from what the reader has painted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.classify.discriminant import fit_gaussians, log_likelihoods
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Floats, LabelArray


class Belief(NamedTuple):
    """For each wall, one row per wall voxel and one column per entry of `labels`."""

    labels: list[int]
    probabilities: list[Floats]


def teach(walls: Sequence[Wall], taught: Sequence[LabelArray], prior: Belief | None) -> Belief:
    """`taught` has a label for each wall voxel, 0 where the reader has said nothing."""
    if prior is not None:
        return prior
    said = np.concatenate(taught)
    labels, classes = np.unique(said[said > 0], return_inverse=True)
    features = np.concatenate([wall.intensities for wall in walls])
    gaussians = fit_gaussians(features[said > 0], classes)
    scores = [log_likelihoods(gaussians, wall.intensities) for wall in walls]
    return Belief(labels.tolist(), [softmax(score, axis=1) for score in scores])
