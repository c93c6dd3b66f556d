"""Carry what the reader has drawn on one slice to the slices around it."""

import numpy as np

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.vessel.tracing.masks import distance_to, in_use, signed_distance

# A drawn contour's share in its neighbors', which fades over this length along the stack.
DRAWN_SHARE = 0.5
FADING_MM = 4.0
SAME_LUMEN_MM = 1.0
# Sideways mm per mm along the stack by which a specimen's border may have moved.
BORDER_DRIFT = 0.3


def toward_drawn(to_outer: Floats, to_lumen: Floats, drawn: LabelArray, spacing: Floats) -> Floats:
    """The signed distance to the outer contour, blended with the contours drawn nearby."""
    change, total = np.zeros_like(to_outer), np.zeros(len(drawn))
    for index in np.flatnonzero(in_use(drawn)):
        away_mm = np.abs(np.arange(len(drawn)) - index) * spacing[0]
        share = DRAWN_SHARE * np.exp(-away_mm / FADING_MM)
        gap = signed_distance(drawn[index] > 0, spacing[1:]) - to_outer
        # Where the lumen itself has moved or forked, the drawn slice says little.
        moved = np.square((to_lumen - to_lumen[index]) / SAME_LUMEN_MM)
        change += share[:, None, None] * np.exp(-moved) * gap
        total += share
    return np.asarray(to_outer + change / total.clip(min=1)[:, None, None])


def carry_corrections(
    labels: LabelArray, fixed: LabelArray, spacing: Floats, progress: Progress
) -> LabelArray:
    """Make the reader's changes on nearby slices too, where those have the same mistake."""
    carried, drawn = labels.copy(), np.flatnonzero(in_use(fixed == WALL))
    away = np.abs(np.arange(len(labels))[:, None] - drawn)
    for number, _ in progress.each(range(len(drawn))):
        wanted, traced = fixed[drawn[number]], labels[drawn[number]]
        depth = sum(distance_to(wanted != label, spacing[1:]) for label in (0, LUMEN, WALL))
        for other in np.flatnonzero(away.argmin(axis=1) == number):
            # A border may have moved on the way, so only what lies deep enough is certain.
            certain = depth > BORDER_DRIFT * away[other, number] * spacing[0]
            np.copyto(carried[other], wanted, where=certain & (labels[other] == traced))
    return carried
