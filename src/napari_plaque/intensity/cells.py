"""Smooth fields are estimated on coarse cells and spread back over the voxels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from napari_plaque.core.arrays import Array, Floats


class Cells:
    """Equal cells of about `size_mm` that tile a volume, whichever way its axes run."""

    def __init__(self, shape: tuple[int, ...], spacing: Floats, size_mm: float) -> None:
        extent = np.multiply(shape, spacing)
        counts = np.clip(np.round(extent / size_mm), 1, shape).astype(int)
        self.shape = tuple(counts.tolist())
        self.spacing: Floats = extent / counts
        self._averages = list(map(_overlaps, counts, shape))
        self._spreads = list(map(_interpolation, counts, shape))

    def average(self, voxels: Array) -> Floats:
        return along_axes(self._averages, voxels)

    def average_known(self, voxels: Floats, least_share: float = 0.6) -> Floats:
        """NaN where too much of a cell is missing."""
        if (known := np.isfinite(voxels)).all():
            return self.average(voxels)
        share = self.average(known)
        total = self.average(np.where(known, voxels, 0))
        return np.where(share > least_share, total / np.maximum(share, least_share), np.nan)

    def spread(self, cells: Floats) -> Floats:
        return along_axes(self._spreads, cells)


class Field(NamedTuple):
    """A bias field, kept as its logarithm on cells: a specimen's voxels would take gigabytes."""

    cells: Cells
    logs: Floats

    @classmethod
    def flat(cls, shape: tuple[int, ...]) -> "Field":
        return cls(Cells(shape, np.ones(3), np.inf), np.zeros((1, 1, 1), dtype=np.float32))

    def on_voxels(self) -> Floats:
        spread = self.cells.spread(self.logs)
        return np.exp(spread, out=spread)


def _overlaps(cells: int, voxels: int) -> Floats:
    edges = np.linspace(0, voxels, cells + 1)[:, None]
    covered = (edges - np.arange(voxels)).clip(0, 1)
    return np.asarray(np.diff(covered, axis=0) * cells / voxels, dtype=np.float32)


def _interpolation(cells: int, voxels: int) -> Floats:
    places = ((np.arange(voxels) + 0.5) * cells / voxels - 0.5).clip(0, cells - 1)
    return np.asarray((1 - np.abs(places[:, None] - np.arange(cells))).clip(0), dtype=np.float32)


def along_axes(matrices: list[Floats], array: Array, dtype: DTypeLike = np.float32) -> Floats:
    slices, rows, columns = matrices
    planes = rows @ array.astype(dtype, copy=False) @ columns.T
    return np.asarray(np.tensordot(slices, planes, 1))
