"""Boxes of voxels, so that work can follow the artery."""

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Array, Window


def window_between(starts: ArrayLike, stops: ArrayLike) -> Window:
    bounds = np.array([starts, stops], dtype=int).T.tolist()
    slices, rows, columns = (slice(start, stop) for start, stop in bounds)
    return slices, rows, columns


def window_start(window: Window) -> Array:
    return np.array([part.start for part in window])


def window_stop(window: Window) -> Array:
    return np.array([part.stop for part in window])


def bounding_window(mask: Array) -> Window | None:
    """The smallest box that holds every nonzero voxel."""
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    if not slices.size:
        return None
    shadow = np.asarray(mask[slices[0] : slices[-1] + 1].any(axis=0))
    used = slices, np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))
    return window_between([axis[0] for axis in used], [axis[-1] + 1 for axis in used])


def grow(window: Window, voxels: ArrayLike, shape: tuple[int, ...]) -> Window:
    """Widen a box on both sides of each axis, within an array of the given shape."""
    margin = np.ceil(voxels)
    return window_between(
        np.maximum(window_start(window) - margin, 0),
        np.minimum(window_stop(window) + margin, shape),
    )


def relative(inner: Window, outer: Window) -> Window:
    """Where `inner` lies in an array that was cut to `outer`."""
    origin = window_start(outer)
    return window_between(window_start(inner) - origin, window_stop(inner) - origin)
