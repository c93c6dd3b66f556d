"""Tell tissue from the fluid, air and bubbles around an ex vivo specimen."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.progress import Progress
from napari_plaque.vessel.tracing.masks import distance_from

SMOOTHING_MM = 0.07
SAMPLE_MM = 0.4
# The tissue this near to the click shows how far tissue differs from fluid.
NEARBY_MM = 5.0
NOISE_WIDTHS = 3.5
# Fluid this many times brighter than its noise has shading, and differs from air.
VISIBLE_FLUID = 8.0
# A dark spot with this share of its surface in fluid is a bubble; otherwise it is calcium.
BUBBLE_SHARE = 0.35
_SPARSE = (slice(None, None, 3),) * 3


class Tissue(NamedTuple):
    """`is_masked`: the image was set to 0 outside the tissue, so its holes are not tissue."""

    mask: Mask
    is_masked: bool


def find_tissue(
    values: Floats, spacing: Floats, voxel: tuple[int, int, int], progress: Progress
) -> Tissue:
    """Whatever differs from the fluid at `voxel`, brighter or darker."""
    pixel = spacing[1:]
    away = distance_from(voxel[1:] * pixel, values.shape[1:], pixel)
    spot = away <= max(SAMPLE_MM, 1.5 * pixel.max())
    if values[voxel] == 0 and np.mean(values[voxel[0]][spot] == 0) > 0.5:
        return Tissue(values != 0, is_masked=True)
    smooth = ndimage.gaussian_filter(values, SMOOTHING_MM / spacing, truncate=2.5)
    progress.report(0.2)
    level = float(np.median(smooth[voxel[0]][spot]))
    noise = _spread(smooth[voxel[0]][spot])
    nearby = smooth[voxel[0]][away <= NEARBY_MM]
    unlike = nearby[np.abs(nearby - level) > max(NOISE_WIDTHS * noise, 0.12 * abs(level))]
    if not unlike.size:
        return Tissue(np.zeros(values.shape, dtype=bool), is_masked=False)
    is_visible = level > VISIBLE_FLUID * noise and level > 0.25 * np.median(unlike)
    if is_visible and (unlike > 0.2 * level).any():
        unlike = unlike[unlike > 0.2 * level]
    margin = max(NOISE_WIDTHS * noise, 0.45 * float(np.median(np.abs(unlike - level))))
    if not is_visible:
        return Tissue(np.abs(smooth - level) > margin, is_masked=False)
    smooth /= _shading(smooth / level, margin / level, voxel, spacing)
    progress.report(0.5)
    tissue = np.abs(smooth - level) > margin
    dark = smooth < 0.4 * min(level, float(np.median(unlike)))
    return Tissue(tissue & ~_air(dark, tissue, progress.part(0.6, 1)), is_masked=False)


def _spread(values: Floats) -> float:
    return float(1.48 * np.median(np.abs(values - np.median(values))))


def _shading(relative: Floats, margin: float, voxel: tuple[int, ...], spacing: Floats) -> Floats:
    """A log-quadratic fit to the fluid, grown outward from the click so as never to lose it."""
    z, y, x = (
        ((places - voxel[axis]) * spacing[axis] / 10).astype(np.float32)
        for axis, places in enumerate(np.ix_(*map(np.arange, relative.shape)))
    )
    terms = [np.ones_like(z), z, y, x, z * z, y * y, x * x, z * y, z * x, y * x]
    basis = np.stack([np.broadcast_to(term, relative.shape)[_SPARSE].ravel() for term in terms], 1)
    seen = relative[_SPARSE].ravel()
    away_mm = 10 * np.sqrt(basis[:, 4:7].sum(axis=1))
    fit = np.zeros(len(terms))
    for reach_mm in (2, 3, 4.5, 6, 8, 11, 15, np.inf, np.inf):
        fluid = (away_mm < reach_mm) & (
            np.abs(seen / np.exp(basis @ fit) - 1) < min(margin / 2, 0.3)
        )
        used = basis[fluid].astype(float)
        ridge = np.diag([1e-3] * 4 + [1e-2] * 6) * (len(used) * min(1, (4 / reach_mm) ** 2) + 1)
        fit = np.linalg.solve(used.T @ used + ridge, used.T @ np.log(seen[fluid]))
    total = sum(weight * term for weight, term in zip(fit.tolist(), terms, strict=True))
    return np.asarray(np.exp(np.clip(total, -2, 2)))


def _air(dark: Mask, tissue: Mask, progress: Progress) -> Mask:
    """The tube's surroundings and bubbles, with the blurred rim that would pass for tissue."""
    spots, count = ndimage.label(dark)
    progress.report(0.3)
    rim, beyond = _widen(spots, 1), _widen(spots, 3)
    progress.report(0.8)
    shell = (beyond > 0) & (rim == 0)
    wet = np.bincount(beyond[shell & ~tissue], minlength=count + 1)
    is_air = wet > BUBBLE_SHARE * np.bincount(beyond[shell], minlength=count + 1)
    is_air[spots[:, [0, -1]]] = is_air[spots[:, :, [0, -1]]] = True
    is_air[0] = False
    return np.asarray(is_air[rim])


def _widen(numbers: Array, voxels: int) -> Array:
    return np.asarray(ndimage.maximum_filter(numbers, 2 * voxels + 1))
