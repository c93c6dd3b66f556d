"""The stack of circles around a tube's lumen that best follows the outer wall."""

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.progress import Progress
from napari_plaque.vessel.tracing import rays
from napari_plaque.vessel.tracing.masks import Disc

# A circle is its center's offset from the lumen's, and the wall's thickness on the thin side.
OFFSETS_MM = np.arange(-12, 13, dtype=np.float32) * 0.3
THIN_SIDES_MM = np.arange(0.6, 3.7, 0.2, dtype=np.float32)
# Costs in units of mean gain: per mm of plaque, and per mm² of change over one mm of length.
OFFSET_COST = 0.01
THICKNESS_COST = 0.04
CHANGE_COST = 0.2

_CENTERS = np.stack(np.meshgrid(OFFSETS_MM, OFFSETS_MM, indexing="ij"), axis=-1)
_ECCENTRICITY = np.linalg.norm(_CENTERS, axis=-1)[..., None]
_TOWARD = (_CENTERS @ rays.DIRECTIONS.T.astype(np.float32))[:, :, None]
_ASIDE_SQUARED = _ECCENTRICITY[..., None] ** 2 - _TOWARD**2
_AXES = OFFSETS_MM, OFFSETS_MM, THIN_SIDES_MM


def best_circles(
    gains: list[Floats], discs: list[Disc], slice_mm: float, progress: Progress
) -> list[Floats]:
    """Radii on the rays from each disc's center. `gains` are by (ray, radius). Viterbi's method."""
    prior = OFFSET_COST * _ECCENTRICITY + THICKNESS_COST * (THIN_SIDES_MM - 1.2).clip(min=0)
    # Thin slices each hold less evidence, and differ less from their neighbors.
    weight = slice_mm / 2
    tolls = [CHANGE_COST / slice_mm * np.subtract.outer(axis, axis) ** 2 for axis in _AXES]
    totals: list[Floats] = []
    for index, _ in progress.each(range(len(discs))):
        radii = _radii(discs[index].radius)
        cells = (radii / rays.STEP_MM + 0.5).astype(np.int32).clip(max=gains[index].shape[1] - 1)
        cells += np.arange(rays.RAYS, dtype=np.int32) * gains[index].shape[1]
        score = weight * (gains[index].astype(np.float32).take(cells).mean(axis=-1) - prior)
        totals.append(score + _carry(totals[-1], tolls) if totals else score)
    circles, toll = [], np.zeros(())
    for total, disc in zip(totals[::-1], discs[::-1], strict=True):
        row, column, thin = np.unravel_index((total - toll).argmax(), total.shape)
        toll = tolls[0][row, :, None, None] + tolls[1][column, :, None] + tolls[2][thin]
        radius = disc.radius + THIN_SIDES_MM[thin] + _ECCENTRICITY[row, column]
        aside = _ASIDE_SQUARED[row, column, 0]
        circles.append(_TOWARD[row, column, 0] + np.sqrt(radius**2 - aside))
    return circles[::-1]


def _radii(lumen_radius: float) -> Floats:
    radius = (lumen_radius + THIN_SIDES_MM + _ECCENTRICITY)[..., None]
    return np.asarray(_TOWARD + np.sqrt(radius**2 - _ASIDE_SQUARED))


def _carry(total: Floats, tolls: list[Floats]) -> Floats:
    """The best total from which each circle can be reached, one axis at a time."""
    for toll in tolls:
        total = np.moveaxis((total[:, None] - toll[:, :, None, None]).max(axis=0), 0, -1)
    return total
