"""Where a mask lies, when its header is not enough to say."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import SAME_PLACE_VOXELS, Grid, map_points
from napari_plaque.io.entries import Entry, spell_shape

_SAME_SPACING = 0.01


def place_mask(path: Path, mask: Entry, images: Iterable[Entry]) -> Grid | None:
    """The grid of a mask that was drawn on one of `images`. The first that fits counts."""
    own, seen = mask.grid, []
    for image in images:
        if own and image.grid and _covers(own, image.grid):
            return own
        seen.append(image)
    grids = [image.grid for image in seen if image.grid]
    for image in seen:
        # Programs built on ITK may place an image by its qform, and save the mask there.
        if own and image.grid and image.qform and _is_drawn_on(own, image.qform, image.grid):
            return own.moved(image.grid.affine @ np.linalg.inv(image.qform.affine))
    if not grids or (own and not _is_unplaced(own)):
        return own
    for grid in grids:
        if grid.shape == mask.shape and (own is None or _has_pixels_of(own, grid)):
            return grid
    if own and not own.anatomical and not any(map(_is_unplaced, grids)):
        raise PlaqueError(
            f"{path} does not say where it lies, and its {spell_shape(own.shape)} voxels differ in "
            "number or size from the scan's. Save it from the program that it was drawn in as "
            "NIfTI or NRRD, with the scan open."
        )
    return own


def _is_unplaced(grid: Grid) -> bool:
    """At the origin and along the axes, as a file is that was given no position."""
    return not grid.affine[:3, 3].any() and np.allclose(np.abs(grid.directions), np.eye(3)[::-1])


def _has_pixels_of(mask: Grid, image: Grid) -> bool:
    """Where a program knows no size, it writes 1."""
    fits = np.isclose(mask.spacing, image.spacing, rtol=_SAME_SPACING) | (mask.spacing == 1)
    return bool(fits[0 if mask.has_thickness and image.has_thickness else 1 :].all())


def _is_drawn_on(mask: Grid, qform: Grid, sform: Grid) -> bool:
    """On all of the qform's voxels, or on a part of them and not of the sform's."""
    return _covers(mask, qform) or (_is_part_of(mask, qform) and not _is_part_of(mask, sform))


def _is_part_of(mask: Grid, image: Grid) -> bool:
    """Whether the mask's voxels are voxels of the image, in whichever axis order."""
    to_image = mask.indices_to(image)
    whole = np.rint(to_image)
    corners = map_points(to_image, mask.corners)
    drift = np.abs(corners - map_points(whole, mask.corners)).max()
    is_within = (corners > -1).all() and (corners < image.shape).all()
    return bool(drift <= SAME_PLACE_VOXELS and is_within and np.abs(whole[:3, :3]).sum() == 3)


def _covers(mask: Grid, image: Grid) -> bool:
    return sorted(mask.shape) == sorted(image.shape) and _is_part_of(mask, image)
