"""Parzen densities on a grid, as Liu estimates them."""

from collections.abc import Iterator
from functools import reduce
from itertools import product

import numpy as np

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.progress import SILENT, Progress

# Of the density that a tissue would have if it were spread evenly over the grid. With it, a voxel
# unlike anything in training is decided by the other evidence instead of by rounding.
DENSITY_FLOOR = 1e-4
_CHUNK = 4096


def fit_density(places: Floats, levels: int, width: float, progress: Progress = SILENT) -> Floats:
    """The share of the samples at each grid node, after blurring each with a Gaussian.

    `places` run from 0 to 1 along each axis, and `width` is in the same units. Where a sample
    lacks an axis, it is spread like the samples that have it.
    """
    nodes = np.linspace(0, 1, levels, dtype=np.float32)
    kernels = []
    for axis in places.T.astype(np.float32):
        kernel = np.exp(-0.5 * np.square((axis.clip(0, 1)[:, None] - nodes) / width))
        # Products of tiny numbers go denormal, which is a hundred times slower.
        kernel[kernel < 1e-5] = 0
        kernel /= kernel.sum(axis=1, keepdims=True)
        known = np.isfinite(axis)
        kernel[~known] = kernel[known].mean(axis=0) if known.any() else 1 / levels
        kernels.append(kernel)
    half = len(kernels) // 2
    density = np.zeros((levels**half, levels ** (len(kernels) - half)))
    for start, _ in progress.each(range(0, len(places), _CHUNK)):
        chunk = [kernel[start : start + _CHUNK] for kernel in kernels]
        ones = np.ones((len(chunk[0]), 1), dtype=np.float32)
        density += reduce(_outer, chunk[:half], ones).T @ reduce(_outer, chunk[half:], ones)
    density /= len(places)
    # Far below the floor a value decides nothing, and zeros keep the model file small.
    density[density < 0.01 * DENSITY_FLOOR / density.size] = 0
    return density.astype(np.float32).reshape((levels,) * len(kernels))


def log_densities(densities: Floats, places: Floats) -> Floats:
    """Each sample's log density for each tissue (first axis), summed over the axes it lacks."""
    logs = np.zeros((len(places), len(densities)), dtype=np.float32)
    for rows, known in missing_patterns(places):
        missing_axes = tuple(1 + np.flatnonzero(~known))
        marginal = densities.sum(axis=missing_axes) if missing_axes else densities
        found = _interpolate(marginal, places[np.ix_(rows, known)])
        logs[rows] = np.log(found + DENSITY_FLOOR / marginal[0].size)
    return logs


def missing_patterns(features: Floats) -> Iterator[tuple[Array, Mask]]:
    """The rows that share one set of known columns, and that set, unless it is empty."""
    known = np.isfinite(features)
    remaining = np.flatnonzero(known.any(axis=1))
    while remaining.size:
        pattern = known[remaining[0]]
        same = (known[remaining] == pattern).all(axis=1)
        yield remaining[same], pattern
        remaining = remaining[~same]


def _outer(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _interpolate(densities: Floats, places: Floats) -> Floats:
    tissues, levels, *_ = densities.shape
    scaled = places.clip(0, 1) * (levels - 1)
    below = np.minimum(scaled.astype(int), levels - 2)
    fraction = (scaled - below).astype(np.float32)
    strides = levels ** np.arange(places.shape[1])[::-1]
    corners = np.array(list(product((0, 1), repeat=len(strides)))) @ strides
    table = densities.reshape(tissues, -1)
    found = np.empty((len(places), tissues), dtype=np.float32)
    for start in range(0, len(places), _CHUNK):
        rows = slice(start, start + _CHUNK)
        weights = reduce(_outer, (np.column_stack([1 - up, up]) for up in fraction[rows].T))
        values = table.take((below[rows] @ strides)[:, None] + corners, axis=1)
        found[rows] = np.einsum("tnc,nc->nt", values, weights)
    return found
