"""Tell tissue from the fluid, air and bubbles around an ex vivo specimen."""

from collections.abc import Sequence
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
# Tissue begins at this share of its usual step from the fluid, and at least this many noise widths.
BORDER_SHARE = 0.45
LEAST_MARGIN = 2.5
# Fluid this many times brighter than its noise has shading, and differs from air.
VISIBLE_FLUID = 8.0
# A dark spot with this share of its surface in fluid is a bubble; otherwise it is calcium.
BUBBLE_SHARE = 0.35
_SPARSE = (slice(None, None, 3),) * 3


class Tissue(NamedTuple):
    """`is_masked`: the image was set to 0 outside the tissue, so its holes are not tissue.

    `shows_fluid`: the fluid has a signal, so it can be told from air.
    """

    mask: Mask
    is_masked: bool
    shows_fluid: bool = False


class _Departure(NamedTuple):
    """How far one contrast lies from the fluid, with 1 at a tissue's border, and how clearly."""

    size: Floats
    clarity: float
    dark: Mask | None


def find_tissue(
    images: Sequence[Floats], spacing: Floats, voxel: tuple[int, int, int], progress: Progress
) -> Tissue:
    """Whatever differs from the fluid at `voxel`, brighter or darker, in the contrasts together.

    The reference comes first. A contrast has no say where it is missing.
    """
    pixel, reference = spacing[1:], np.nan_to_num(images[0], posinf=0, neginf=0)
    away = distance_from(voxel[1:] * pixel, reference.shape[1:], pixel)
    spot = away <= max(SAMPLE_MM, 1.5 * pixel.max())
    if reference[voxel] == 0 and np.mean(reference[voxel[0]][spot] == 0) > 0.5:
        return Tissue(reference != 0, is_masked=True)
    power, weight, darkness = np.zeros((3, *reference.shape), dtype=np.float32)
    votes = np.zeros(reference.shape, dtype=np.int8)
    shows_fluid = False
    for values, part in progress.part(0, 0.7).each(images):
        if found := _departure(values, spacing, voxel, spot, away <= NEARBY_MM, part):
            say = np.float32(found.clarity**2) * np.isfinite(found.size)
            power += say * np.nan_to_num(found.size) ** 2
            weight += say
            if found.dark is not None:
                shows_fluid = True
                darkness += say * found.dark
                votes += np.where(found.dark, 1, -1).astype(np.int8) * (say > 0)
    tissue = power > weight
    # Air is dark in every contrast, so the clearest one may not decide alone.
    air = _air((darkness > weight / 2) & (votes > 0), tissue, progress.part(0.7, 1))
    return Tissue(tissue & ~air, False, shows_fluid)


def _departure(
    values: Floats,
    spacing: Floats,
    voxel: tuple[int, int, int],
    spot: Mask,
    nearby: Mask,
    progress: Progress,
) -> _Departure | None:
    values = np.where(np.isfinite(values), values, np.nan).astype(np.float32)
    smooth = ndimage.gaussian_filter(values, SMOOTHING_MM / spacing, truncate=2.5)
    smooth = np.where(np.isnan(smooth), values, smooth)
    progress.report(0.4)
    fluid, near = smooth[voxel[0]][spot], smooth[voxel[0]][nearby]
    level, noise = float(np.median(fluid)), _spread(fluid)
    unlike = near[np.abs(near - level) > max(NOISE_WIDTHS * noise, 0.12 * abs(level))]
    if not unlike.size:
        return None
    is_visible = level > VISIBLE_FLUID * noise and level > 0.25 * np.median(unlike)
    if is_visible and (unlike > 0.2 * level).any():
        unlike = unlike[unlike > 0.2 * level]
    step = float(np.median(np.abs(unlike - level)))
    margin, dark = max(LEAST_MARGIN * noise, BORDER_SHARE * step), None
    if is_visible:
        smooth /= _shading(smooth / level, margin / level, voxel, spacing)
        dark = smooth < 0.4 * min(level, float(np.median(unlike)))
    # Shading is never fitted exactly, so even a contrast without noise has an error.
    error = np.hypot(noise, 0.03 * max(abs(level), step))
    return _Departure((smooth - level) / margin, float(step / error), dark)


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
