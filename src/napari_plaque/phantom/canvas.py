"""Images of every contrast on one axial grid, drawn shape by shape."""

from dataclasses import dataclass

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.phantom.acquisition import slice_weights
from napari_plaque.phantom.artery import BLOOD, Artery
from napari_plaque.phantom.signals import Signals

SAMPLES_PER_PIXEL = 2
PLANES_PER_SLICE = 4


@dataclass(frozen=True, eq=False)
class Canvas:
    """`values` is (contrast, slice, row, column); z, y and x are its patient coordinates."""

    values: Floats
    z: Floats
    y: Floats
    x: Floats
    pixel_mm: float
    slice_mm: float

    @classmethod
    def blank(cls, grid: Grid, contrasts: int) -> "Canvas":
        values = np.zeros((contrasts, *grid.shape), dtype=np.float32)
        z, y, x = axes(grid)
        return cls(values, z, y, x, float(grid.spacing[1]), float(grid.spacing[0]))

    def window(self, bounds: Floats) -> tuple[slice, slice]:
        """The rows and columns between the lowest and the highest (y, x)."""
        rows = slice(*np.searchsorted(self.y, bounds[:, 0]))
        return rows, slice(*np.searchsorted(self.x, bounds[:, 1]))

    def part(self, window: tuple[slice, slice]) -> "Canvas":
        """A view: drawing on it draws on this canvas."""
        rows, columns = window
        values = self.values[..., rows, columns]
        return Canvas(values, self.z, self.y[rows], self.x[columns], self.pixel_mm, self.slice_mm)

    def cover(self, share: Floats, levels: Floats) -> None:
        """Fill this share of each voxel with a material that has one level per contrast."""
        for image, level in zip(self.values, levels, strict=True):
            image += share * (level - image)


def axes(grid: Grid) -> list[Floats]:
    """Patient z, y and x of the slices, rows and columns of an axial grid."""
    return [
        (first + step * np.arange(count)).astype(np.float32)
        for first, step, count in zip(grid.affine[2::-1, 3], grid.spacing, grid.shape, strict=True)
    ]


def draw_artery(
    canvas: Canvas, artery: Artery, signals: Signals, lifts_mm: Floats, progress: Progress = SILENT
) -> None:
    """Sample the artery finely and average it into voxels, over what the canvas holds.

    `lifts_mm` says, for each contrast, how far the artery has moved toward the head.
    """
    step = canvas.slice_mm / PLANES_PER_SLICE
    extra = PLANES_PER_SLICE // 2 + 1 + int(np.ceil(np.abs(lifts_mm).max() / step))
    count = (len(canvas.z) - 1) * PLANES_PER_SLICE + 2 * extra
    planes = canvas.z[0] + step * (np.arange(count, dtype=np.float32) - extra + 0.5)
    canvas = canvas.part(canvas.window(artery.bounds(planes)))
    if not canvas.values.size:
        return
    parts = np.array_split(planes, -(-count // PLANES_PER_SLICE))
    drawn = np.concatenate(
        [_draw_planes(canvas, artery, signals, z) for z, _ in progress.each(parts)], axis=1
    )
    for image, signal, lift in zip(canvas.values, drawn[1:], lifts_mm, strict=True):
        weights = slice_weights(canvas.z - lift, planes, canvas.slice_mm)
        image *= 1 - np.tensordot(weights, drawn[0], 1)
        image += np.tensordot(weights, signal, 1)


def _draw_planes(canvas: Canvas, artery: Artery, signals: Signals, z: Floats) -> Floats:
    """The share of each pixel that the artery fills, then its signal in each contrast."""
    offsets = (np.arange(SAMPLES_PER_PIXEL, dtype=np.float32) + 0.5) / SAMPLES_PER_PIXEL - 0.5
    y, x = ((axis[:, None] + canvas.pixel_mm * offsets).ravel() for axis in (canvas.y, canvas.x))
    labels = artery.labels(z[:, None, None], y[:, None], x)
    shape = (len(z), len(canvas.y), len(canvas.x))

    def locate(mask: Array) -> tuple[Floats, Array]:
        plane, row, column = np.unravel_index(np.flatnonzero(mask), mask.shape)
        pixel = (plane, row // SAMPLES_PER_PIXEL, column // SAMPLES_PER_PIXEL)
        return np.stack([z[plane], y[row], x[column]]), np.ravel_multi_index(pixel, shape)

    wall = (labels > 0) & (labels != BLOOD)
    wall_points, wall_pixels = locate(wall)
    lumen_points, lumen_pixels = locate(labels == BLOOD)
    values = np.hstack(
        [
            signals.of_wall(labels[wall], wall_points),
            signals.of_lumen(artery.slow_flow(*lumen_points)),
        ]
    )
    pixels = np.concatenate([wall_pixels, lumen_pixels])
    sums = [np.bincount(pixels, weights, int(np.prod(shape))) for weights in (None, *values)]
    return np.array(sums, dtype=np.float32).reshape(-1, *shape) / SAMPLES_PER_PIXEL**2
