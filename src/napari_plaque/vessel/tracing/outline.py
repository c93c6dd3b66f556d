"""Lumen and wall on the reference's own pixels, around lumens that are roughly known."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask, Window
from napari_plaque.core.windows import window_start, window_stop
from napari_plaque.vessel.tracing.masks import distance_to, nest
from napari_plaque.vessel.tracing.network import PATCH, PIXEL_MM
from napari_plaque.vessel.tracing.patches import (
    Lumen,
    Stack,
    patch_corner,
    patch_mask,
    scaled,
    softmax,
)

# Two lumens share a patch when they lie within this span.
SHARED_PATCH_MM = 22.0
# A wall begins to be plaque at the first thickness, and surely is at the second.
PLAQUE_MM = (1.2, 2.2)
# For two expected Dice scores of the wall, the log odds that a plaque on one slice must have.
PLAQUE_LOG_ODDS = (0.75, 0.85), (2.5, 0.8)


class Outline(NamedTuple):
    """One slice. `vessel` is the probability of lumen or wall, and `depth` is mm from the lumen."""

    lumen: Mask
    vessel: Floats
    depth: Floats
    expected_dice: tuple[float, float]


def outline(stack: Stack, index: int, lumens: Sequence[Lumen], window: Window) -> Outline | None:
    points = np.concatenate([each.points for each in lumens])
    is_compact = np.ptp(points, axis=0).max() * PIXEL_MM <= SHARED_PATCH_MM
    lumen, vessel, rough = np.zeros(
        (3, *(window_stop(window) - window_start(window))[1:]), dtype=np.float32
    )
    # Thin slices differ so little that two views of each are not worth the time.
    ways = (1, -1) if stack.step == 1 else (1,)
    for group in [lumens] if is_compact else [[each] for each in lumens]:
        points = np.concatenate([each.points for each in group])
        corner = patch_corner((points.min(axis=0) + points.max(axis=0)) / 2)
        here = patch_mask(group, corner)
        views = [
            stack.network(stack.channels(index, way, corner, here=here), 1 - way) for way in ways
        ]
        logits = np.mean(views, axis=0)
        odds = [to_window(each, corner, stack.zoom, window, -PATCH) for each in logits - logits[0]]
        odds[0][:] = 0
        probability = softmax(np.array(odds))
        np.maximum(lumen, probability[1], out=lumen)
        np.maximum(vessel, 1 - probability[0], out=vessel)
        rough += to_window(here.astype(np.float32), corner, stack.zoom, window)
    found = _touching(lumen > np.maximum(vessel - lumen, 1 - vessel), rough > 0.5)
    if not found.any():
        return None
    expected = _expected_dice(lumen, found), _expected_dice(vessel - lumen, (vessel > 0.5) & ~found)
    return Outline(found, vessel, distance_to(found, stack.spacing[1:]), expected)


def labels_of(outlines: Mapping[int, Outline], index: int, step: int) -> LabelArray:
    """Plaque runs along the artery, so one that neither neighboring slice has needs better odds."""
    own = outlines[index]
    is_continued = any(
        ((other.vessel > 0.5) & (other.depth > PLAQUE_MM[1]) & (own.vessel > 0.5)).any()
        for other in filter(None, (outlines.get(index - step), outlines.get(index + step)))
    )
    odds = 0 if is_continued else np.interp(own.expected_dice[1], *PLAQUE_LOG_ODDS)
    needed = expit(np.interp(own.depth, PLAQUE_MM, (0, odds)))
    return nest(own.lumen, _touching(own.vessel > needed, own.lumen))


def to_window(
    patch: Floats, corner: Array, zoom: Floats, window: Window, beyond: float = 0
) -> Floats:
    _, rows, columns = window
    size = rows.stop - rows.start, columns.stop - columns.start
    first = window_start(window)[1:] / zoom - corner
    return scaled(patch, first, 1 / zoom, size, cv2.INTER_LINEAR, beyond)


def _touching(mask: Mask, other: Mask) -> Mask:
    """The pieces of a mask that overlap the other, with their holes filled."""
    _, pieces = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    kept = np.isin(pieces, np.unique(pieces[mask & other])).view(np.uint8)
    borders, _ = cv2.findContours(kept, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(kept, borders, -1, (1,), cv2.FILLED) > 0)


def _expected_dice(probability: Floats, mask: Mask) -> float:
    return float(2 * probability[mask].sum() / (probability.sum() + mask.sum()))
