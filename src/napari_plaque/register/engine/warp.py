"""Pull a moving image onto a fixed raster, in one resampling."""

import cv2
import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.interpolation import is_outside, nearest
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.register.engine.raster import Raster, sample
from napari_plaque.register.engine.transform import Transform

_PIXELS_AT_ONCE = 150_000


def warp_image(
    moving: Raster,
    fixed_to_moving: Transform,
    onto: Raster,
    fill: float | None = None,
    progress: Progress = SILENT,
) -> Array:
    """Gray or color values at the pixels of `onto`: linear, and averaged where `moving` is finer.

    Without `fill` the result is float32, NaN where not covered; with it, of the image's own type.
    """
    dtype = np.dtype(np.float32) if fill is None else moving.data.dtype
    steps = fixed_to_moving.matrix[:-1, :-1] * onto.spacing
    footprint = np.linalg.norm(steps, axis=1)
    moving = moving.resized(np.where(footprint > 1.5 * moving.spacing, footprint, moving.spacing))
    is_bytes = dtype == np.uint8 and moving.ndim == 2
    data: Array = np.ascontiguousarray(moving.data, dtype=np.uint8 if is_bytes else np.float32)
    out = np.empty(onto.shape + data.shape[moving.ndim :], dtype)
    for band, _ in progress.each(_bands(onto)):
        indices = _indices(moving, fixed_to_moving, onto, band)
        if moving.ndim == 2:
            x, y = indices
            values = cv2.remap(data, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        else:
            values = sample(data, indices)
        values[is_outside(indices[::-1], moving.shape)] = np.nan if fill is None else fill
        out[band] = values if is_bytes or dtype.kind == "f" else np.rint(values)
    return out


def warp_labels(
    moving: Raster, fixed_to_moving: Transform, onto: Raster, progress: Progress = SILENT
) -> Array:
    """By nearest pixel, so that no new label appears; 0 where not covered."""
    out = np.empty(onto.shape, moving.data.dtype)
    for band, _ in progress.each(_bands(onto)):
        out[band] = nearest(moving.data, _indices(moving, fixed_to_moving, onto, band)[::-1])
    return out


def _bands(onto: Raster) -> list[slice]:
    count = max(1, _PIXELS_AT_ONCE // int(np.prod(onto.shape[1:])))
    return [slice(first, first + count) for first in range(0, onto.shape[0], count)]


def _indices(moving: Raster, fixed_to_moving: Transform, onto: Raster, band: slice) -> Floats:
    *others, outermost = onto.axes
    to_indices = fixed_to_moving.then(Transform.linear(np.linalg.inv(moving.index_to_point)))
    return to_indices.map_lattice([*others, outermost[band]])
