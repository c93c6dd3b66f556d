"""Fit a model's opinion to the case at hand, with no help from the reader.

A tissue varies less within one subject than between subjects. So the voxels that the model gives
a tissue show how it looks in this case, and that decides the doubtful ones.
"""

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.classify.discriminant import log_likelihoods
from napari_plaque.classify.methods import METHODS
from napari_plaque.classify.mixture import LEAST, Mixture
from napari_plaque.classify.model import Model
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Floats
from napari_plaque.core.progress import Progress

# The case's say against the model.
SAY = 0.4
SAMPLE_VOXELS = 8000


def adapted_probabilities(model: Model, wall: Wall, progress: Progress) -> Floats:
    """Like `Model.probabilities`, for a method that classifies by the wall's surroundings."""

    def opinion(features: Floats) -> Floats:
        scores = METHODS[model.card.method].score(model.parameters, features)
        return softmax(np.ascontiguousarray(scores.T), axis=0)

    around = wall.surroundings
    sample = around.sample(SAMPLE_VOXELS, progress.part(0, 0.1))
    mixture, shares = Mixture(sample), opinion(sample)
    gaussians = mixture.gaussians(shares)
    log_shares = np.log(shares.sum(axis=1, keepdims=True) + LEAST)
    found = np.empty((len(shares), around.slabs[-1].rows.stop), dtype=np.float32)
    for slab, _ in progress.part(0.1, 1).each(around.slabs):
        features = around.features(slab)
        own = softmax(log_likelihoods(gaussians, features, mixture.columns).T + log_shares, axis=0)
        blend = SAY * np.log(own + LEAST) + (1 - SAY) * np.log(opinion(features) + LEAST)
        found[:, slab.rows] = softmax(blend, axis=0)
    return found.T
