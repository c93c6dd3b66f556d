"""What makes one pair of areas: a slice, or a histology section that crosses many."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.grid import Grid
from napari_plaque.evaluate.counts import Place
from napari_plaque.measure.slice_geometry import SliceGeometry

# A sheet is no thicker than this many voxels.
SHEET_VOXELS = 1.8


class Sections(NamedTuple):
    """`numbers` fill the grid: 1 for the first of `names`, and 0 where there is no section."""

    numbers: Array
    names: list[str]


def find_sheets(known: Mask) -> Sections | None:
    """The sections of labels that do not say which they are, if they are thin, tilted sheets."""
    pieces, count = ndimage.label(known, np.ones((3, 3, 3)))
    if not count:
        return None
    largest = np.argwhere(pieces == np.bincount(pieces[known]).argmax())
    normal = _normal(largest)
    if np.ptp(largest @ normal) >= SHEET_VOXELS:
        return None
    # Two whole slices are as thin as a sheet, but lie on one another.
    if np.ptp(largest[:, 0]) < (1 if _thickness(largest, normal) < 1.2 else 2):
        return None
    numbered = np.arange(1, count + 1)
    heights = np.array(ndimage.center_of_mass(known, pieces, numbered)) @ normal
    order, sheets = heights.argsort(), np.zeros(count + 1, dtype=np.uint16)
    sheets[order + 1] = np.cumsum(np.diff(heights[order], prepend=-np.inf) > SHEET_VOXELS)
    return Sections(sheets[pieces], [str(number + 1) for number in range(sheets.max())])


def find_places(
    voxels: Array, grid: Grid, owner: tuple[str, str, str], sections: Sections | None
) -> tuple[list[Place], Array]:
    """The places that these (slice, row, column) voxels lie in, and each one's place in the list.

    `owner` is the subject, the case and the artery.
    """
    keys = voxels[:, 0]
    if sections:
        numbers = sections.numbers[tuple(voxels.T)].astype(int)
        keys = np.where(numbers > 0, numbers + grid.shape[0], keys)
    found, indices = np.unique(keys, return_inverse=True)
    step, places = SliceGeometry(grid).slice_distance, []
    for key in found.tolist():
        if sections is None or key < grid.shape[0]:
            places.append(Place(*owner, key, grid.pixel_area, step, None, grid.has_thickness))
            continue
        whole = np.argwhere(sections.numbers == key - grid.shape[0])
        normal, steps = _normal(whole), grid.affine[:3, :3]
        area = abs(np.linalg.det(steps)) * np.linalg.norm(normal @ np.linalg.inv(steps))
        size = float(area / _thickness(whole, normal)), step
        name = sections.names[key - grid.shape[0] - 1]
        places.append(Place(*owner, int(np.median(whole[:, 0])), *size, name, has_volume=False))
    return places, indices


def _normal(voxels: Array) -> Floats:
    """Of the plane that fits best, in voxels, with 1 for its largest part."""
    offsets = voxels - voxels.mean(axis=0)
    normal = np.linalg.eigh(offsets.T @ offsets)[1][:, 0]
    return np.asarray(normal / normal[np.abs(normal).argmax()])


def _thickness(voxels: Array, normal: Floats) -> float:
    """The mean number of voxels along the axis that crosses a sheet most steeply."""
    return len(voxels) / len(np.unique(np.delete(voxels, normal.argmax(), axis=1), axis=0))
