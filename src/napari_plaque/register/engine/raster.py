"""Pixels with a place, and the few filters that differ between pictures and volumes."""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.interpolation import interpolate


class Raster:
    """`data` is (rows, columns), with colors last if any, or (slices, rows, columns).

    `spacing` and `origin`, the middle of the first pixel, are (x, y); a spacing of (x, y, z)
    makes it a volume. One number is a square pixel. NaN means that the value is missing.

    >>> Raster(np.zeros((4, 6)), spacing=0.5).box.tolist()
    [[-0.25, -0.25], [2.75, 1.75]]
    """

    def __init__(self, data: Array, spacing: ArrayLike = 1.0, origin: ArrayLike = 0.0) -> None:
        self.data = data
        self.ndim = max(2, np.size(spacing))
        self.spacing: Floats = np.ones(self.ndim) * np.asarray(spacing, dtype=float)
        self.origin: Floats = np.ones(self.ndim) * np.asarray(origin, dtype=float)
        self.shape: tuple[int, ...] = data.shape[: self.ndim]
        self.size = np.array(self.shape[::-1])

    @property
    def box(self) -> Floats:
        """The lowest and the highest outer corner."""
        return np.asarray(self.origin + self.spacing * [np.full(self.ndim, -0.5), self.size - 0.5])

    @property
    def axes(self) -> list[Floats]:
        """The x of every column, the y of every row, and so on."""
        parts = zip(self.origin, self.spacing, self.size, strict=True)
        return [first + step * np.arange(count) for first, step, count in parts]

    @property
    def index_to_point(self) -> Floats:
        """The homogeneous matrix from (column, row) to (x, y)."""
        matrix = np.diag([*self.spacing, 1])
        matrix[:-1, -1] = self.origin
        return matrix

    def like(self, data: Array) -> "Raster":
        """Other values on the same pixels."""
        return Raster(data, self.spacing, self.origin)

    def crop(self, box: Floats) -> "Raster":
        """The pixels within a box, or the nearest one."""
        low, high = np.round((box - self.origin) / self.spacing).clip(0, self.size - 1).astype(int)
        window = tuple(map(slice, low[::-1], high[::-1] + 1))
        return Raster(self.data[window], self.spacing, self.origin + low * self.spacing)

    def resized(self, spacing: ArrayLike) -> "Raster":
        """The same box with about this spacing, averaged where that is coarser."""
        size = np.round(self.size * self.spacing / np.asarray(spacing)).clip(1).astype(int)
        if (size == self.size).all():
            return self
        data = self.data if self.data.dtype == np.uint8 else np.asarray(self.data, np.float32)
        if self.ndim == 2:
            data = _resize(data, size)
        else:
            data = np.stack([_resize(plane, size[:2]) for plane in data])
            data = np.stack([_resize(data[:, row], size[::2]) for row in range(size[1])], axis=1)
        step = self.spacing * self.size / size
        return Raster(data, step, self.box[0] + step / 2)


def _resize(plane: Array, size: Array) -> Array:
    shrinks = (size <= plane.shape[1::-1]).all()
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(plane, size.tolist(), interpolation=method)


def coordinates(axes: list[Floats]) -> Floats:
    """(x and y, rows, columns) of a lattice."""
    return np.array(np.meshgrid(*axes[::-1], indexing="ij", copy=False)[::-1], dtype=np.float32)


def sample(data: Floats, indices: Floats) -> Floats:
    """Linear values at (column, row) indices, which come first; NaN outside."""
    if len(indices) == 2:
        x, y = indices
        return np.asarray(
            cv2.remap(data, x, y, cv2.INTER_LINEAR, borderValue=(np.nan,)), np.float32
        )
    return interpolate(data, indices[::-1])


def local_mean(data: Floats, widths: tuple[int, ...]) -> Floats:
    if data.ndim == 2:
        return np.asarray(cv2.blur(data, widths[::-1]), np.float32)
    return np.asarray(ndimage.uniform_filter(data, widths), dtype=np.float32)


def gradient(data: Floats, spacing: Floats) -> Floats:
    """By x, y and z; 0 beside missing values."""
    out = np.zeros((data.ndim, *data.shape), dtype=np.float32)
    for axis, step in enumerate(spacing.tolist()):
        along, into = (part.swapaxes(0, data.ndim - 1 - axis) for part in (data, out[axis]))
        np.subtract(along[2:], along[:-2], out=into[1:-1])
        out[axis] *= 0.5 / step
    out[np.isnan(out)] = 0
    return out
