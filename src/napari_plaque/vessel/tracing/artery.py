"""Trace an artery in vivo from one click."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask, Window
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import LUMEN
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import (
    bounding_window,
    grow,
    relative,
    window_between,
    window_start,
    window_stop,
)
from napari_plaque.vessel.tracing.appearance import blood_map, relative_signal
from napari_plaque.vessel.tracing.follow import Course
from napari_plaque.vessel.tracing.interpolate import interpolate_slices
from napari_plaque.vessel.tracing.masks import distance_to, in_use, nest
from napari_plaque.vessel.tracing.result import Tracing, clicked_voxel
from napari_plaque.vessel.tracing.start import clicked_lumen, core_and_lining
from napari_plaque.vessel.tracing.wall import find_walls

Sampler = Callable[[Window, LabelArray, Progress], Sequence[Floats]]

# How far from the click the artery is sought: this, and more along a long stack.
SEARCH_MM = 22.0
SEARCH_PER_MM = 0.3
WIDEST_SEARCH_MM = 40.0
SURROUNDINGS_MM = 11.0
ROUGH_WALL_MM = 1.5
CLEAR_CLOSURE = 0.8
# An artery whose area changes by more than this share within 2 mm has lost or gained something.
AREA_JUMP = 0.3
# A carotid is round on some slices and of this size. Veins are flat or wider, bone is neither.
ROUND = 0.7
CAROTID_WIDTH_MM = (4.0, 9.0)


def trace_artery(
    sample: Sampler,
    reference: Volume,
    click: ArrayLike,
    *,
    contrast: str,
    fixed: LabelArray | None = None,
    occupied: Mask | None = None,
    progress: Progress = SILENT,
) -> Tracing:
    """Lumen and wall of the artery at `click`, a (slice, row, column) of upright `reference`.

    `contrast` names the reference. `sample` gives all contrasts in a window, aligned around a
    rough mask. Slices of `fixed` that hold labels are returned unchanged and guide the others.
    `occupied` is never taken.
    """
    grid = reference.grid
    spacing, pixel = grid.spacing, grid.spacing[1:]
    voxel = np.array(clicked_voxel(click, grid.shape))
    fixed = np.zeros(grid.shape, dtype=np.uint8) if fixed is None else fixed
    occupied = np.zeros(grid.shape, dtype=bool) if occupied is None else occupied

    progress.report(0, "Following the lumen")
    wide = _search_window(grid, voxel, fixed)
    signal = relative_signal(reference.data[wide].astype(np.float32), spacing)
    start = fixed[wide] == LUMEN
    index = voxel[0]
    if not fixed[index].any():
        point = (voxel - window_start(wide))[1:] * pixel
        start[index] = clicked_lumen(signal[index], pixel, point, contrast)
    if not start.any():
        raise PlaqueError("That slice was drawn without a lumen. Click the lumen on another slice.")
    rough = _follow(
        signal[None], start, start, fixed[wide], occupied[wide], spacing, progress.part(0.05, 0.25)
    ).lumen

    progress.report(0.25, "Aligning the contrasts")
    window = _window_around(rough | (fixed[wide] > 0), wide, grid)
    rough, start = (mask[relative(window, wide)] for mask in (rough, start))
    drawn, taken = fixed[window], occupied[window]
    guess = np.stack([nest(mask, distance_to(mask, pixel) <= ROUGH_WALL_MM) for mask in rough])
    images = sample(window, guess, progress.part(0.25, 0.35))
    signals = np.stack(
        [relative_signal(image, spacing) for image, _ in progress.part(0.35, 0.4).each(images)]
    )
    course = _follow(signals, rough, start, drawn, taken, spacing, progress.part(0.4, 0.55))

    walls = find_walls(
        signals, course.lumen, drawn, spacing, progress.part(0.55, 1, "Finding the wall")
    )
    labels = np.stack(list(map(nest, course.lumen, walls.outer)))
    is_drawn = in_use(drawn)
    labels[is_drawn] = drawn[is_drawn]
    labels = interpolate_slices(labels, spacing)
    labels[taken & ~is_drawn[:, None, None]] = 0
    doubtful = walls.doubtful | (course.closure < CLEAR_CLOSURE) | _jumps(labels, spacing[0])
    doubtful |= not (is_drawn.any() or _is_like_carotid(course.lumen, pixel))
    unsure = np.flatnonzero(doubtful & labels.any(axis=(1, 2)) & ~is_drawn).tolist()
    progress.report(1)
    return Tracing(window, labels, unsure)


def _is_like_carotid(lumen: Mask, pixel: Floats) -> bool:
    widths, roundness = [], []
    for mask in lumen[in_use(lumen)]:
        pieces, _ = ndimage.label(mask)
        places = np.argwhere(pieces == np.bincount(pieces[mask]).argmax()) * pixel
        least, most = np.linalg.eigvalsh(np.cov(places.T, bias=True) + np.diag(pixel**2) / 12)
        widths.append(2 * np.sqrt(len(places) * pixel.prod() / np.pi))
        roundness.append(np.sqrt(least / most))
    narrowest, widest = CAROTID_WIDTH_MM
    is_sized = max(widths) >= narrowest and np.median(widths) <= widest
    return bool(is_sized and np.percentile(roundness, 75) >= ROUND)


def _jumps(labels: LabelArray, slice_mm: float) -> Mask:
    areas = np.count_nonzero(labels, axis=(1, 2))
    reach = 2 * max(round(1 / slice_mm), 1) + 1
    least, most = ndimage.minimum_filter1d(areas, reach), ndimage.maximum_filter1d(areas, reach)
    return np.asarray(least < (1 - AREA_JUMP) * most)


def _follow(
    signals: Floats,
    example: Mask,
    start: Mask,
    drawn: LabelArray,
    taken: Mask,
    spacing: Floats,
    progress: Progress,
) -> Course:
    pixel = spacing[1:]
    core, lining = np.stack([core_and_lining(mask, pixel) for mask in example], axis=1)
    blood = blood_map(signals, core, lining) * ~taken
    is_drawn = in_use(drawn)
    course = Course(blood, spacing, drawn == LUMEN, np.ones(len(drawn)), is_drawn)
    course.begin(start)
    course.follow(progress)
    course.drop_dead_ends(start)
    return course


def _search_window(grid: Grid, voxel: Array, fixed: LabelArray) -> Window:
    starts, stops = voxel, voxel + 1
    if drawn := bounding_window(fixed):
        starts, stops = (
            np.minimum(starts, window_start(drawn)),
            np.maximum(stops, window_stop(drawn)),
        )
    length = max(voxel[0], grid.shape[0] - 1 - voxel[0]) * grid.spacing[0]
    reach = min(SEARCH_MM + SEARCH_PER_MM * length, WIDEST_SEARCH_MM) / grid.spacing[1:]
    return grow(window_between(starts, stops), (grid.shape[0], *reach), grid.shape)


def _window_around(mask: Mask, wide: Window, grid: Grid) -> Window:
    box = bounding_window(mask)
    assert box is not None
    box = grow(box, (grid.shape[0], *SURROUNDINGS_MM / grid.spacing[1:]), mask.shape)
    return window_between(*(ends(box) + window_start(wide) for ends in (window_start, window_stop)))
