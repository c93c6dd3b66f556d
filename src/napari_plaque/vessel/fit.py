"""Whether a vessel mask was drawn on these images."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.filters import gaussian_in_slices

# A mask drawn by eye lies this near to its edges. Others are sought from twice as far to the reach.
NEAR_MM = 1.0
REACH_MM = 6.0
_MOST_SLICES, _MOST_PIXELS = 6, 1000


def fits_images(labels: LabelArray, images: Iterable[Floats], spacing: Floats) -> bool:
    """A mask from another scan finds better edges a few millimeters away than where it lies."""
    drawn = np.flatnonzero(labels.any(axis=(1, 2)))
    chosen = drawn[:: -(-len(drawn) // _MOST_SLICES)]
    borders = ndimage.morphological_gradient(labels[chosen], size=(1, 3, 3)) > 0
    slices, *pixels = (axis[:: 1 + borders.sum() // _MOST_PIXELS] for axis in np.nonzero(borders))
    if not slices.size:
        return True
    tensor = np.zeros((3, *borders.shape), dtype=np.float32)
    for image in images:
        slope = np.nan_to_num(np.gradient(image[chosen], axis=(1, 2)))
        size = np.hypot(*slope)
        # A real neck's strongest edges are not the artery's, so an edge counts by its direction.
        tensor += _products(slope / (size + (size.mean() or 1)))
    levels = np.take([0.0, 2.0, 1.0], labels[chosen])
    normals = np.array(np.gradient(gaussian_in_slices(levels, 1.0), axis=(1, 2)))
    normals = normals[:, slices, pixels[0], pixels[1]]
    normals /= np.hypot(*normals) + 1e-9
    steps = np.arange(-REACH_MM, REACH_MM + NEAR_MM, NEAR_MM)
    shifts = np.array([*product(steps, steps)])
    rows, columns = (
        (at + np.round(shift / mm).astype(int)[:, None]).clip(0, size - 1)
        for at, shift, mm, size in zip(pixels, shifts.T, spacing[1:], labels.shape[1:], strict=True)
    )
    places = (slices * labels.shape[1] + rows) * labels.shape[2] + columns
    pairs = zip(tensor, _products(normals), strict=True)
    scores = np.sum([part.take(places) @ weights for part, weights in pairs], axis=0)
    distances = np.hypot(*shifts.T)
    return bool(scores[distances <= NEAR_MM].max() >= scores[distances > 2 * NEAR_MM].max())


def _products(vectors: Floats) -> Floats:
    """The dot product of two of these is the square of that of their vectors."""
    return np.stack([vectors[0] ** 2, vectors[1] ** 2, 2**0.5 * vectors[0] * vectors[1]])
