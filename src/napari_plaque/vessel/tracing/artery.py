"""Trace an artery in vivo from one click."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray, Mask, Window
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import grow, window_between, window_start
from napari_plaque.vessel.tracing.follow import Course
from napari_plaque.vessel.tracing.guidance import toward_drawn
from napari_plaque.vessel.tracing.interpolate import interpolate_slices
from napari_plaque.vessel.tracing.masks import in_use
from napari_plaque.vessel.tracing.network import Network
from napari_plaque.vessel.tracing.outline import labels_of, outline, to_window
from napari_plaque.vessel.tracing.patches import (
    Lumen,
    Stack,
    lumens_in,
    patch_corner,
    patch_mask,
    scaled,
)
from napari_plaque.vessel.tracing.result import UNSURE_FROM, Tracing, clicked_voxel

Sampler = Callable[[Window, LabelArray, Progress], Sequence[Floats]]

# The window holds this much around the lumen first found, which is room for the other branch.
SURROUNDINGS_MM = 22.0
# Blood is dark when its signal is under this share of the wall's.
DARK_BLOOD = 0.85
# A slice is unsure when the Dice that the network expects of it is lower, for lumen or wall.
EXPECTED_DICE = (0.9, 0.855)
# A carotid is round on some slices and of this size. Veins are flat or wider, bone is neither.
ROUND = 0.7
CAROTID_WIDTH_MM = (3.6, 9.0)


def trace_artery(
    sample: Sampler | None,
    reference: Volume,
    click: ArrayLike,
    *,
    contrast: str,
    fixed: LabelArray,
    occupied: Mask,
    progress: Progress = SILENT,
) -> Tracing:
    """Lumen and wall of the artery at `click`, a (slice, row, column) of upright `reference`.

    `contrast` names the reference. Where there are others, `sample` gives all of them in a window,
    aligned around a rough mask. Slices of `fixed` that hold labels are returned unchanged and
    guide the others. `occupied` is never taken.
    """
    grid, is_fixed = reference.grid, in_use(fixed)
    index, *pixel = clicked_voxel(click, grid.shape)
    stack = Stack(Network(), [reference.data], grid.spacing)
    place, own = np.array(pixel) / stack.zoom, np.flatnonzero(is_fixed).tolist()
    seeds = [lumen for at in own for lumen in _drawn_lumens(fixed[at], at, stack.zoom)]
    if not is_fixed[index]:
        if (clicked := stack.at_click(index, place)) is None:
            raise PlaqueError(
                f"No lumen was found at that point on {contrast}. Click the middle of the lumen on "
                "a slice where it is clear, or draw it there and trace again."
            )
        seeds.insert(0, clicked)
    if not seeds:
        raise PlaqueError("That slice was drawn without a lumen. Click the lumen on another slice.")

    def is_taken(lumen: Lumen) -> bool:
        row, column = (lumen.center * stack.zoom).round().clip(0, np.subtract(grid.shape[1:], 1))
        return bool(occupied[lumen.index, int(row), int(column)])

    course = Course(stack, own, is_taken).follow(
        seeds, progress.part(0, 0.2, "Following the lumen")
    )
    if sample:
        window = _window_around(course, grid)
        images = sample(window, _rough_mask(course, window), progress.part(0.2, 0.45, "Aligning"))
        stack = Stack(stack.network, images, grid.spacing, window_start(window)[1:])
        stack.is_dark = _is_dark(stack, course)
        if not is_fixed[index]:
            seeds[0] = stack.at_click(index, place) or seeds[0]
        course = Course(stack, own, is_taken).follow(seeds, progress.part(0.45, 0.6))
    else:
        stack.is_dark = _is_dark(stack, course)
    course.add_branch(grid, progress.part(0.6, 0.7))

    window = _window_around(course, grid)
    labels = np.zeros(grid.crop(window).shape, dtype=np.uint8)
    expected = np.zeros((len(labels), 2))
    outlines = {
        at: found
        for at, _ in progress.part(0.7, 0.95, "Finding the wall").each(_slices(course))
        if (found := outline(stack, at, _lumens_near(course, at), window))
    }
    for at, found in outlines.items():
        labels[at], expected[at] = labels_of(outlines, at, stack.step), found.expected_dice
    drawn = fixed[window]
    labels = toward_drawn(labels, drawn, grid.spacing)
    labels[is_fixed] = drawn[is_fixed]
    labels = interpolate_slices(labels, grid.spacing)
    labels[occupied[window] & ~is_fixed[:, None, None]] = 0

    automatic = np.flatnonzero(in_use(labels) & ~is_fixed).tolist()
    unseen = [at for at in automatic if not _shows_wall(stack, at, course)]
    expected[unseen, 1] = 1
    doubt = ((1 - expected) / np.subtract(1, EXPECTED_DICE)).max(axis=1)
    doubt = doubt / (doubt + 1 / UNSURE_FROM - 1)
    if not (own or is_like_carotid([found[0] for found in course.lumens.values()])):
        doubt = doubt.clip(min=UNSURE_FROM)
    breaks = [at for at in (min(course.lumens), max(course.lumens)) if 0 < at < len(labels) - 1]
    doubt[breaks] = doubt[breaks].clip(min=UNSURE_FROM)
    progress.report(1)
    return Tracing(window, labels, {at: float(doubt[at]) for at in automatic}, unseen)


def is_like_carotid(lumens: Sequence[Lumen]) -> bool:
    widths, (narrowest, widest) = [each.width for each in lumens], CAROTID_WIDTH_MM
    is_sized = max(widths) >= narrowest and np.median(widths) <= widest
    return bool(is_sized and np.percentile([each.roundness for each in lumens], 75) >= ROUND)


def _drawn_lumens(labels: LabelArray, index: int, zoom: Floats) -> list[Lumen]:
    size = np.ceil(labels.shape / zoom).astype(int).tolist()
    lumen = (labels == LUMEN).astype(np.float32)
    return lumens_in(scaled(lumen, np.zeros(2), zoom, size, cv2.INTER_LINEAR, 0), index, (0, 0))


def _slices(course: Course) -> list[int]:
    """The slices with a lumen, and the thin ones that were stepped over between two of them."""
    found = set(course.lumens)
    for below, above in pairwise(course.visited):
        if below in course.lumens and above in course.lumens:
            found.update(range(below, above))
    return sorted(found)


def _lumens_near(course: Course, index: int) -> list[Lumen]:
    return course.lumens[min(course.lumens, key=lambda at: abs(at - index))]


def _window_around(course: Course, grid: Grid) -> Window:
    """All slices, cut to the artery's surroundings."""
    lumens = [each for found in course.lumens.values() for each in found]
    centers = np.array([(each.index, *each.center * course.stack.zoom) for each in lumens])
    box = window_between(centers.min(axis=0), centers.max(axis=0) + 1)
    return grow(box, (grid.shape[0], *SURROUNDINGS_MM / grid.spacing[1:]), grid.shape)


