"""The outer wall around known lumens.

Plaque has stronger edges within it than around it, but an artery stays nearly round and changes
slowly along its length. So the best stack of ovals is found first, and then bent to the edges.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray, Mask
from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import WALL
from napari_plaque.vessel.tracing import rays
from napari_plaque.vessel.tracing.appearance import wall_map
from napari_plaque.vessel.tracing.guidance import toward_drawn
from napari_plaque.vessel.tracing.masks import Disc, in_use, signed_distance
from napari_plaque.vessel.tracing.ovals import best_ovals
from napari_plaque.vessel.tracing.tubes import find_tubes

REACH_MM = 15.0
THINNEST_MM = 0.6
# By round, the weights of an edge, of a fall in likeness to wall, and of enclosing what looks like
# wall. The first round knows the wall only from the band beside the lumen, so it trusts edges.
ROUNDS = ((1.0, 0.5, 0.0), (0.5, 1.0, 0.15), (0.5, 1.0, 0.15))
DRAWN_WEIGHTS = (0.0, 3.0, 0.0)
DRAWN_TRUST = 4.0
# Edges this many times steeper than usual are all equally good.
SATURATION = 2.0
HIDDEN_GAIN = 0.3
# An oval may bend this far, at these costs per mm², to edges that last this long along the stack.
BEND_MM = 1.2
STIFFNESS = 6.0
PULL = 0.15
ALONG_MM = 1.5
FILLET_MM = 1.0
# A wall is in doubt if its border's mean edge is weaker, or if it changed more since round one.
CLEAR_EDGE = 0.6
STEADY_SHARE = 0.09


class Walls(NamedTuple):
    """`outer` includes the lumen. `doubtful` has an entry for each slice."""

    outer: Mask
    doubtful: Mask


class _Fan(NamedTuple):
    """What the rays from one disc meet, by (ray, radius)."""

    to_lumen: Floats
    edges: Floats
    hidden: Mask


def find_walls(
    signals: Floats, lumen: Mask, drawn: LabelArray, spacing: Floats, progress: Progress
) -> Walls:
    """`signals` is (contrast, slice, row, column); `drawn` holds the slices that the user fixed."""
    pixel = spacing[1:]
    tubes = find_tubes(lumen, spacing)
    to_lumen = np.stack([signed_distance(mask, pixel) for mask in lumen])
    # A slice on which only the lumen was drawn says nothing of the wall.
    drawn = drawn * in_use(drawn == WALL)[:, None, None]
    is_drawn = in_use(drawn)
    fans = [
        {at: _fan(signals[:, at], to_lumen[at], pixel, disc) for at, disc in tube.items()}
        for tube, _ in progress.part(0, 0.2).each(tubes)
    ]
    to_outer, walls = to_lumen - 1.0, []
    for weights, step in progress.part(0.2, 1).each(ROUNDS):
        likeness = _likeness(signals, to_lumen, to_outer, drawn, pixel)
        loops: list[list[Mask]] = [[] for _ in lumen]
        edges: list[list[float]] = [[] for _ in lumen]
        for number, part in step.each(range(len(tubes))):
            tube, fan = tubes[number], fans[number]
            gains = np.stack(
                [
                    _gain(
                        fan[at],
                        likeness[at],
                        pixel,
                        disc,
                        DRAWN_WEIGHTS if is_drawn[at] else weights,
                    )
                    for at, disc in tube.items()
                ]
            )
            lumen_radii = np.array([disc.radius for disc in tube.values()])
            ovals = best_ovals(gains, lumen_radii, spacing[0], part)
            for at, radii in zip(tube, _bend(gains, ovals, spacing[0]), strict=True):
                loops[at].append(rays.fill_loop(tube[at].center, radii, lumen.shape[1:], pixel))
                edges[at].append(float(rays.at_radii(fan[at].edges, radii[:, None]).mean()))
        to_outer = np.stack([_join(*each, pixel) for each in zip(loops, to_lumen, strict=True)])
        walls.append((to_outer < 0) & ~lumen)
    first, last = walls[0], walls[-1]
    changed, both = (
        (first ^ last).sum(axis=(1, 2)),
        first.sum(axis=(1, 2)) + last.sum(axis=(1, 2)),
    )
    to_outer = np.minimum(toward_drawn(to_outer, to_lumen, drawn, spacing), to_lumen - THINNEST_MM)
    is_faint = np.array([np.mean(each or 0) < CLEAR_EDGE for each in edges])
    return Walls(to_outer < 0, is_faint | (changed > STEADY_SHARE * both))


def _likeness(
    signals: Floats, to_lumen: Floats, to_outer: Floats, drawn: LabelArray, pixel: Floats
) -> Floats:
    """How much each voxel looks like the wall found so far. Drawn slices count most."""
    is_drawn, to_outer = in_use(drawn), to_outer.copy()
    for index in np.flatnonzero(is_drawn):
        to_outer[index] = signed_distance(drawn[index] > 0, pixel)
    wall = (to_lumen > 0.35) & (to_outer < -0.15)
    around = (to_outer > 0.4) & (to_outer < 2.0)
    likeness = wall_map(signals, wall, around, np.where(is_drawn, DRAWN_TRUST, 1))
    likeness[is_drawn] = ndimage.gaussian_filter(
        drawn[is_drawn] > 0, (0, *0.3 / pixel), output=np.float32
    )
    return likeness


def _fan(signals: Floats, to_lumen: Floats, pixel: Floats, disc: Disc) -> _Fan:
    radii = rays.radii_up_to(REACH_MM)
    away = rays.along_rays(to_lumen, pixel, disc.center, radii)
    tables = np.stack([rays.along_rays(image, pixel, disc.center, radii) for image in signals])
    slopes = np.nan_to_num(rays.slope(tables))
    slopes = ndimage.gaussian_filter1d(slopes, 0.7, axis=1, mode="wrap")
    clear = away > 1.5
    usual = np.median(np.abs(slopes[:, clear]), axis=1) if clear.any() else np.ones(len(slopes))
    power = np.square(slopes / (1.5 * usual[:, None, None] + 0.02))
    # Close to the lumen its own border outshines everything; only a fall in signal counts there,
    # or a rise above soft tissue, as into fat that was not suppressed.
    into_fat = (tables > 1.05) & (away > THINNEST_MM)
    power *= np.where((slopes > 0) & ~into_fat, (away - 0.9) / 0.4, 1).clip(0, 1)
    power *= np.where((tables[:, :, :1] > 1.3) & (slopes < 0), (away - 1.1) / 0.4, 1).clip(0, 1)
    strength = np.sqrt(power.sum(axis=0) / max(np.count_nonzero(usual), 1))
    # Where a ray runs on into the other branch, this one has no outer border of its own.
    own = radii <= disc.radius + 1.2
    hidden = ((away < 0) & ~own).any(axis=1, keepdims=True) & (away < 1.2)
    return _Fan(away, np.tanh(strength / SATURATION), hidden)


def _gain(
    fan: _Fan, likeness: Floats, pixel: Floats, disc: Disc, weights: tuple[float, ...]
) -> Floats:
    table = rays.along_rays(likeness, pixel, disc.center, rays.radii_up_to(REACH_MM))
    fall = -rays.slope(table)
    held = np.cumsum((table - 0.5).clip(max=0.15) * (fan.to_lumen > 0.7), axis=1) * rays.STEP_MM
    gain = weights[0] * fan.edges + weights[1] * fall + weights[2] * held
    gain = np.where(fan.to_lumen < THINNEST_MM, fan.to_lumen.clip(-1) - THINNEST_MM, gain)
    return np.where(fan.hidden, HIDDEN_GAIN, gain)


def _bend(gains: Floats, ovals: Floats, slice_mm: float) -> Floats:
    """Move each oval onto nearby edges, where the neighboring slices agree."""
    offsets = rays.radii_up_to(2 * BEND_MM + rays.STEP_MM / 2) - BEND_MM
    loops = ovals
    for last in (False, True):
        bands = np.stack(list(map(rays.at_radii, gains, loops[..., None] + offsets)))
        bands = ndimage.gaussian_filter1d(bands, ALONG_MM / slice_mm, axis=0, mode="nearest")
        loops = loops + rays.best_loop(bands - PULL * offsets**2, STIFFNESS) - BEND_MM
        loops = rays.smooth_loop(loops) if last else rays.low_pass(loops, 3)
    return loops


def _join(loops: list[Mask], to_lumen: Floats, pixel: Floats) -> Floats:
    """The signed distance to all loops together, with the crease between two of them rounded."""
    joined = to_lumen - THINNEST_MM
    distances = np.sort([signed_distance(loop, pixel) for loop in loops], axis=0)
    if len(loops) > 1:
        overlap = (FILLET_MM - (distances[1] - distances[0])).clip(min=0)
        distances[0] -= overlap**2 / (4 * FILLET_MM)
    return np.minimum(joined, distances[0]) if loops else joined
