"""What the numbers of a vessel mask mean, judged artery by artery."""

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.vessel.pieces import SPECK_MM2

# A region is a ring if its holes are this large beside it.
LEAST_HOLE_SHARE = 0.1
_JUDGED_SLICES = 16


def settle_labels(mask: LabelArray, spacing: Floats) -> LabelArray:
    """No lumen is a ring, so an artery whose 1 is one has its wall under that number.

    Filled vessels that differ only in their number could be lumen or wall, and are refused.
    """
    outlines, _ = ndimage.label(mask.max(axis=0), np.ones((3, 3)))
    settled, single = mask, set()
    for number, (rows, columns) in enumerate(ndimage.find_objects(outlines), start=1):
        own = outlines[rows, columns] == number
        labels = mask[:, rows, columns] * own
        ones, twos = labels == LUMEN, labels == WALL
        if ones.any() and (enclosed := _enclosed_by_rings(labels)) is not None:
            settled = mask.copy() if settled is mask else settled
            settled[:, rows, columns][ones] = WALL
            settled[:, rows, columns][twos] = LUMEN if enclosed else WALL
        if not (ones.any() and twos.any()) and own.sum() * spacing[1:].prod() >= SPECK_MM2:
            single.add(int((settled[:, rows, columns] * own).max()))
    if single >= {LUMEN, WALL}:
        raise PlaqueError(
            "In the vessel mask one artery is all 1 (lumen) and another all 2 (wall), so the "
            "numbers seem to name the arteries. Give each a lumen (1) and a wall (2), or write "
            '"vessel 1" = "wall" and "vessel 2" = "wall" under [labels] in case.toml.'
        )
    return settled


def _enclosed_by_rings(labels: LabelArray) -> bool | None:
    """Whether the 2 lies mostly within rings of 1. None if the 1 is no ring on most slices."""
    drawn = np.flatnonzero((labels == LUMEN).any(axis=(1, 2)))
    planes = labels[drawn[:: 1 + len(drawn) // _JUDGED_SLICES]]
    ones = planes == LUMEN
    holes = np.stack([ndimage.binary_fill_holes(plane) for plane in ones]) & ~ones
    if np.mean(holes.sum(axis=(1, 2)) > LEAST_HOLE_SHARE * ones.sum(axis=(1, 2))) <= 0.5:
        return None
    return bool(2 * (planes[holes] == WALL).sum() > (planes == WALL).sum())
