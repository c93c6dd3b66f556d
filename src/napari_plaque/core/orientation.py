"""Axis order: the one place that transposes and flips volumes."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume

# An axis this much coarser than both others is the one along which slices were acquired.
THICK_SLICE_RATIO = 1.9


def reorder(volume: Volume, directions: Floats) -> Volume:
    """A view of the same voxels with its axes as near to `directions` as they come."""
    order, flips = _nearest_axes(volume.grid, directions)
    data = np.flip(volume.data.transpose(order), tuple(np.flatnonzero(flips)))
    return Volume(data, _reorder_grid(volume.grid, order, flips))


def upright(grid: Grid) -> Grid:
    """The grid on which an image is shown and analyzed, however its file orders the axes.

    Slices come first and keep their numbers. Within a slice the patient lies as radiologists
    expect: in an axial one, the front is up and the patient's left is on the right.
    """
    slice_axis = _slice_axis(grid)
    normal = grid.directions[:, slice_axis]
    x, y, z = np.eye(3)
    down, right = [(-z, y), (-z, x), (y, x)][int(np.argmax(np.abs(normal)))]
    return _reorder_grid(grid, *_nearest_axes(grid, np.column_stack([normal, down, right])))


def in_plane_axes(grid: Grid) -> Floats:
    """Unit vectors of the file's own row and column axes, as columns."""
    return np.delete(grid.directions, _slice_axis(grid), axis=1)


def stored_index(grid: Grid, column: float, row: float, slice_number: float) -> Floats:
    """The array index of a voxel that a user names by its place within a slice of the file."""
    return np.insert(np.array([row, column], dtype=float), _thick_axis(grid) or 0, slice_number)


def is_resliced(grid: Grid) -> bool:
    """Whether it is a coronal or sagittal 3D scan, whose file has other slices than we analyze."""
    return _slice_axis(grid) != (_thick_axis(grid) or 0)


def _slice_axis(grid: Grid) -> int:
    # A 3D scan has no slices of its own; axial ones cut across the carotid.
    axis = _thick_axis(grid)
    return int(np.argmax(np.abs(grid.directions[2]))) if axis is None else axis


def _thick_axis(grid: Grid) -> int | None:
    if grid.shape.count(1) == 1:
        return grid.shape.index(1)
    _, middle, coarsest = np.sort(grid.spacing)
    if coarsest >= THICK_SLICE_RATIO * middle:
        return int(np.argmax(grid.spacing))
    return None


def _nearest_axes(grid: Grid, directions: Floats) -> tuple[tuple[int, ...], list[bool]]:
    cosines = directions.T @ grid.directions
    order = max(permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
    return order, [bool(cosines[new, old] < 0) for new, old in enumerate(order)]


def _reorder_grid(grid: Grid, order: tuple[int, ...], flips: list[bool]) -> Grid:
    slices, rows, columns = shape = [grid.shape[axis] for axis in order]
    affine = grid.affine[:, [*order, 3]]
    for axis in np.flatnonzero(flips):
        affine[:, 3] += affine[:, axis] * (shape[axis] - 1)
        affine[:, axis] *= -1
    return replace(grid, shape=(slices, rows, columns), affine=affine)
