"""How far a border of the vessel mask lies from the tissue's edge in the images."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.filters import MaskedFilter
from napari_plaque.core.grid import Grid
from napari_plaque.core.interpolation import interpolate_with_gradient, sample_volume
from napari_plaque.core.volume import Volume

# The edge is looked for at these distances from the border, away from the wall.
_OFFSETS_MM = np.linspace(-1.2, 1.2, 41)
# Profiles this near to each other are averaged.
_POOL_MM = 1.0
_POINTS = 1200
# The wall must differ this many times more from its surroundings than they vary themselves.
_CLEAR_CONTRAST = 2.0
# An edge within this distance, or half a pixel, of the border agrees with it.
_TOLERANCE_MM = 0.06


def edge_offsets(
    distance: Floats, wall_core: Mask, grid: Grid, images: Sequence[Volume]
) -> tuple[Floats, Floats]:
    """Indices spread over the border, and the mm by which the tissue reaches beyond it there.

    `distance` is positive away from the wall. An offset is 0 where no clear edge says otherwise.
    """
    indices = _spread(np.abs(distance) < grid.spacing.min() / 2)
    if not (len(indices) and wall_core.any() and images):
        return indices, np.zeros(len(indices))
    here, slopes = interpolate_with_gradient(distance[..., None], indices.T)
    normals = slopes[..., 0].T @ np.linalg.inv(grid.affine[:3, :3])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-6)
    points = grid.map_indices_to_patient(indices) - here * normals
    rays = points[:, None] + _OFFSETS_MM[:, None] * normals[:, None]
    likeness = _wall_likeness(images, rays, grid.map_indices_to_patient(_spread(wall_core)))
    # The two sides of a thin wall lie close together, but face opposite ways.
    near = np.exp(-cdist(points, points, "sqeuclidean") / 2 / _POOL_MM**2) * (
        normals @ normals.T > 0
    )
    profiles = MaskedFilter(partial(np.matmul, near), np.isfinite(likeness))(likeness) - 0.5
    before, after = profiles[:, :-1], profiles[:, 1:]
    is_edge = (before > 0) & (after <= 0)
    share = before / np.where(is_edge, before - after, np.nan)
    edges = np.nan_to_num(_OFFSETS_MM[:-1] + share * np.diff(_OFFSETS_MM), nan=np.inf)
    offsets = np.nan_to_num(edges[range(len(edges)), np.abs(edges).argmin(axis=1)], posinf=0)
    tolerance = max(_TOLERANCE_MM, min(image.grid.spacing.min() for image in images) / 2)
    return indices, offsets * (np.abs(offsets) / tolerance - 1).clip(0, 1)


def onto_voxels(indices: Floats, offsets: Floats, grid: Grid) -> Floats:
    """The offsets as a smooth field around the border."""
    values = np.full(grid.shape, np.nan, np.float32)
    values[tuple(indices.astype(int).T)] = offsets
    smooth = partial(
        ndimage.uniform_filter, size=2 * np.rint(_POOL_MM / grid.spacing).astype(int) + 1
    )
    field = MaskedFilter(lambda each: smooth(smooth(each)), np.isfinite(values))(values, 1e-6)
    return np.nan_to_num(field)


def _spread(mask: Mask) -> Floats:
    indices = np.argwhere(mask).astype(float)
    return np.random.default_rng(0).permutation(indices)[:_POINTS]


def _wall_likeness(images: Sequence[Volume], rays: Floats, core: Floats) -> Floats:
    """0 for what surrounds the wall, and 1 for whatever differs from that as much as wall does."""
    beyond = (_OFFSETS_MM > 0.5) & (_OFFSETS_MM < 1)
    on_rays, in_core = [], []
    for image in images:
        values, wall = sample_volume(image, rays), sample_volume(image, core)
        around = values[:, beyond][np.isfinite(values[:, beyond])]
        if not around.size or np.isfinite(wall).mean() < 0.5:
            continue
        level = np.median(around)
        # A masked image does not vary at all around the wall.
        spread = 1.48 * np.median(np.abs(around - level)) + 0.05 * abs(np.nanmedian(wall) - level)
        if spread:
            on_rays.append((values - level) / spread)
            in_core.append((wall - level) / spread)
    if not on_rays:
        return np.full(rays.shape[:2], np.nan)
    away, wall = (np.linalg.norm(each, axis=0) for each in (on_rays, in_core))
    known = [each[np.isfinite(each)] for each in (away[:, beyond], wall)]
    low, high = (float(np.median(each)) if each.size else np.nan for each in known)
    if not high > _CLEAR_CONTRAST * max(low, 1):
        return np.full(rays.shape[:2], np.nan)
    # Noise and the tissue's share add as squares.
    return np.asarray(np.sqrt(((away**2 - low**2) / (high**2 - low**2)).clip(0, 1)))
