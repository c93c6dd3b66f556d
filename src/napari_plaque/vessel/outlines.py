"""Masks to outlines and back. Points are (row, column), with 0 the middle of the first pixel."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from contourpy import FillType, contour_generator
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray, Mask

LEAST_SHARPNESS = 0.1
_MARGIN = 2


class Ring(NamedTuple):
    points: Floats
    is_hole: bool


def trace_rings(field: Floats) -> list[Ring]:
    """The sub-pixel borders of where `field` is positive. Each outer ring precedes its holes."""
    if not (field > 0).any():
        return []
    closed = np.pad(field, 1, constant_values=-field.max())
    regions = contour_generator(z=closed, fill_type=FillType.OuterOffset).filled(0, np.inf)
    return [
        Ring(np.asarray(points[:-1, ::-1] - 1), is_hole=index > 0)
        for joined, offsets in zip(regions[0], regions[1], strict=True)
        for index, points in enumerate(np.split(np.asarray(joined), np.asarray(offsets)[1:-1]))
    ]


def label_rings(labels: LabelArray, sharpness: Floats) -> Iterator[tuple[int, Ring]]:
    """The borders of each label, nearer to whichever side won its label less clearly.

    The border of all labels together was drawn, not estimated, so there they run smoothly.
    """
    padded = np.pad(labels, _MARGIN)
    strength = np.pad(sharpness, _MARGIN).clip(LEAST_SHARPNESS)
    filled = ndimage.binary_fill_holes(padded)
    # Apart, so that a thin wall is not blurred away between its two sides.
    sides = [_smooth_field(filled), _smooth_field((padded > 0) | ~filled)]
    for label in np.unique(labels[labels > 0]).tolist():
        for points, is_hole in trace_rings(np.where(padded == label, strength, -strength)):
            for field in sides:
                _slide_onto(points, field)
            yield label, Ring(points - _MARGIN, is_hole)


def smooth_rings(mask: Mask) -> list[Ring]:
    """Borders without a staircase, which still enclose just the mask's pixel centers."""
    rings = trace_rings(_smooth_field(np.pad(mask, _MARGIN)))
    return [ring._replace(points=ring.points - _MARGIN) for ring in rings]


def _smooth_field(mask: Mask) -> Floats:
    blurred = ndimage.gaussian_filter(mask.astype(np.float32), 1.0) - 0.5
    return np.where(mask, blurred.clip(min=0.01), blurred.clip(max=-0.01))


def _slide_onto(points: Floats, field: Floats) -> None:
    """Each point lies between two pixel centers. Move it to where the field is 0 between them."""
    first, second = (end(points.round(9)).astype(int) for end in (np.floor, np.ceil))
    here, there = field[tuple(first.T)], field[tuple(second.T)]
    crosses = here * there < 0
    share = here[crosses] / (here - there)[crosses]
    points[crosses] = first[crosses] + share[:, None] * (second - first)[crosses]
