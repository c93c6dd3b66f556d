"""Gaussian classes: linear and quadratic discriminants that tolerate missing features."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.parzen import missing_patterns
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.progress import SILENT, Progress

RIDGE = 1e-6
_CHUNK = 8192


class Gaussians(NamedTuple):
    """One covariance per class, or a single one that all classes share."""

    means: Floats
    covariances: Floats


class ClassSums(NamedTuple):
    """All that a fit needs, by class. The sums of two subjects add up to those of both.

    Entry (i, j) sums 1, feature i, and the product of the two, over the samples that have both.
    """

    samples: Floats
    counts: Floats
    totals: Floats
    products: Floats

    def of_columns(self, columns: Array) -> "ClassSums":
        return ClassSums(self.samples, *(part[:, columns][:, :, columns] for part in self[1:]))

    def of_classes(self, classes: Array) -> "ClassSums":
        return ClassSums(*(part[classes] for part in self))


def sum_classes(
    features: Floats, classes: Array, count: int, progress: Progress = SILENT
) -> ClassSums:
    """`classes` run from 0 to `count` − 1; a sample of any other class is left out."""
    width = features.shape[1]
    sums = ClassSums(np.zeros(count), *np.zeros((3, count, width, width)))
    for start, _ in progress.each(range(0, len(features), _CHUNK)):
        chunk, own = features[start : start + _CHUNK], classes[start : start + _CHUNK]
        for index in range(count):
            values = chunk[own == index].astype(float)
            totals = np.ones(len(values)) @ values
            sums.samples[index] += len(values)
            if np.isfinite(totals).all():
                sums.counts[index] += len(values)
                sums.totals[index] += totals[:, None]
            else:
                known = np.isfinite(values).astype(float)
                values[known == 0] = 0
                sums.counts[index] += known.T @ known
                sums.totals[index] += values.T @ known
            sums.products[index] += values.T @ values
    return sums


def add_sums(parts: Iterable[ClassSums]) -> ClassSums:
    return ClassSums(*(np.sum(same, axis=0) for same in zip(*parts, strict=True)))


def fit_gaussians(features: Floats, classes: Array) -> Gaussians:
    """One Gaussian per class. A class with too few samples borrows the pooled covariance."""
    return gaussians_from(sum_classes(features, classes, int(classes.max()) + 1))


def gaussians_from(sums: ClassSums, *, shared: bool = False, ridge: float = RIDGE) -> Gaussians:
    """`ridge` is added to each variance, as a share of that feature's overall variance."""
    whole = ClassSums(*(part.sum(axis=0, keepdims=True) for part in sums))
    overall_mean, overall_covariance = _moments(whole, np.zeros(1))
    means, covariances = _moments(sums, overall_mean)
    pooled = np.average(covariances, axis=0, weights=sums.samples)
    covariances[sums.samples <= 2 * means.shape[1]] = pooled
    # Rounding leaves a trace of variance in a feature that has none.
    trace = 1e-12 * np.square(overall_mean[0])
    for covariance in covariances:
        flat = np.flatnonzero(covariance.diagonal() <= trace)
        covariance[flat, flat] = pooled[flat, flat].clip(0)
    scale = overall_covariance[0].diagonal()
    floor = np.diag(np.where(scale > trace, ridge * scale + trace, 1))
    return Gaussians(means, (pooled[None] if shared else covariances) + floor)


def log_likelihoods(gaussians: Gaussians, features: Floats, columns: Array | None = None) -> Floats:
    """Each sample's log density in each class, up to a constant, from the features that it has.

    `columns` picks the features that the Gaussians describe.
    """
    logs = np.zeros((len(gaussians.means), len(features)), dtype=np.float32)
    scorers: dict[bytes, _Scorer] = {}
    for rows, known, values in _complete_blocks(features, columns):
        if (key := known.tobytes()) not in scorers:
            scorers[key] = _Scorer(gaussians, known)
        logs[:, rows] = scorers[key].score(values)
    return logs.T


def _complete_blocks(
    features: Floats, columns: Array | None
) -> Iterator[tuple[slice | Array, Array, Floats]]:
    """Rows that fit the cache and share their known features; values come feature first."""
    for start in range(0, len(features), _CHUNK):
        rows = slice(start, start + _CHUNK)
        values = features[rows].T if columns is None else features[rows].T[columns]
        if np.isfinite(values).all():
            yield rows, np.ones(len(values), dtype=bool), values
        else:
            for some, known in missing_patterns(values.T):
                yield start + some, known, values[np.ix_(known, some)]


class _Scorer:
    def __init__(self, gaussians: Gaussians, known: Array) -> None:
        means = gaussians.means[:, known]
        roots = np.linalg.cholesky(gaussians.covariances[:, known][:, :, known])
        whiten = np.linalg.inv(roots)
        self._center = means.mean(axis=0)[:, None].astype(np.float32)
        white_means = whiten @ (means[:, :, None] - self._center)
        self._is_linear = len(roots) < len(means)
        if self._is_linear:
            weights = white_means[:, :, 0] @ whiten[0]
            offsets = -0.5 * np.square(white_means).sum(axis=1)
        else:
            weights = whiten.reshape(-1, whiten.shape[2])
            offsets = -np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        self._weights, self._offsets, self._white_means = (
            array.astype(np.float32) for array in (weights, offsets, white_means)
        )

    def score(self, values: Floats) -> Floats:
        projected = self._weights @ (values - self._center)
        if self._is_linear:
            return np.asarray(projected + self._offsets)
        white = projected.reshape(len(self._offsets), len(values), -1)
        white -= self._white_means
        return np.asarray(self._offsets - 0.5 * np.einsum("cfn,cfn->cn", white, white))


def _moments(sums: ClassSums, fallback_mean: Floats) -> tuple[Floats, Floats]:
    counts, totals = (part.diagonal(axis1=1, axis2=2) for part in (sums.counts, sums.totals))
    means = np.where(counts > 0, totals / np.maximum(counts, 1), fallback_mean)
    cross = sums.totals * means[:, None, :]
    squares = means[:, :, None] * means[:, None, :]
    scatter = sums.products - cross - cross.transpose(0, 2, 1) + sums.counts * squares
    # Scaling each feature by its own count keeps the matrix positive definite despite gaps.
    roots = np.sqrt(np.maximum(counts - 1, 1))
    return means, scatter / (roots[:, :, None] * roots[:, None, :])
