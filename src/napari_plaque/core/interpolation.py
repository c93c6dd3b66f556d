"""Values between voxels. A voxel reaches half a step from its middle; beyond that is outside."""

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.volume import Volume


def is_outside(indices: Floats, shape: tuple[int, ...]) -> Mask:
    """`indices` is (axis, ...), here and below."""
    size = np.array(shape, indices.dtype).reshape(-1, *[1] * (indices.ndim - 1))
    return np.asarray((np.abs(indices - (size - 1) / 2) > size / 2).any(axis=0))


def interpolate(data: Array, indices: Floats) -> Floats:
    """Linear; NaN outside."""
    values = np.empty(indices.shape[1:], np.float32)
    ndimage.map_coordinates(data, indices, values, order=1, mode="nearest")
    values[is_outside(indices, data.shape)] = np.nan
    return values


def nearest(data: Array, indices: Floats) -> Array:
    """The nearest voxel's value, so that no new label appears; 0 outside."""
    cells = np.ravel_multi_index(tuple(np.floor(indices + 0.5).astype(np.intp)), data.shape, "clip")
    return np.asarray(data.flat[cells] * ~is_outside(indices, data.shape))


def sample_volume(volume: Volume, points: Floats, *, labels: bool = False) -> Array:
    """Values at patient points (..., 3)."""
    indices = np.moveaxis(volume.grid.map_patient_to_indices(points), -1, 0)
    return (nearest if labels else interpolate)(volume.data, indices)


def interpolate_with_gradient(
    data: Floats, indices: Floats, gradient: bool = True
) -> tuple[Floats, Floats]:
    """Trilinear values (..., channel) of (slice, row, column, channel), whose edges repeat.

    The gradient (axis, ..., channel) comes from the same eight voxels, which SciPy cannot give.
    """
    wanted = indices.reshape(3, -1)
    last = np.array(data.shape[:3], wanted.dtype)[:, None] - 1
    places = wanted.clip(0, last)
    below = np.minimum(np.floor(places), np.maximum(last - 1, 0))
    strides = np.array([data.shape[1] * data.shape[2], data.shape[2], 1]) * (last[:, 0] > 0)
    corners = np.tensordot(strides, np.indices((2, 2, 2, 1))[:3], 1) + strides @ below.astype(
        np.intp
    )
    parts = [data.reshape(-1, data.shape[3]).take(corners, axis=0)]
    for share in (places - below).astype(np.float32)[..., None]:
        rise = parts[0][1] - parts[0][0]
        others = [low + share * (high - low) for low, high in parts[1:]]
        parts = [parts[0][0] + share * rise, *others] + [rise] * gradient
    shape = (*indices.shape[1:], data.shape[3])
    by_index = np.array(parts[1:]) * (wanted == places)[..., None] if gradient else np.zeros(0)
    return parts[0].reshape(shape), by_index.reshape(len(parts) - 1, *shape)
