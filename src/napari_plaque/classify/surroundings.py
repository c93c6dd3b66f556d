"""What lies around each wall voxel: the features of `context` and of teaching."""

from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import Array, Floats, LabelArray
from napari_plaque.core.filters import MaskedFilter, gaussian_in_slices
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.core.windows import bounding_window
from napari_plaque.vessel.morphology import measure_morphology

# A row holds this many values of every contrast, one kind after the other, and then the geometry.
KINDS, GEOMETRY = 9, 8
# The kinds: the value itself, those relative to the wall's median, and the local spread.
VALUE, RELATIVE, SPREAD = 0, slice(1, 8), 8
# Among the relative ones: smoothed a little, within the slice and across its neighbors.
FINE, NEIGHBORS = 2, 5
# Scales are multiples of this length, which follows the pixel where that is much finer or coarser.
UNIT_MM, UNIT_PIXELS = 0.33, (0.7, 1.6)
IN_PLANE_SCALES = (1.0, 2.5, 6.0)
# (in plane, across slices)
NEIGHBOR_SCALES = ((1.5, 2.0), (4.0, 4.0))
LEAST_SLICES = 0.8
SLAB_VOXELS = 20_000
KEPT_VOXELS = 1_000_000
SPREAD_SLABS = 6
SAMPLE_VOXELS = 200_000


class Slab(NamedTuple):
    """Consecutive slices, and the rows of their wall voxels."""

    slices: slice
    rows: slice


