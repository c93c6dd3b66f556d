"""Where each wall voxel lies between the lumen and the outside, within its slice."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray, Mask
from napari_plaque.core.tissues import LUMEN, WALL

# An unlabelled hole this large in a wall with no lumen is its lumen.
HOLE_AS_LUMEN_MM2 = 1.0
_EIGHT = np.ones((3, 3))


class Morphology(NamedTuple):
    """Millimeters, one entry per wall voxel in array order."""

    thickness: Floats
    to_lumen: Floats
    to_outside: Floats


def measure_morphology(vessel: LabelArray, spacing: Floats) -> Morphology:
    """Thickness is the sum of the distances to the two nearest borders.

    Between two lumens those are the lumens. A wall with no lumen is taken as closed on its
    deepest point.
    """
    maps = np.zeros((3, *vessel.shape), dtype=np.float32)
    for index, labels in enumerate(vessel):
        pieces, _ = ndimage.label(labels, _EIGHT)
        for number, box in enumerate(ndimage.find_objects(pieces), start=1):
            piece = pieces[box] == number
            found = _piece_maps(np.pad(labels[box] * piece, 1), spacing[1:])
            maps[:, index, box[0], box[1]][:, piece] = found[:, 1:-1, 1:-1][:, piece]
    return Morphology(*maps[:, vessel == WALL])


def _piece_maps(labels: LabelArray, pixel: Floats) -> Floats:
    def distance_to(border: Mask) -> Floats:
        # The border runs half a pixel before the first center beyond it.
        return np.asarray(ndimage.distance_transform_edt(~border, pixel) - pixel.min() / 2)

    gaps, _ = ndimage.label(labels == 0)
    to_outside = distance_to(gaps == gaps[0, 0])
    lumen = labels == LUMEN
    if not lumen.any():
        is_large = np.bincount(gaps.ravel()) * pixel.prod() >= HOLE_AS_LUMEN_MM2
        is_large[[0, gaps[0, 0]]] = False
        lumen = is_large[gaps]
    lumens, count = ndimage.label(lumen, _EIGHT)
    to_lumens = [distance_to(lumens == number) for number in range(1, count + 1)]
    to_lumens = to_lumens or [to_outside.max() - to_outside]
    nearest_two = np.sort([to_outside, *to_lumens], axis=0)[:2]
    return np.stack([nearest_two.sum(axis=0), np.min(to_lumens, axis=0), to_outside])
