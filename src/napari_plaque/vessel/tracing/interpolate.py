"""Fill the slices between drawn ones."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray, Mask
from napari_plaque.vessel.tracing.masks import drawn_lumen, nest, signed_distance


def interpolate_slices(labels: LabelArray, spacing: Floats) -> LabelArray:
    """One artery's labels with every empty slice between two drawn ones filled in."""
    filled = labels.copy()
    pixel = np.asarray(spacing[1:], dtype=float)
    for below, above in pairwise(np.flatnonzero(labels.any(axis=(1, 2)))):
        if above - below > 1:
            shares = np.arange(1, above - below) / (above - below)
            ends = labels[[below, above]]
            outers = _morph(
                np.stack([ndimage.binary_fill_holes(end) for end in ends]), shares, pixel
            )
            lumens = _morph(np.stack([drawn_lumen(end) for end in ends]), shares, pixel)
            filled[below + 1 : above] = list(map(nest, lumens, outers))
    return filled


def _morph(ends: Mask, shares: Floats, pixel: Floats) -> Mask:
    between = np.zeros((len(shares), *ends.shape[1:]), dtype=bool)
    if not ends.any(axis=(1, 2)).all():
        return between
    first, last = (signed_distance(end, pixel) for end in ends)
    travel = np.subtract(*(np.argwhere(end).mean(axis=0) for end in ends[::-1]))
    for mask, share in zip(between, shares, strict=True):
        blend = (1 - share) * ndimage.shift(first, share * travel, order=1, mode="nearest")
        blend += share * ndimage.shift(last, (share - 1) * travel, order=1, mode="nearest")
        mask[:] = blend < 0
    return between
