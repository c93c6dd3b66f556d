"""Carry images and labels from one grid to another."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.filters import MaskedFilter
from napari_plaque.core.grid import SAME_PLACE_VOXELS, Grid, map_points
from napari_plaque.core.interpolation import interpolate, is_outside
from napari_plaque.core.orientation import reorder
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import window_between

# Zeros are padding where they form a patch this large at the image's edge; calcium never does.
PADDING_PIXELS = 9
LANCZOS_LOBES = 8


def resample(
    volume: Volume, grid: Grid, shifts_mm: Floats | None = None, progress: Progress = SILENT
) -> Floats:
    """The image on `grid`: linear between voxels, averaged where finer, NaN where not covered.

    `shifts_mm` holds a (row, column) pair for each slice of `grid`: where that slice's anatomy
    lies in the image. Blank slices and zero padding count as not covered.
    """
    shifts = np.zeros((grid.shape[0], 3))
    if shifts_mm is not None:
        shifts[:, 1:] = shifts_mm / grid.spacing[1:]
    out = np.full(grid.shape, np.nan, dtype=np.float32)
    source = _needed_part(reorder(volume, grid.directions), grid, shifts)
    if source is None:
        return out
    values = source.data.astype(np.float32)
    missing = find_missing(values)
    values[missing] = 0
    to_source = grid.indices_to(source.grid)
    steps = to_source[:3, :3]
    skew = np.abs(steps - np.diag(np.diag(steps))) @ grid.shape
    sample = _sample_parallel if skew.max() <= SAME_PLACE_VOXELS else _sample_oblique
    stack = np.stack([values, ~missing], dtype=np.float32)
    for index, shift in enumerate(shifts):
        progress.report(index / len(shifts))
        first_voxel = map_points(to_source, np.add(shift, (index, 0, 0)))
        total, covered = sample(stack, steps, first_voxel, grid.shape[1:])
        np.divide(total, covered, out=out[index], where=covered >= 0.5)
    return out


def resample_sharply(volume: Volume, grid: Grid, margin_mm: float) -> Volume:
    """The image around `grid`, as a scanner would have stored it with that grid's voxel size.

    Unlike `resample`, this neither blurs nor follows an oblique grid. It keeps thick slices.
    """
    source = reorder(volume, grid.directions)
    margins = np.outer([-1, 1], margin_mm / grid.spacing)
    if (part := _needed_part(source, grid, margins)) is None:
        return source
    steps = grid.spacing / part.grid.spacing
    firsts = part.grid.map_patient_to_indices(grid.affine[:3, 3]) % steps
    if part.grid.spacing[0] > 2 * part.grid.spacing[1:].max():
        steps[0], firsts[0] = 1, 0
    firsts -= steps * np.floor((firsts + 0.5) / steps)
    weights = list(map(_lanczos_weights, firsts, steps, part.grid.shape))
    if not all(map(len, weights)):
        return source

    def interpolate(data: Floats) -> Floats:
        return np.asarray(weights[1] @ np.tensordot(weights[0], data, 1) @ weights[2].T)

    values = part.data.astype(np.float32)
    known = ~find_missing(values)
    found = MaskedFilter(interpolate, known)(values, least_weight=0.5)
    # Ringing must not turn a magnitude negative, nor to the 0 of padding.
    least = values[known].min(initial=np.inf) or np.finfo(np.float32).tiny
    to_part = np.vstack([np.column_stack([np.diag(steps), firsts]), [0, 0, 0, 1]])
    moved = replace(part.grid, shape=found.shape, affine=part.grid.affine @ to_part)
    return Volume(np.maximum(found, least), moved)


def _lanczos_weights(first: float, step: float, size: int) -> Floats:
    gaps = (np.arange(first, size - 0.5, step)[:, None] - np.arange(size)) / max(step, 1)
    weights = np.sinc(gaps) * np.sinc(gaps / LANCZOS_LOBES) * (np.abs(gaps) < LANCZOS_LOBES)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), dtype=np.float32)


def resample_labels(volume: Volume, grid: Grid) -> Array:
    """Labels on `grid`, by nearest voxel so that no new label appears; 0 where not covered."""
    source = reorder(volume, grid.directions)
    if source.grid.matches(grid):
        return source.data
    to_source = grid.indices_to(source.grid)
    return ndimage.affine_transform(
        source.data, to_source, output_shape=grid.shape, order=0, mode="grid-constant"
    )


def find_missing(values: Floats) -> Mask:
    """Voxels that hold no measurement: NaN, blank slices, and zero padding."""
    missing = ~np.isfinite(values)
    for image, gaps in zip(values, missing, strict=True):
        zeros = image == 0
        if image.min() == image.max():
            gaps[:] = True
        elif np.count_nonzero(zeros) >= PADDING_PIXELS:
            patches, _ = ndimage.label(zeros | gaps)
            is_padding = np.zeros(patches.max() + 1, dtype=bool)
            is_padding[patches[[0, -1]]] = is_padding[patches[:, [0, -1]]] = True
            is_padding &= np.bincount(patches.ravel()) >= PADDING_PIXELS
            is_padding[0] = False
            gaps |= is_padding[patches]
    return missing


def _needed_part(volume: Volume, grid: Grid, shifts: Floats) -> Volume | None:
    corners = (grid.corners + shifts[:, None]).reshape(-1, 3)
    reach = map_points(grid.indices_to(volume.grid), corners)
    starts = np.maximum(np.floor(reach.min(0)), 0).astype(int)
    stops = np.minimum(np.ceil(reach.max(0)) + 1, volume.grid.shape).astype(int)
    if (stops <= starts).any():
        return None
    return volume.crop(window_between(starts, stops))


def _offsets(step: float) -> Floats:
    """Places within one target voxel that together meet every source voxel inside it."""
    count = max(1, int(np.ceil(step - 0.25)))
    return (np.arange(count) + 0.5) / count - 0.5


def _axis_weights(first: float, step: float, count: int, size: int) -> Floats:
    places = first + step * (np.arange(count)[:, None] + _offsets(step))
    # Snapping keeps voxel values exact where the grids coincide.
    places = np.where(np.abs(places - places.round()) <= SAME_PLACE_VOXELS, places.round(), places)
    inside = (np.abs(places - (size - 1) / 2) <= size / 2) / places.shape[1]
    below, fraction = np.divmod(places.clip(0, size - 1), 1)
    cells = (below.astype(int) + np.arange(count)[:, None] * (size + 1)).ravel()
    weights = np.bincount(cells, (inside * (1 - fraction)).ravel(), count * (size + 1))
    weights += np.bincount(cells + 1, (inside * fraction).ravel(), count * (size + 1))
    return weights.reshape(count, size + 1)[:, :size].astype(np.float32)


def _sample_parallel(stack: Floats, steps: Floats, first: Floats, shape: tuple[int, ...]) -> Floats:
    """Grids with parallel axes separate into three small matrix products."""
    (across,), rows, columns = map(
        _axis_weights, first, np.diag(steps), (1, *shape), stack.shape[1:]
    )
    near = np.flatnonzero(across)
    plane = np.einsum("s,csyx->cyx", across[near], stack[:, near])
    return np.asarray(rows @ plane @ columns.T)


def _sample_oblique(stack: Floats, steps: Floats, first: Floats, shape: tuple[int, ...]) -> Floats:
    offsets = list(product(*map(_offsets, np.linalg.norm(steps, axis=0))))
    plane = np.tensordot(steps[:, 1:], np.indices(shape), 1)
    out = np.zeros((2, *shape), dtype=np.float32)
    for offset in offsets:
        places = plane + (first + steps @ offset)[:, None, None]
        inside = ~is_outside(places, stack.shape[1:])
        for total, source in zip(out, stack, strict=True):
            total[inside] += interpolate(source, places[:, inside])
    return out / len(offsets)
