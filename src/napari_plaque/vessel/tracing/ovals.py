"""The stack of ovals around a tube's lumen that best follows the outer wall."""

import math
from functools import cache, lru_cache

import numpy as np
from scipy import sparse

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.progress import Progress
from napari_plaque.vessel.tracing import rays

# A circle is its center's offset from the lumen's, and the wall's thickness on the thin side.
OFFSETS_MM = np.arange(-12, 13, dtype=np.float32) * 0.3
THIN_SIDES_MM = np.arange(0.6, 3.7, 0.2, dtype=np.float32)
NORMAL_WALL_MM = 1.2
SLAB_MM = 2.0
# An oval is a circle whose radii grow by this share along one axis, and shrink across it.
STRETCHES = np.append(0, np.outer([0.06, 0.12, 0.18], np.exp(2j * np.pi * np.arange(8) / 8)))
# Costs in units of mean gain. Those of change are for its square, over one mm of length.
OFFSET_COST = 0.01
THICKNESS_COST = 0.04
CHANGE_COST = 0.2
STRETCH_COST = 0.3
STRETCH_CHANGE_COST = 20.0

_AXES = OFFSETS_MM, OFFSETS_MM, THIN_SIDES_MM
_CIRCLES = np.stack(np.meshgrid(*_AXES, indexing="ij"), axis=-1)
_COSTS = OFFSET_COST * np.linalg.norm(_CIRCLES[..., :2], axis=-1)
_COSTS += THICKNESS_COST * (_CIRCLES[..., 2] - NORMAL_WALL_MM).clip(min=0)
_SCALES = np.exp(np.real(STRETCHES[:, None] * np.exp(2j * rays.ANGLES)))


def best_ovals(gains: Floats, lumen_radii: Floats, slice_mm: float, progress: Progress) -> Floats:
    """Radii by (slice, ray) for `gains` by (slice, ray, radius). Thin slices are pooled."""
    count = math.ceil(len(gains) / max(round(SLAB_MM / slice_mm), 1))
    slabs = np.array_split(np.arange(len(gains)), count)
    radii = np.array([lumen_radii[slab].mean() for slab in slabs])
    ovals = _slab_ovals(
        [gains[slab].mean(axis=0, dtype=np.float32) for slab in slabs],
        (np.round(radii / rays.STEP_MM) * rays.STEP_MM).tolist(),
        slice_mm * len(gains) / count,
        progress,
    )
    middles = [slab.mean() for slab in slabs]
    return np.column_stack([np.interp(range(len(gains)), middles, ray) for ray in ovals.T])


def _slab_ovals(
    gains: list[Floats], lumen_radii: list[float], slab_mm: float, progress: Progress
) -> Floats:
    """Trying every stretch with every circle would be slow, so a coarse search settles it first."""
    tables, scores = [], []
    for index, _ in progress.part(0, 0.5).each(range(len(gains))):
        tables.append(_unstretched(gains[index]))
        best = _scores(tables[index], lumen_radii[index], stride=2).max(axis=(0, 1, 2))
        scores.append(best - STRETCH_COST * np.abs(STRETCHES))
    stretches = np.ravel(_best_path(scores, [_tolls(STRETCHES, STRETCH_CHANGE_COST)], slab_mm))
    scores = [
        _scores(tables[index][..., stretches[index], None], lumen_radii[index], stride=1)[..., 0]
        for index, _ in progress.part(0.5, 1).each(range(len(gains)))
    ]
    path = _best_path(scores, [_tolls(axis, CHANGE_COST) for axis in _AXES], slab_mm)
    circles = [_radii(_CIRCLES[at], radius) for at, radius in zip(path, lumen_radii, strict=True)]
    return np.asarray(circles * _SCALES[stretches])


def _unstretched(gain: Floats) -> Floats:
    """By (ray, radius, stretch): the gains as they would lie if that oval were a circle."""
    return np.asarray(_unstretching(gain.shape[1]) @ gain.ravel()).reshape(*gain.shape, -1)


@cache
def _unstretching(size: int) -> sparse.csr_array:
    places = (_SCALES.T[:, None] * np.arange(size)[:, None]).clip(max=size - 1.001)
    below, fraction = np.divmod(places, 1)
    below += np.arange(rays.RAYS)[:, None, None] * size
    cells, weights = np.stack([below, below + 1], -1), np.stack([1 - fraction, fraction], -1)
    return _summing(cells, weights, size)


def _radii(circles: Floats, lumen_radius: float) -> Floats:
    offset = np.linalg.norm(circles[..., :2], axis=-1, keepdims=True)
    toward = circles[..., :2] @ rays.DIRECTIONS.T.astype(np.float32)
    radius = lumen_radius + circles[..., 2:] + offset
    return np.asarray(toward + np.sqrt(radius**2 - offset**2 + toward**2))


def _scores(tables: Floats, lumen_radius: float, stride: int) -> Floats:
    """The mean gain along each circle in each table, less the circle's cost."""
    cost = _COSTS[::stride, ::stride, ::stride, None]
    total = _circling(lumen_radius, stride, tables.shape[1]) @ tables.reshape(-1, tables.shape[2])
    return np.asarray(total.reshape(*cost.shape[:3], -1) / rays.RAYS - cost)


@lru_cache(maxsize=32)
def _circling(lumen_radius: float, stride: int, size: int) -> sparse.csr_array:
    radii = _radii(_CIRCLES[::stride, ::stride, ::stride], lumen_radius)
    cells = (radii / rays.STEP_MM + 0.5).astype(np.int32).clip(max=size - 1)
    cells += np.arange(rays.RAYS, dtype=np.int32) * size
    return _summing(cells, np.ones(cells.shape, dtype=np.float32), size)


def _summing(cells: Array, weights: Floats, size: int) -> sparse.csr_array:
    """The matrix that sums a flat (ray, radius) table over the last axis of `cells`."""
    starts = np.arange(0, cells.size + 1, cells.shape[-1], dtype=np.int32)
    parts = weights.astype(np.float32).ravel(), cells.astype(np.int32).ravel(), starts
    return sparse.csr_array(parts, shape=(len(starts) - 1, rays.RAYS * size))


def _tolls(values: Array, cost: float) -> Floats:
    return np.asarray(cost * np.abs(np.subtract.outer(values, values)) ** 2)


def _best_path(scores: list[Floats], tolls: list[Floats], slice_mm: float) -> list[tuple[int, ...]]:
    """Viterbi's method: the index into each slice's scores, with a toll for change on each axis."""
    # Thin slices each hold less evidence, and differ less from their neighbors.
    tolls = [(toll * 2 / slice_mm**2).astype(np.float32) for toll in tolls]
    totals = [scores[0]]
    for score in scores[1:]:
        total = totals[-1]
        for toll in tolls:
            total = (total[..., None] - toll.reshape(len(toll), *[1] * (total.ndim - 1), -1)).max(0)
        totals.append(total + score)
    path: list[tuple[int, ...]] = []
    for total in totals[::-1]:
        if path:
            total = total - sum(
                np.ix_(*(toll[at] for toll, at in zip(tolls, path[-1], strict=True)))
            )
        path.append(tuple(map(int, np.unravel_index(total.argmax(), total.shape))))
    return path[::-1]
