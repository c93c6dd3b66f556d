"""Distances within one slice, in mm."""

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.tissues import LUMEN, WALL

FAR_MM = 100.0


def in_use(stack: Array) -> Mask:
    """Which slices hold anything."""
    return np.asarray(stack.any(axis=(1, 2)))


def distance_to(mask: Mask, pixel: Floats) -> Floats:
    if not mask.any():
        return np.full(mask.shape, FAR_MM)
    return np.asarray(ndimage.distance_transform_edt(~mask, pixel))


def signed_distance(mask: Mask, pixel: Floats) -> Floats:
    """Millimeters outside the mask's border, which runs between pixels; negative within."""
    half = pixel.min() / 2
    inside, outside = distance_to(~mask, pixel), distance_to(mask, pixel)
    return np.asarray(np.where(mask, half - inside, outside - half))


def distance_from(point: Floats, shape: tuple[int, ...], pixel: Floats) -> Floats:
    rows, columns = (np.arange(size) * step for size, step in zip(shape, pixel, strict=True))
    return np.asarray(np.hypot(rows[:, None] - point[0], columns - point[1]))


def drawn_lumen(labels: LabelArray) -> Mask:
    """The lumen of one slice or, where only a ring of wall was drawn, what that encloses."""
    lumen = labels == LUMEN
    return np.asarray(lumen if lumen.any() else ndimage.binary_fill_holes(labels) & (labels == 0))


def nest(lumen: Mask, outer: Mask) -> LabelArray:
    """Labels of one slice, with at least one pixel of wall beside every lumen pixel."""
    closed = outer | ndimage.binary_dilation(lumen)
    return np.select([lumen, closed], [LUMEN, WALL]).astype(np.uint8)
