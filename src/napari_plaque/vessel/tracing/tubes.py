"""A lumen mask as tubes: chains of discs, one for the main vessel and one for each branch."""

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.vessel.tracing.masks import Disc, distance_from, distance_to, highest_place

# A bulge that reaches this far beyond the discs found so far is a branch about to leave.
BULGE_MM = 1.5
BULGE_RADIUS_MM = 1.0

Tube = dict[int, Disc]


def find_tubes(lumen: Mask, spacing: Floats) -> list[Tube]:
    tubes: list[Tube] = []
    for index, mask in enumerate(lumen):
        discs = _discs(mask, spacing[1:])
        ends = [tube for tube in tubes if index - 1 in tube]
        pairs = sorted(
            (_unlikeness(tube[index - 1], disc), end, number)
            for end, tube in enumerate(ends)
            for number, disc in enumerate(discs)
        )
        free = dict(enumerate(discs))
        for unlikeness, end, number in pairs:
            if unlikeness < 1 and number in free and index not in ends[end]:
                ends[end][index] = free.pop(number)
        tubes += [{index: disc} for disc in free.values()]
    return tubes


def _unlikeness(first: Disc, second: Disc) -> float:
    change = np.hypot(*(first.center - second.center)) + abs(first.radius - second.radius)
    return float(change / (first.radius + second.radius + 1))


def _discs(mask: Mask, pixel: Floats) -> list[Disc]:
    discs = []
    pieces, count = ndimage.label(mask)
    for number in range(1, count + 1):
        piece = pieces == number
        depth = distance_to(~np.pad(piece, 1), pixel)[1:-1, 1:-1]
        reach = depth
        while True:
            peak = highest_place(reach, pixel)
            radius = float(depth[tuple(np.round(peak / pixel).astype(int))])
            top = (reach > reach.max() - 0.3) & piece
            top &= distance_from(peak, mask.shape, pixel) <= radius / 2
            discs.append(Disc(np.argwhere(top).mean(axis=0) * pixel, radius))
            beyond = np.min(
                [distance_from(disc.center, mask.shape, pixel) - disc.radius for disc in discs], 0
            )
            reach = depth * ((beyond + depth >= BULGE_MM) & (depth >= BULGE_RADIUS_MM))
            reach *= beyond > -0.5 * depth
            if not reach.any():
                break
    return discs