class Surroundings:
    """Computes features a slab at a time and keeps the latest, so memory stays bounded."""

    def __init__(self, images: Floats, vessel: LabelArray, spacing: Floats) -> None:
        counts = [int(np.count_nonzero(plane == WALL)) for plane in vessel]
        self._first_rows: list[int] = np.cumsum([0, *counts]).tolist()
        self.slabs = _split(self._first_rows)
        drawn = np.flatnonzero(counts)[:: 1 + sum(counts) // SAMPLE_VOXELS]
        levels = _levels(images[:, drawn][:, vessel[drawn] == WALL])
        kept = 1 + KEPT_VOXELS // max(SLAB_VOXELS, *counts)
        # Bound to the arrays and not to self: a cycle would keep a closed case in memory.
        self._of_slices = lru_cache(kept)(partial(_describe, images, vessel, spacing, levels))

    def spread(self, voxels: int) -> tuple[list[Slab], slice]:
        """A few slabs that stand for the whole wall, and rows of each that give up to `voxels`."""
        middles = (np.arange(SPREAD_SLABS) + 0.5) * len(self.slabs) / SPREAD_SLABS
        slabs = [self.slabs[index] for index in np.unique(middles.astype(int))]
        step = 1 + sum(slab.rows.stop - slab.rows.start for slab in slabs) // voxels
        return slabs, slice(None, None, step)

    def sample(self, voxels: int, progress: Progress = SILENT) -> Floats:
        """Features from all over the wall."""
        slabs, rows = self.spread(voxels)
        return np.concatenate([self.features(slab)[rows] for slab, _ in progress.each(slabs)])

    def features(self, slab: Slab) -> Floats:
        return self.described(slab)[0]

    def described(self, slab: Slab) -> tuple[Floats, Floats]:
        """The features, and each voxel's place in the wall's window in multiples of the unit."""
        return self._of_slices(slab.slices.start, slab.slices.stop)

    def locate(self, index: int) -> tuple[Slab, slice]:
        """The slab of a slice that has wall, and the slice's rows within it."""
        slab = next(each for each in self.slabs if index < each.slices.stop)
        start, stop = (row - slab.rows.start for row in self._first_rows[index : index + 2])
        return slab, slice(start, stop)


def _split(first_rows: list[int]) -> list[Slab]:
    """Runs of slices with up to SLAB_VOXELS of wall, or single slices. None is without wall."""
    starts: list[int] = []
    for index in np.flatnonzero(np.diff(first_rows)).tolist():
        if not starts or first_rows[index + 1] - first_rows[starts[-1]] > SLAB_VOXELS:
            starts.append(index)
    return [
        Slab(slice(start, stop), slice(first_rows[start], first_rows[stop]))
        for start, stop in pairwise([*starts, len(first_rows) - 1])
    ]


def contrast_count(features: Floats) -> int:
    return int(features.shape[1] - GEOMETRY) // KINDS


def by_kind(features: Floats) -> Floats:
    """A view of the intensity columns as (voxel, kind, contrast)."""
    return features[:, :-GEOMETRY].reshape(len(features), KINDS, contrast_count(features))


def _levels(sample: Floats) -> Floats:
    """The wall's median in each contrast, and the typical distance from it. NaN if missing."""
    levels = np.full((2, len(sample)), np.nan, dtype=np.float32)
    for index, values in enumerate(sample):
        if (known := values[np.isfinite(values)]).size:
            median = np.median(known)
            levels[:, index] = median, np.abs(known - median).mean() or 1
    return levels


def unit_voxels(spacing: Floats) -> Floats:
    """The unit of length, in voxels along each axis."""
    finest, coarsest = np.multiply(UNIT_PIXELS, spacing[1:].mean())
    return np.asarray(np.clip(UNIT_MM, finest, coarsest) / spacing)


def _describe(
    images: Floats, vessel: LabelArray, spacing: Floats, levels: Floats, start: int, stop: int
) -> tuple[Floats, Floats]:
    indices = np.add(np.nonzero(vessel[start:stop] == WALL), [[start], [0], [0]])
    places = (indices.T / unit_voxels(spacing)).astype(np.float32)
    return _features(images, vessel, spacing, levels, start, stop), places


def _features(
    images: Floats, vessel: LabelArray, spacing: Floats, levels: Floats, start: int, stop: int
) -> Floats:
    unit = unit_voxels(spacing)
    widths = [max(across * unit[0], LEAST_SLICES) for _, across in NEIGHBOR_SCALES]
    reach = int(2 * max(widths) + 0.5)
    near = slice(max(start - reach, 0), min(stop + reach, len(vessel)))
    _, rows, columns = bounding_window(vessel[near]) or (near, near, near)
    labels = vessel[near, rows, columns]
    own = slice(start - near.start, stop - near.start)
    wall = labels == WALL
    places = np.flatnonzero(wall[own])
    gaps = np.arange(start, stop)[:, None] - np.arange(near.start, near.stop)
    gaps = np.where(np.abs(gaps) <= reach, gaps, np.inf)
    mixes = [np.exp(-0.5 * np.square(gaps / width)).astype(np.float32) for width in widths]

    def blur(stack: Array, scale: float) -> Floats:
        return gaussian_in_slices(stack, scale * unit[1:]).take(places)

    def sums(stack: Floats) -> Floats:
        across = (
            blur(np.tensordot(mix, stack, 1), scale)
            for mix, (scale, _) in zip(mixes, NEIGHBOR_SCALES, strict=True)
        )
        return np.stack([*(blur(stack[own], scale) for scale in IN_PLANE_SCALES), *across])

    def blur_voxels(values: Floats, scale: float) -> Floats:
        stack = np.zeros(wall[own].shape, dtype=np.float32)
        stack.put(places, values)
        return blur(stack, scale)

    typical, deviation = levels
    in_wall = MaskedFilter(sums, wall)
    coverage = in_wall.weight
    found = np.full((KINDS * len(images) + GEOMETRY, len(places)), np.nan, dtype=np.float32)
    kinds = found[:-GEOMETRY].reshape(KINDS, len(images), -1)
    for index in np.flatnonzero(np.isfinite(typical)):
        image = images[index, near, rows, columns]
        known = np.isfinite(image) & wall
        relative = np.where(known, image - typical[index], np.float32(0))
        within = in_wall if np.array_equal(known, wall) else MaskedFilter(sums, known)
        weights = np.where(known[own].take(places), within.weight, np.nan)
        means = within.total(relative) / weights
        variance = blur(np.square(relative[own]), IN_PLANE_SCALES[1]) / weights[1] - means[1] ** 2
        value = np.where(np.isnan(weights[0]), np.nan, image[own].take(places))
        kinds[: 2 + len(means), index] = value, value - typical[index], *means
        kinds[SPREAD, index] = np.sqrt(np.maximum(variance, 0))
    # The most unusual tissue nearby: a border voxel is judged against the deposit that it borders.
    fine = np.nan_to_num(kinds[FINE])
    oddness = np.square(np.nansum(np.square(fine / deviation[:, None]), axis=0)) + 1e-3
    odd = np.stack([blur_voxels(oddness * values, IN_PLANE_SCALES[1]) for values in (1, *fine)])
    kinds[SPREAD - 1] = np.where(np.isnan(kinds[VALUE]), np.nan, odd[1:] / odd[0])
    thickness, to_lumen, to_outside = measure_morphology(labels[own], spacing)
    found[-GEOMETRY:] = (
        np.log(thickness),
        np.sqrt(to_lumen),
        np.sqrt(to_outside),
        to_lumen / (to_lumen + to_outside),
        coverage[0],
        coverage[2],
        coverage[-1] / np.repeat(mixes[-1].sum(axis=1), wall[own].sum(axis=(1, 2))),
        blur((labels[own] == LUMEN).astype(np.float32), IN_PLANE_SCALES[0]),
    )
    return found.T
