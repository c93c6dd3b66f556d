"""Smoothing, and smoothing within a mask."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Array, Floats, Mask

_BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "nearest": cv2.BORDER_REPLICATE,
    "mirror": cv2.BORDER_REFLECT_101,
}


class MaskedFilter:
    """A linear filter in which only the `known` voxels have weight (normalized convolution).

    `weight` is the share of each result's neighborhood that is known.

    >>> values = np.array([1.0, np.nan, 3.0])
    >>> MaskedFilter(lambda each: np.convolve(each, [1, 1, 1], "same"), np.isfinite(values))(values)
    array([1., 2., 3.])
    """

    def __init__(self, smooth: Callable[[Floats], Floats], known: Mask) -> None:
        self._smooth, self._known = smooth, known
        self.weight = smooth(known.astype(np.float32))

    def __call__(self, values: Array, least_weight: float = 0.0) -> Floats:
        """NaN where no more than `least_weight` is known."""
        weight = np.where(self.weight > least_weight, self.weight, np.float32(np.nan))
        return np.asarray(self.total(values) / weight)

    def total(self, values: Array) -> Floats:
        """The weighted sum, which fades out past the mask."""
        return self._smooth(np.where(self._known, values, np.float32(0)))


def gaussian_in_slices(
    data: Floats, sigmas: ArrayLike, truncate: float = 3.0, mode: str = "constant"
) -> Floats:
    """Along the last two axes, as SciPy's `gaussian_filter` but several times faster."""
    if data.ndim > 2:
        return np.stack([gaussian_in_slices(each, sigmas, truncate, mode) for each in data])
    rows, columns = np.broadcast_to(sigmas, 2).tolist()
    size = 2 * int(truncate * columns + 0.5) + 1, 2 * int(truncate * rows + 0.5) + 1
    return np.asarray(cv2.GaussianBlur(data, size, columns, sigmaY=rows, borderType=_BORDERS[mode]))


def smooth_known(data: Floats, sigma: float, truncate: float, mode: str) -> Floats:
    """Blur each slice; lone missing pixels are filled, and larger gaps stay NaN."""
    smooth = MaskedFilter(
        lambda each: gaussian_in_slices(each, sigma, truncate, mode), np.isfinite(data)
    )
    return smooth(data, least_weight=0.5)
