"""Tissue labels on the MRI grid: each section becomes a sheet one voxel thick."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import shapely

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.filters import MaskedFilter, gaussian_in_slices
from napari_plaque.core.interpolation import sample_volume
from napari_plaque.core.tissues import ARTIFACT, WALL
from napari_plaque.core.volume import Volume
from napari_plaque.histology.microct import CALCIUM
from napari_plaque.histology.placement import Placement
from napari_plaque.histology.section import Section, look_up, outline_distances

MARGIN_MM = 0.2
# Calcium has less than this share of the wall's usual signal, and of its stain once dissolved.
_DARK, _PALE = 0.65, 0.6
_STAIN_BLUR_MM = 0.08


def sheet_voxels(vessel: Volume, placement: Placement) -> Array:
    """Indices of the wall voxels nearest the plane, one in each row of voxels that crosses it."""
    plane = (np.linalg.inv(placement.plane_to_patient) @ vessel.grid.affine)[2]
    axis = int(np.abs(plane[:3]).argmax())
    others = np.indices(np.delete(vessel.grid.shape, axis).tolist()).reshape(2, -1).T
    along = np.floor(0.5 - (others @ np.delete(plane[:3], axis) + plane[3]) / plane[axis])
    indices = np.insert(others, axis, along.astype(int), axis=1)
    indices = indices[(along >= 0) & (along < vessel.grid.shape[axis])]
    return np.asarray(indices[vessel.data[tuple(indices.T)] == WALL])


def nearest_section(points: Floats, placements: Sequence[Placement]) -> Array:
    """For each patient point, the index of the placement whose plane is nearest."""
    return np.asarray(np.argmin([np.abs(x.in_plane(points)[:, 2]) for x in placements], axis=0))


def paint_sheet(
    truth: LabelArray,
    vessel: Volume,
    section: Section,
    placement: Placement,
    microct: Volume | None,
    *,
    remainder: int | None,
    calcium: int | None,
    images: Sequence[Volume] = (),
    margin_mm: float = MARGIN_MM,
) -> None:
    """Outlined tissues, then calcium from the standardized micro-CT; the rest is `remainder`.

    What nobody has looked at stays unknown: a section whose tissues are not drawn, wall more than
    `margin_mm` off the section, and unmarked wall beyond the micro-CT. Without a micro-CT, so do
    holes in the section and, unless its calcium is outlined, wall that may be calcium.
    """
    if section.tissues is None:
        return
    indices = sheet_voxels(vessel, placement)
    points = vessel.grid.map_indices_to_patient(indices)
    pixels = placement.to_section(points)
    outer = outline_distances(section.cut.vessel, section.cut.density)[0]
    margin = margin_mm * placement.plane_to_section.scale
    on_section = look_up(outer.like(outer.data < margin), pixels)
    labels = np.full(len(points), remainder or 0, np.uint8)
    dense = np.zeros(len(points), bool)
    if microct and calcium:
        values = sample_volume(microct, points)
        labels[np.isnan(values)], dense = 0, values > CALCIUM
    else:
        stain = section.cut.density
        labels[look_up(stain.like(section.cut.holes), pixels)] = 0
        if calcium and calcium not in section.tissues:
            labels[_may_be_calcium(section, placement, pixels, points, images)] = 0
    for label in _largest_first(section.tissues):
        labels[shapely.contains_xy(section.tissues[label], *pixels.T)] = label
    labels[dense & (labels != ARTIFACT)] = calcium or 0
    truth[tuple(indices[on_section].T)] = labels[on_section]


def _may_be_calcium(
    section: Section, placement: Placement, pixels: Floats, points: Floats, images: Sequence[Volume]
) -> Mask:
    """Pale on the section, or dark in the MRI's finest contrast or in its contrasts together."""
    cut, scale = section.cut, placement.plane_to_section.scale
    sigmas = _STAIN_BLUR_MM * scale / cut.density.spacing[::-1]
    in_wall = MaskedFilter(partial(gaussian_in_slices, sigmas=sigmas), cut.vessel == WALL)
    stain = in_wall(cut.density.data)
    usual = np.percentile(stain[cut.vessel == WALL], 75)
    doubtful = look_up(cut.density.like(stain < _PALE * usual), pixels)
    shares = []
    for image in sorted(images, key=lambda each: each.grid.spacing.prod()):
        values = np.ma.masked_invalid(sample_volume(image, points))
        # In a signed map, low is not dark.
        if (
            values.count()
            and values.min() >= 0
            and (usual := np.percentile(values.compressed(), 75))
        ):
            shares.append(values / usual)
    for share in (shares[0], np.ma.mean(np.ma.stack(shares), axis=0)) if shares else ():
        doubtful |= np.ma.filled(share < _DARK, False)
    return doubtful


def _largest_first(tissues: Mapping[int, shapely.Geometry]) -> list[int]:
    """An outline within another, such as hemorrhage in a core, wins; so does an artifact."""
    return sorted(tissues, key=lambda label: (label == ARTIFACT, -tissues[label].area))
