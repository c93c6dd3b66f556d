"""Tissue labels on the MRI grid: each section becomes a sheet one voxel thick."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from napari_plaque.core.arrays import Array, Floats, LabelArray
from napari_plaque.core.tissues import ARTIFACT, WALL
from napari_plaque.core.volume import Volume
from napari_plaque.histology.microct import CALCIUM
from napari_plaque.histology.placement import Placement, sample_volume
from napari_plaque.histology.section import Section, look_up, outline_distances
from napari_plaque.register.engine import Raster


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
) -> None:
    """Outlined tissues, then calcium from the standardized micro-CT; the rest is `remainder`.

    What nobody has looked at stays unknown: a section with no outlines, wall that the section
    lacks, and unmarked wall beyond the micro-CT. Without a micro-CT, so do unmarked holes in the
    section, where calcium may have been.
    """
    if section.tissues is None:
        return
    indices = sheet_voxels(vessel, placement)
    points = vessel.grid.map_indices_to_patient(indices)
    pixels = placement.to_section(points)
    outer = outline_distances(section.cut.vessel, section.cut.density)[0]
    margin = 0.2 * placement.plane_to_section.scale
    on_section = look_up(Raster(outer.data < margin, outer.spacing, outer.origin), pixels)
    labels = np.full(len(points), remainder or 0, np.uint8)
    dense = np.zeros(len(points), bool)
    if microct and calcium:
        values = sample_volume(microct, points)
        labels[np.isnan(values)], dense = 0, values > CALCIUM
    else:
        stain = section.cut.density
        labels[look_up(Raster(section.cut.holes, stain.spacing, stain.origin), pixels)] = 0
    for label in _largest_first(section.tissues):
        labels[shapely.contains_xy(section.tissues[label], *pixels.T)] = label
    labels[dense & (labels != ARTIFACT)] = calcium or 0
    truth[tuple(indices[on_section].T)] = labels[on_section]


def _largest_first(tissues: Mapping[int, shapely.Geometry]) -> list[int]:
    """An outline within another, such as hemorrhage in a core, wins; so does an artifact."""
    return sorted(tissues, key=lambda label: (label == ARTIFACT, -tissues[label].area))
