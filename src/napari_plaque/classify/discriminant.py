"""Gaussian classes: linear and quadratic discriminants that tolerate missing features."""

from typing import NamedTuple

import numpy as np

from napari_plaque.classify.parzen import missing_patterns
from napari_plaque.core.arrays import Array, Floats

_RIDGE = 1e-6


class Gaussians(NamedTuple):
    means: Floats
    covariances: Floats


def fit_gaussians(features: Floats, classes: Array) -> Gaussians:
    """One Gaussian per class. A class with too few samples borrows the pooled covariance."""
    overall = _moments(features, np.zeros(features.shape[1]))
    fits = [_moments(features[classes == index], overall[0]) for index in range(classes.max() + 1)]
    means, covariances = (np.array(part) for part in zip(*fits, strict=True))
    counts = np.bincount(classes)
    pooled = np.average(covariances, axis=0, weights=counts)
    covariances[counts <= 2 * features.shape[1]] = pooled
    for covariance in covariances:
        flat = np.flatnonzero(covariance.diagonal() == 0)
        covariance[flat, flat] = pooled[flat, flat]
    scale = overall[1].diagonal()
    return Gaussians(means, covariances + np.diag(_RIDGE * np.where(scale > 0, scale, 1)))


def log_likelihoods(gaussians: Gaussians, features: Floats) -> Floats:
    """Each sample's log density in each class, from the features that it has."""
    logs = np.zeros((len(features), len(gaussians.means)), dtype=np.float32)
    for rows, known in missing_patterns(features):
        present = features[np.ix_(rows, known)]
        for index, (mean, covariance) in enumerate(zip(*gaussians, strict=True)):
            root = np.linalg.cholesky(covariance[np.ix_(known, known)])
            white = (present - mean[known]) @ np.linalg.inv(root).T
            logs[rows, index] = -0.5 * np.square(white).sum(axis=1) - np.log(root.diagonal()).sum()
    return logs


def _moments(features: Floats, fallback_mean: Floats) -> tuple[Floats, Floats]:
    known = np.isfinite(features)
    counts = known.sum(axis=0)
    totals = np.where(known, features, 0).sum(axis=0, dtype=float)
    mean = np.where(counts > 0, totals / np.maximum(counts, 1), fallback_mean)
    # Scaling each column by its own count keeps the matrix positive definite despite gaps.
    scaled = np.where(known, features - mean, 0) / np.sqrt(np.maximum(counts - 1, 1))
    return mean, scaled.T @ scaled
