"""Whether two contrasts would fit a model far better with their names exchanged."""

from itertools import combinations

import numpy as np

from napari_plaque.classify.discriminant import Gaussians, log_likelihoods
from napari_plaque.classify.method import Parameters
from napari_plaque.classify.mixture import Mixture
from napari_plaque.classify.surroundings import VALUE, by_kind
from napari_plaque.core.arrays import Array, Floats

# The gain in mean log likelihood that rightly named contrasts hardly ever reach.
TELLING_GAIN = 0.25
OWN_SPREAD = 0.5
_SAMPLE = 800


def describe(features: Floats, classes: Array, counts: Array) -> dict[str, Array]:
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
    trials = np.stack([features[:: 1 + len(features) // _SAMPLE]] * (1 + len(pairs)))
    for trial, (one, other) in zip(trials[1:], pairs, strict=True):
        by_kind(trial)[:, :, [one, other]] = by_kind(trial)[:, :, [other, one]]
    gaussians = Gaussians(parameters["swap_means"], parameters["swap_covariances"])
    logs = log_likelihoods(gaussians, np.concatenate(trials), parameters["swap_columns"])
    fits = np.logaddexp.reduce(logs.T + parameters["swap_log_shares"][:, None])
    as_named, *swapped = fits.reshape(len(trials), -1).mean(axis=1)
    return {pair: fit - as_named for pair, fit in zip(pairs, swapped, strict=True)}
