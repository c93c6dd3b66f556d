"""The part that two scans share, at coarse to fine resolution."""

from dataclasses import replace

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.filters import smooth_known
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.orientation import upright
from napari_plaque.core.progress import Progress
from napari_plaque.core.resample import resample
from napari_plaque.core.volume import Volume

SEARCH_MM = 12.0
LEVELS = 3


def shared_part(grid: Grid, other: Grid) -> Grid | None:
    """The part of `grid` within reach of `other`, in an axis order that storage cannot alter."""
    grid = upright(grid)
    normal = grid.directions[:, 0]
    if normal[np.argmax(np.abs(normal))] < 0:
        flip = np.diag([-1.0, 1, 1, 1])
        flip[0, 3] = grid.shape[0] - 1
        grid = replace(grid, affine=grid.affine @ flip)
    corners = map_points(other.indices_to(grid), other.corners)
    margin = SEARCH_MM / grid.spacing
    starts = _whole(corners.min(0) - margin).clip(0)
    stops = np.minimum(_whole(corners.max(0) + margin) + 1, grid.shape)
    slices, rows, columns = map(slice, starts.tolist(), stops.tolist())
    return grid.crop((slices, rows, columns)) if (stops > starts).all() else None


def _whole(values: Floats) -> Array:
    """Round, with ties going one way in spite of the last digits."""
    return np.asarray(np.floor(values + 0.501), dtype=int)


def build_pyramid(
    image: Volume, box: Grid, other: Grid, coarsest: float, progress: Progress
) -> list[Volume]:
    """Smoothed copies from coarse to fine, none finer than either scan in any direction."""
    others_voxel = np.linalg.norm(box.directions.T @ other.affine[:3, :3], axis=1)
    levels = []
    for level, part in progress.each(range(LEVELS - 1, -1, -1)):
        spacing = np.maximum(np.maximum(box.spacing, others_voxel), coarsest / 2**level)
        grid = box.resized(_whole(box.spacing * box.shape / spacing).clip(1))
        slices, rows, columns = grid.shape
        slabs = [
            resample(image, grid.crop(np.s_[first : min(first + 16, slices), 0:rows, 0:columns]))
            for first, _ in part.each(range(0, slices, 16))
        ]
        image = Volume(np.concatenate(slabs), grid)
        # A unit range keeps squares within float32, whatever the scanner's units.
        unit = image.data / (np.abs(np.nan_to_num(image.data)).max() or 1)
        levels.append(Volume(smooth_known(unit, 0.7, 3, "nearest"), grid))
    return levels[::-1]