def _rough_mask(course: Course, window: Window) -> LabelArray:
    """The lumen in a wall of 1.5 mm. Beyond the artery's ends it runs straight on."""
    masks = []
    for index in range(len(course.stack)):
        lumens = _lumens_near(course, index)
        corner = patch_corner(lumens[0].center)
        lumen = patch_mask(lumens, corner).astype(np.float32)
        both = lumen + cv2.dilate(lumen, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)))
        both = to_window(both, corner, course.stack.zoom, window)
        masks.append(np.select([both > 1.5, both > 0.5], [LUMEN, WALL]))
    return np.array(masks, dtype=np.uint8)


def _is_dark(stack: Stack, course: Course) -> Mask:
    """For each contrast, whether blood is darker than what lines it."""
    votes = np.zeros(len(stack.images))
    for index in sorted(course.lumens)[:: len(course.lumens) // 12 + 1]:
        lumen = course.lumens[index][0]
        corner = patch_corner(lumen.center)
        inside = patch_mask([lumen], corner)
        lining = ndimage.binary_dilation(inside, iterations=2) & ~inside
        patches = stack.patches(index, corner)
        blood, wall = (patches[:, where].mean(axis=1) for where in (inside, lining))
        votes += np.nan_to_num(np.sign(DARK_BLOOD * wall - blood))
    return votes > 0


def _shows_wall(stack: Stack, index: int, course: Course) -> bool:
    """Whether a dark-blood contrast covers the artery on this slice."""
    if stack.is_dark[0]:
        return True
    center = _lumens_near(course, index)[0].center.round()
    return bool((np.isfinite(stack.patches(index, center, (1, 1))[:, 0, 0]) & stack.is_dark).any())
