"""Carry what the reader has drawn on one slice to the slices around it."""

import numpy as np

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.vessel.tracing.masks import distance_to, in_use, nest, signed_distance

# A correction fades over this length along the stack.
FADING_MM = 8.0
# Of what then still differs from the drawn contour, this share goes too.
DRAWN_SHARE = 0.3
SAME_LUMEN_MM = 1.5
# Sideways mm per mm along the stack by which a specimen's border may have moved.
BORDER_DRIFT = 0.3


def toward_drawn(labels: LabelArray, drawn: LabelArray, spacing: Floats) -> LabelArray:
    """Move each outer contour as the reader moved it on the slices nearby.

    `labels` holds the tracer's own outline on the drawn slices too.
    """
    pixel, guides = spacing[1:], np.flatnonzero(in_use(drawn == WALL) & in_use(labels))
    if not guides.size:
        return labels
    wanted, traced = (
        [signed_distance(each[at] > 0, pixel) for at in guides] for each in (drawn, labels)
    )
    lumens = [signed_distance(labels[at] == LUMEN, pixel) for at in guides]
    guided = labels.copy()
    for index in np.flatnonzero(in_use(labels) & ~in_use(drawn)):
        shares = np.exp(-((np.abs(guides - index) * spacing[0] / FADING_MM) ** 4))
        to_lumen = signed_distance(labels[index] == LUMEN, pixel)
        to_outer = moved = signed_distance(labels[index] > 0, pixel)
        for number in np.flatnonzero(shares > 0.01):
            # Never past the drawn contour: this slice may not share the other's mistake.
            gap = wanted[number] - to_outer
            change = np.clip(wanted[number] - traced[number], gap.clip(max=0), gap.clip(min=0))
            change += DRAWN_SHARE * (gap - change)
            # Where the lumen itself has moved or forked, the drawn slice says little.
            alike = np.exp(-np.square((to_lumen - lumens[number]) / SAME_LUMEN_MM))
            moved = moved + shares[number] / max(shares.sum(), 1) * alike * change
        guided[index] = nest(to_lumen < 0, moved < 0)
    return guided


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
