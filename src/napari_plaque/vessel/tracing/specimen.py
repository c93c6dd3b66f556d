"""Trace an ex vivo specimen from one click on it."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.filters import gaussian_in_slices
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.core.windows import bounding_window, grow, window_start
from napari_plaque.vessel.tracing.fluid import SAMPLE_MM, Tissue, find_tissue
from napari_plaque.vessel.tracing.guidance import carry_corrections
from napari_plaque.vessel.tracing.masks import distance_from, distance_to
from napari_plaque.vessel.tracing.result import UNSURE_FROM, Tracing, clicked_voxel

# Surgeons slit the plaque lengthwise. A cut up to twice this wide still bounds a lumen.
CUT_MM = 0.8
LEAST_WALL_MM2 = 2.0
LEAST_LUMEN_MM2 = 0.3
# A slice whose area differs this much from its neighbors' has lost or gained something.
AREA_JUMP = 0.15
# The fluid is looked for this far from a click on tissue, in so many even regions of a slice.
FLUID_REACH_MM, MOST_TRIES = 8.0, 10
LEAST_SPECIMEN_MM2 = 7.0


class _Lumen(NamedTuple):
    """The greater is the likelier: calcium in a tube mimics a lumen in fluid without signal."""

    shows_fluid: bool
    is_at_click: bool
    is_clicked: bool
    area: int
    voxel: tuple[int, int, int]


def trace_specimen(
    images: Sequence[Floats],
    grid: Grid,
    click: ArrayLike,
    progress: Progress = SILENT,
    *,
    fixed: LabelArray | None = None,
) -> Tracing:
    """Wall and lumen of the specimen around `click`, a (slice, row, column) on either.

    The `images` lie on `grid`, the reference first. Slices of `fixed` that hold a wall guide their
    neighbors.
    """
    pixel = grid.spacing[1:]
    voxel = clicked_voxel(click, grid.shape)
    progress.report(0, "Separating the specimen from its fluid")
    voxel = _in_lumen(images, grid.spacing, voxel, progress.part(0, 0.1))
    tissue = find_tissue(images, grid.spacing, voxel, progress.part(0.1, 0.5))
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
    wall = specimen if tissue.is_masked else specimen | holes
    labels = np.select([lumen, wall], [LUMEN, WALL]).astype(np.uint8)
    labels = carry_corrections(labels, fixed[window], grid.spacing, progress.part(0.95, 1))

    areas = np.count_nonzero(labels == WALL, axis=(1, 2))
    usual = ndimage.median_filter(areas, 7, mode="nearest")
    doubtful = is_cut | ~lumen.any(axis=(1, 2)) | (np.abs(areas - usual) > AREA_JUMP * usual)
    progress.report(1)
    return Tracing(
        window, labels, dict(enumerate((doubtful * UNSURE_FROM).tolist(), window[0].start))
    )


def _in_lumen(
    images: Sequence[Floats], spacing: Floats, click: tuple[int, int, int], progress: Progress
) -> tuple[int, int, int]:
    """The click if it lies in the lumen, and else a place in the lumen of the clicked specimen.

    Only a lumen is enclosed by something that lies in the same fluid. If no slice shows one, the
    click stands.
    """
    pixel, others = spacing[1:], np.linspace(0, len(images[0]) - 1, 7).round().astype(int)[1:-1]
    nearest = sorted({click[0], *others.tolist()}, key=lambda index: abs(index - click[0]))
    found: list[_Lumen] = []
    for index, _ in progress.each(nearest):
        planes = np.stack([image[index : index + 1] for image in images])
        values = np.nan_to_num(planes[:, 0], posinf=0, neginf=0).astype(np.float32)
        values /= np.abs(values).mean(axis=(1, 2), keepdims=True).clip(1e-30)
        samples = chain([click[1:]] * (index == click[0]), _even_places(values, click[1:], pixel))
        for sample in islice(samples, MOST_TRIES):
            tissue = find_tissue(list(planes), spacing, (0, *sample), SILENT)
            is_click = (index, *sample) == click
            lumen, is_at_click = _lumen_of(tissue, values, click[1:], pixel)
            if not (lumen[sample] if is_click else lumen.any()):
                continue
            row, column = ndimage.maximum_position(distance_to(~lumen, pixel))
            voxel = click if is_click else (index, int(row), int(column))
            shows_fluid = tissue.is_masked or tissue.shows_fluid
            found.append(_Lumen(shows_fluid, is_at_click, is_click, int(lumen.sum()), voxel))
            if shows_fluid and is_click:
                return click
        # The clicked slice also settles that a click lies beside the specimen.
        if any(each.shows_fluid and (each.is_at_click or index == click[0]) for each in found):
            break
    return max(found).voxel if found and max(found).is_at_click else click


def _even_places(
    values: Floats, click: tuple[int, int], pixel: Floats
) -> Iterator[tuple[int, int]]:
    """The middles of the even regions near the click, the widest first."""
    slopes = np.gradient(
        gaussian_in_slices(values, SAMPLE_MM / 2 / pixel, mode="nearest"), axis=(1, 2)
    )
    rough = np.sqrt(np.square(slopes).sum(axis=(0, 1)))
    near = distance_from(click * pixel, rough.shape, pixel) <= FLUID_REACH_MM
    room = distance_to((rough > rough[near].mean()) | ~near, pixel)
    while room.any():
        row, column = np.unravel_index(room.argmax(), room.shape)
        yield int(row), int(column)
        room[distance_from((row, column) * pixel, room.shape, pixel) <= max(2, 3 * room.max())] = 0


def _lumen_of(
    tissue: Tissue, values: Floats, click: tuple[int, int], pixel: Floats
) -> tuple[Mask, bool]:
    """What the piece nearest the click encloses, and whether the click is on that piece.

    It is nothing unless it looks like what surrounds the piece.
    """
    piece = _piece_around(tissue, (0, *click), pixel)[0]
    holes = _holes(piece, pixel)[0]
    away = distance_to(piece | holes, pixel)
    around = (away > pixel.max()) & (away <= pixel.max() + 2 * SAMPLE_MM)
    if (
        holes.sum() * pixel.prod() < LEAST_LUMEN_MM2
        or (away == 0).sum() * pixel.prod() < LEAST_SPECIMEN_MM2
        or not around.any()
    ):
        return np.zeros_like(holes), False
    inner, wall, outer = (np.median(values[:, part], axis=1) for part in (holes, piece, around))
    is_alike = np.linalg.norm(inner - outer) < np.linalg.norm(inner - wall) / 2
    return holes & is_alike, bool(away[click] <= SAMPLE_MM)


def _no_lumen() -> PlaqueError:
    return PlaqueError(
        "No specimen surrounds that point. Click on the specimen, best in its lumen, "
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


def _piece_around(found: Tissue, voxel: tuple[int, int, int], pixel: Floats) -> Mask:
    """The nearest piece of tissue that is more than a speck on the clicked slice."""
    tissue = found.mask
    if not found.is_masked:
        tissue = ndimage.binary_opening(tissue, ndimage.generate_binary_structure(2, 1)[None])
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
