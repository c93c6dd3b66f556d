"""Which connected pieces of a vessel mask belong to one artery."""

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, Mask

# How far an artery may stray in-plane across skipped slices.
STRAY_MM = 2.0
STRAY_PER_SKIPPED_MM = 0.5
MAX_STRAY_MM = 12.0
# A speck is small both in itself and beside the widest piece.
SPECK_MM2 = 10.0
SPECK_SHARE = 0.1


def group_pieces(mask: Mask, spacing: Floats) -> list[Array]:
    """The (slice, row, column) indices of each artery's voxels."""
    numbered, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    found = ndimage.value_indices(numbered, ignore_value=0)
    pieces = [np.column_stack(indices) for indices in found.values()]
    areas = np.array([np.bincount(piece[:, 0]).max() for piece in pieces]) * spacing[1:].prod()
    is_speck = areas < min(SPECK_MM2, SPECK_SHARE * areas.max())
    places = [piece * spacing for piece in pieces]
    solid = np.flatnonzero(~is_speck)
    artery_of = np.arange(len(pieces))
    for first in solid:
        for second in solid[solid != first]:
            if artery_of[first] != artery_of[second] and _leads_to(places[first], places[second]):
                artery_of[artery_of == artery_of[second]] = artery_of[first]
    for speck in np.flatnonzero(is_speck):
        middle = places[speck].mean(axis=0)
        gaps = [np.square(places[piece] - middle).sum(axis=1).min() for piece in solid]
        artery_of[speck] = artery_of[solid[np.argmin(gaps)]]
    return [
        np.concatenate([pieces[index] for index in np.flatnonzero(artery_of == artery)])
        for artery in np.unique(artery_of)
    ]


def _leads_to(piece: Floats, other: Floats) -> bool:
    """Whether `other` lies ahead of one of the piece's two ends."""
    for end, outward in ((piece[:, 0].max(), 1), (piece[:, 0].min(), -1)):
        middle = piece[piece[:, 0] == end, 1:].mean(axis=0)
        ahead = (other[:, 0] - end) * outward
        stray = np.linalg.norm(other[:, 1:] - middle, axis=1)
        allowed = np.minimum(STRAY_MM + STRAY_PER_SKIPPED_MM * ahead, MAX_STRAY_MM)
        runs_alongside = (ahead == 0).any()
        if ((ahead > 0) & (stray <= (STRAY_MM if runs_alongside else allowed))).any():
            return True
    return False
