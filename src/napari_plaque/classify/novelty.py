"""Whether a wall looks like those that a `context` model knows, or has two contrasts swapped."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.discriminant import Gaussians, log_likelihoods
from napari_plaque.classify.method import Parameters
from napari_plaque.classify.mixture import Mixture
from napari_plaque.classify.parzen import missing_patterns
from napari_plaque.classify.surroundings import FINE, GEOMETRY, RELATIVE, VALUE, by_kind
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Array, Floats

# A wall is unfamiliar when this share of it lies outside what nearly all training voxels span.
UNFAMILIAR_SHARE = 0.25
USUAL_PERCENTILES = (0.5, 99.5)
# ... or when it varies this many times more, or less, than the training walls together.
SPREAD_RATIO = 3.0
_SAMPLE = 4000
# The gain in mean log likelihood that rightly named contrasts hardly ever reach.
TELLING_GAIN = 0.25
OWN_SPREAD = 0.5
_SWAP_SAMPLE = 800


class Novelty(NamedTuple):
    """`contrasts` are positions in the model's list. `mixture`: they fit no tissue together."""

    contrasts: list[int]
    mixture: bool
    thickness: bool
    swapped: tuple[int, int] | None = None


def describe(features: Floats, classes: Array, typical: Floats) -> dict[str, Array]:
    """What `judge` needs. `typical` holds the tissues in their true shares."""
    smooth = np.ma.masked_invalid(_smooth(features))
    tissues = range(classes.max() + 1)
    means = np.array([smooth[classes == index].mean(axis=0).filled(0) for index in tissues])
    gaps = (smooth - means[classes]).filled(0)
    covariance = gaps.T @ gaps / len(gaps)
    covariance += np.diag(1e-3 * covariance.diagonal() + 1e-12)
    ranges = [
        np.percentile(
            known if (known := column[np.isfinite(column)]).size else 0, USUAL_PERCENTILES
        )
        for column in _ranged(typical).T
    ]
    farthest = np.percentile(_distances(_smooth(typical), means, covariance), USUAL_PERCENTILES[1])
    return {
        "usual_ranges": np.transpose(ranges),
        "usual_spreads": np.nan_to_num(_spreads(typical)),
        "usual_means": means,
        "usual_covariance": covariance,
        "usual_distance": np.array(farthest),
    }


def judge(parameters: Parameters, wall: Wall) -> Novelty:
    """Nothing is unfamiliar to a model that keeps no description of its training data."""
    if "usual_ranges" not in parameters:
        return Novelty([], mixture=False, thickness=False)
    features = wall.surroundings.sample(_SAMPLE)
    ranged, (low, high) = _ranged(features), parameters["usual_ranges"]
    outside = ((ranged < low) | (ranged > high)).sum(axis=0)
    odd = outside > UNFAMILIAR_SHARE * np.isfinite(ranged).sum(axis=0)
    spreads, usual = _spreads(features), parameters["usual_spreads"]
    odd[:-1] |= (spreads > SPREAD_RATIO * usual) | (spreads * SPREAD_RATIO**2 < usual)
    distances = _distances(
        _smooth(features), parameters["usual_means"], parameters["usual_covariance"]
    )
    mixture = np.mean(distances > parameters["usual_distance"]) > UNFAMILIAR_SHARE
    swapped = likely_swap(parameters, features) if "swap_means" in parameters else None
    return Novelty(np.flatnonzero(odd[:-1]).tolist(), bool(mixture), bool(odd[-1]), swapped)


def _ranged(features: Floats) -> Floats:
    """Each contrast, then the wall's thickness."""
    return np.column_stack([by_kind(features)[:, VALUE], features[:, -GEOMETRY]])


def _spreads(features: Floats) -> Floats:
    """NaN for a missing contrast."""
    gaps = np.ma.masked_invalid(np.abs(by_kind(features)[:, RELATIVE.start]))
    return np.asarray(gaps.mean(axis=0).filled(np.nan))


def _smooth(features: Floats) -> Floats:
    """Intensities with less noise, on their own scale and not relative to the wall."""
    kinds = by_kind(features).astype(float)
    return np.asarray(kinds[:, VALUE] - kinds[:, RELATIVE.start] + kinds[:, FINE])


def _distances(values: Floats, means: Floats, covariance: Floats) -> Floats:
    """The squared Mahalanobis distance to the nearest tissue, per contrast present."""
    distances = np.zeros(len(values))
    for rows, known in missing_patterns(values):
        whiten = np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(known, known)])).T
        gaps = (values[np.ix_(rows, known)] @ whiten)[:, None] - means[:, known] @ whiten
        distances[rows] = np.square(gaps).mean(axis=2).min(axis=1)
    return distances


def describe_tissues(features: Floats, classes: Array, counts: Array) -> dict[str, Array]:
    """What `likely_swap` needs. `features` are a sample of tissues that truly have `counts`."""
    mixture = Mixture(features)
    shares = (np.arange(len(counts))[:, None] == classes).astype(np.float32)
    means, covariances = mixture.gaussians(shares, OWN_SPREAD)
    return {
        "swap_columns": mixture.columns,
        "swap_means": means,
        "swap_covariances": covariances,
        "swap_log_shares": np.log(counts / counts.sum()),
    }


def likely_swap(parameters: Parameters, features: Floats) -> tuple[int, int] | None:
    """The positions of the two contrasts, if there are such."""
    gains = _gains(parameters, features)
    best = max(gains, key=gains.__getitem__, default=None)
    return best if best and gains[best] > TELLING_GAIN else None


def _gains(parameters: Parameters, features: Floats) -> dict[tuple[int, int], float]:
    known = np.isfinite(by_kind(features)[:, VALUE])
    present = np.flatnonzero(known.mean(axis=0) > 0.5)
    pairs = list(combinations(present.tolist(), 2))
    features = features[known[:, present].all(axis=1)]
    if not pairs or not len(features):
        return {}
    trials = np.stack([features[:: 1 + len(features) // _SWAP_SAMPLE]] * (1 + len(pairs)))
    for trial, (one, other) in zip(trials[1:], pairs, strict=True):
        by_kind(trial)[:, :, [one, other]] = by_kind(trial)[:, :, [other, one]]
    gaussians = Gaussians(parameters["swap_means"], parameters["swap_covariances"])
    logs = log_likelihoods(gaussians, np.concatenate(trials), parameters["swap_columns"])
    fits = np.logaddexp.reduce(logs.T + parameters["swap_log_shares"][:, None])
    as_named, *swapped = fits.reshape(len(trials), -1).mean(axis=1)
    return {pair: fit - as_named for pair, fit in zip(pairs, swapped, strict=True)}
