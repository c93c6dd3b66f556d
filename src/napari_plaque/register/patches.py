"""How well two scans agree in small patches, and the rigid step that improves it.

Within a few pixels one contrast is nearly a linear function of another, whatever the coil does
to either. The score is therefore built from each patch's squared correlation.
"""

from dataclasses import dataclass

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.interpolation import interpolate_with_gradient, is_outside
from napari_plaque.core.volume import Volume

PATCH_WIDTH = 5
# Keeps a few perfect patches from outvoting the rest.
_MISFIT_FLOOR = 0.15
# Steps of a sequence that fills a cube evenly: powers of 1/x, where x⁴ = x + 1.
_EVEN_STEPS = 1.2207440846057596 ** -np.arange(1.0, 4.0)


@dataclass(frozen=True)
class Patches:
    """`points` is (3, sample, patch) in patient mm; `values` is (sample, patch)."""

    points: Floats
    values: Floats


@dataclass(frozen=True)
class Agreement:
    """Scores of the covered patches, and the mean score's derivatives by shift and turn."""

    scores: Floats
    chance: float
    slope: Floats
    curvature: Floats


def choose_patches(image: Volume, count: int) -> Patches:
    """In-plane patches at the more varied half of evenly spread places.

    They lie between voxels, or else interpolation, which averages noise away, would favor
    motions of half a voxel.
    """
    shape = np.array(image.grid.shape)
    width = np.minimum((1, PATCH_WIDTH, PATCH_WIDTH), shape)
    corners = (np.arange(1, 2 * count + 1) * _EVEN_STEPS[:, None] % 1) * (shape - width)[:, None]
    indices = np.indices(tuple(width)).reshape(3, -1, 1) + corners[:, None]
    values, _ = _interpolate(image.data, indices.astype(np.float32))
    spread = values.std(axis=0)
    usable = np.flatnonzero(spread > 0)
    kept = usable[np.argsort(-spread[usable], kind="stable")[:count]]
    return Patches(_apply(image.grid.affine, indices[..., np.sort(kept)]), values[:, np.sort(kept)])


def compare(patches: Patches, image: Volume, to_image: Floats) -> Agreement:
    """Derivatives are by a shift and a turn about the origin that come before `to_image`."""
    to_indices = np.linalg.solve(image.grid.affine, to_image)
    values, by_index = _interpolate(image.data, _apply(to_indices, patches.points))
    covered = np.ptp(values, axis=0) > 0
    count = np.count_nonzero(covered)
    if count == 0:
        return Agreement(np.zeros(0), 0.0, np.zeros(6), np.zeros((6, 6)))
    ours, _ = _standardize(patches.values.compress(covered, axis=-1))
    theirs, length = _standardize(values.compress(covered, axis=-1))
    correlation = (ours * theirs).sum(axis=0)

    steps = to_indices[:3, :3].astype(np.float32)
    dx, dy, dz = np.einsum("ij,isp->jsp", steps, by_index.compress(covered, axis=-1))
    x, y, z = patches.points.compress(covered, axis=-1)
    change = np.stack([dx, dy, dz, y * dz - z * dy, z * dx - x * dz, x * dy - y * dx])
    # What only alters a patch's brightness or contrast leaves its correlation as it is.
    change -= change.mean(axis=1, keepdims=True)
    change -= np.einsum("ksp,sp->kp", change, theirs)[:, None] * theirs
    weight = np.sqrt(2 / count / _misfit(correlation))
    change *= weight * correlation / length
    unrelated = (ours * np.roll(theirs, count // 2, axis=1)).sum(axis=0)
    return Agreement(
        scores=-np.log(_misfit(correlation)),
        chance=float(-np.log(_misfit(unrelated)).mean()),
        slope=np.einsum("ksp,sp->k", change, ours * weight).astype(float),
        curvature=np.einsum("ksp,lsp->kl", change, change).astype(float),
    )


def _misfit(correlation: Floats) -> Floats:
    return 1 - (1 - _MISFIT_FLOOR) * correlation**2


def _standardize(values: Floats) -> tuple[Floats, Floats]:
    centered = values - values.mean(axis=0)
    length = np.linalg.norm(centered, axis=0)
    return centered / length, length


def _apply(affine: Floats, points: Floats) -> Floats:
    matrix = affine[:3].astype(points.dtype)
    moved = np.einsum("ij,jsp->isp", matrix[:, :3], points) + matrix[:, 3, None, None]
    return np.asarray(moved, dtype=np.float32)


def _interpolate(data: Floats, indices: Floats) -> tuple[Floats, Floats]:
    """Trilinear values and their gradient from one gather; NaN outside the voxel block."""
    values, gradient = interpolate_with_gradient(data[..., None], indices)
    values[is_outside(indices, data.shape)] = np.nan
    return values[..., 0], gradient[..., 0]
