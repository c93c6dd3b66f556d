"""Trace an ex vivo specimen from one click in its lumen."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.core.windows import bounding_window, grow, window_start
from napari_plaque.vessel.tracing.fluid import find_tissue
from napari_plaque.vessel.tracing.guidance import carry_corrections
from napari_plaque.vessel.tracing.masks import distance_from, distance_to
from napari_plaque.vessel.tracing.result import UNSURE_FROM, Tracing, clicked_voxel

# Surgeons slit the plaque lengthwise. A cut up to twice this wide still bounds a lumen.
CUT_MM = 0.8
LEAST_WALL_MM2 = 2.0
LEAST_LUMEN_MM2 = 0.3
# A slice whose area differs this much from its neighbors' has lost or gained something.
AREA_JUMP = 0.15


def trace_specimen(
    images: Sequence[Floats],
    grid: Grid,
    click: ArrayLike,
    progress: Progress = SILENT,
    *,
    fixed: LabelArray | None = None,
) -> Tracing:
    """Wall and lumen of the specimen around `click`, a (slice, row, column) in its lumen.

    The `images` lie on `grid`, the reference first. Slices of `fixed` that hold a wall guide their
    neighbors.
    """
    pixel = grid.spacing[1:]
    voxel = clicked_voxel(click, grid.shape)
    progress.report(0, "Separating the specimen from its fluid")
    tissue, is_masked = find_tissue(images, grid.spacing, voxel, progress.part(0, 0.5))
    if not is_masked:
        tissue = ndimage.binary_opening(tissue, ndimage.generate_binary_structure(2, 1)[None])
    specimen = _piece_around(tissue, voxel, pixel)
    fixed = np.zeros(grid.shape, dtype=np.uint8) if fixed is None else fixed
    box = bounding_window(specimen | (fixed > 0))
    if box is None:
        raise _no_lumen()
    window = grow(box, (0, *(CUT_MM / pixel + 2)), grid.shape)
    specimen, inner = specimen[window], voxel - window_start(window)

    holes, is_cut = np.zeros_like(specimen), np.zeros(len(specimen), dtype=bool)
    for index, _ in progress.part(0.6, 0.95).each(range(len(specimen))):
        holes[index], is_cut[index] = _holes(specimen[index], pixel)
    seed = _enclosed_voxel(holes | (fixed[window] == LUMEN), specimen, inner)
    lumen = _lumens(holes, specimen, seed, grid.pixel_area)
    wall = specimen if is_masked else specimen | holes
    labels = np.select([lumen, wall], [LUMEN, WALL]).astype(np.uint8)
    labels = carry_corrections(labels, fixed[window], grid.spacing, progress.part(0.95, 1))

    areas = np.count_nonzero(labels == WALL, axis=(1, 2))
    usual = ndimage.median_filter(areas, 7, mode="nearest")
    doubtful = is_cut | ~lumen.any(axis=(1, 2)) | (np.abs(areas - usual) > AREA_JUMP * usual)
    progress.report(1)
    return Tracing(
        window, labels, dict(enumerate((doubtful * UNSURE_FROM).tolist(), window[0].start))
    )


def _no_lumen() -> PlaqueError:
    return PlaqueError(
        "No specimen surrounds that point. Click in the fluid inside the lumen, clear of bubbles, "
        "on a slice where the wall goes all the way round."
    )


def _enclosed_voxel(holes: Mask, wall: Mask, voxel: Array) -> tuple[int, ...]:
    """The click or, where the wall is open, the nearest enclosed voxel straight along the fluid."""
    if ((voxel < 0) | (voxel >= holes.shape)).any():
        raise _no_lumen()
    index, row, column = voxel.tolist()
    stretches, _ = ndimage.label(holes[:, row, column] | ~wall[:, row, column])
    found = np.flatnonzero(holes[:, row, column] & (stretches == stretches[index]))
    if not found.size:
        raise _no_lumen()
    return int(found[np.abs(found - index).argmin()]), row, column


def _piece_around(tissue: Mask, voxel: tuple[int, int, int], pixel: Floats) -> Mask:
    """The nearest piece of tissue that is more than a speck on the clicked slice."""
    pieces, _ = ndimage.label(tissue)
    here = pieces[voxel[0]]
    is_large = np.bincount(here.ravel()) * pixel.prod() >= LEAST_WALL_MM2
    solid = is_large[here] & (here > 0)
    if not solid.any():
        return np.zeros_like(tissue)
    away = distance_from(voxel[1:] * pixel, here.shape, pixel)
    return np.asarray(pieces == here[solid][away[solid].argmin()])


def _holes(wall: Mask, pixel: Floats) -> tuple[Mask, bool]:
    """What one slice of wall encloses, and whether it does so only across a cut."""
    holes = _enclosed(wall)
    swollen = distance_to(wall | holes, pixel) <= CUT_MM
    behind_cut = _enclosed(swollen)
    if not behind_cut.any():
        return holes, False
    within = distance_to(~(swollen | behind_cut), pixel) > CUT_MM
    return holes | ndimage.binary_propagation(behind_cut, mask=within & ~wall), True


def _enclosed(mask: Mask) -> Mask:
    gaps, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return np.asarray(gaps[1:-1, 1:-1] > 1)


def _lumens(holes: Mask, wall: Mask, voxel: tuple[int, ...], pixel_area: float) -> Mask:
    """The clicked channel, and others that open to the fluid. A sealed hole is watery tissue."""
    channels, count = ndimage.label(holes)
    outside = ~(holes | wall)
    opens = np.zeros_like(holes)
    opens[1:] |= outside[:-1]
    opens[:-1] |= outside[1:]
    # A channel through the scan's end may be either; a lumen is the main hole there.
    for end in (0, -1):
        if holes[end].any() and len(holes) > 1:
            opens[end] |= channels[end] == np.bincount(channels[end][holes[end]]).argmax()
    is_lumen = np.bincount(channels[opens], minlength=count + 1) * pixel_area >= LEAST_LUMEN_MM2
    is_lumen[channels[voxel]], is_lumen[0] = True, False
    return np.asarray(is_lumen[channels])
