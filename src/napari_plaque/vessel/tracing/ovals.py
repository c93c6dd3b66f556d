"""The stack of ovals around a tube's lumen that best follows the outer wall."""

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.progress import Progress
from napari_plaque.vessel.tracing import rays

# A circle is its center's offset from the lumen's, and the wall's thickness on the thin side.
OFFSETS_MM = np.arange(-12, 13, dtype=np.float32) * 0.3
THIN_SIDES_MM = np.arange(0.6, 3.7, 0.2, dtype=np.float32)
NORMAL_WALL_MM = 1.2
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
_SCALES = np.exp(np.real(STRETCHES[:, None] * np.exp(2j * rays.ANGLES)))


def best_ovals(
    gains: list[Floats], lumen_radii: list[float], slice_mm: float, progress: Progress
) -> list[Floats]:
    """Radii on the rays of each slice, whose `gains` are by (ray, radius).

    Trying every stretch with every circle would be slow, so a coarse search settles the stretch.
    """
    coarse = _CIRCLES[::2, ::2, ::2]
    scores = []
    for index, _ in progress.part(0, 0.5).each(range(len(gains))):
        tables = [_unstretch(gains[index], scale) for scale in _SCALES]
        best = _scores(np.stack(tables), coarse, lumen_radii[index]).max(axis=(1, 2, 3))
        scores.append(best - STRETCH_COST * np.abs(STRETCHES))
    path = _best_path(scores, [_tolls(STRETCHES, STRETCH_CHANGE_COST)], slice_mm)
    scales = _SCALES[np.ravel(path)]
    scores = [
        _scores(_unstretch(gains[index], scales[index])[None], _CIRCLES, lumen_radii[index])[0]
        for index, _ in progress.part(0.5, 1).each(range(len(gains)))
    ]
    path = _best_path(scores, [_tolls(axis, CHANGE_COST) for axis in _AXES], slice_mm)
    return [
        _radii(_CIRCLES[choice], radius) * scale
        for choice, radius, scale in zip(path, lumen_radii, scales, strict=True)
    ]


def _unstretch(gain: Floats, scale: Floats) -> Floats:
    radii = np.arange(gain.shape[1]) * rays.STEP_MM
    return rays.at_radii(gain, scale[:, None] * radii).astype(np.float32)


def _radii(circles: Floats, lumen_radius: float) -> Floats:
    offset = np.linalg.norm(circles[..., :2], axis=-1, keepdims=True)
    toward = circles[..., :2] @ rays.DIRECTIONS.T.astype(np.float32)
    radius = lumen_radius + circles[..., 2:] + offset
    return np.asarray(toward + np.sqrt(radius**2 - offset**2 + toward**2))


def _scores(tables: Floats, circles: Floats, lumen_radius: float) -> Floats:
    """The mean gain along each circle in each (ray, radius) table, less its cost."""
    size = tables.shape[2]
    cells = (_radii(circles, lumen_radius) / rays.STEP_MM + 0.5).astype(int).clip(max=size - 1)
    cells += np.arange(rays.RAYS) * size
    cost = OFFSET_COST * np.linalg.norm(circles[..., :2], axis=-1)
    cost += THICKNESS_COST * (circles[..., 2] - NORMAL_WALL_MM).clip(min=0)
    mean = np.full(rays.RAYS, 1 / rays.RAYS, dtype=np.float32)
    return np.stack([table.take(cells) @ mean - cost for table in tables])


def _tolls(values: Array, cost: float) -> Floats:
    return np.asarray(cost * np.abs(np.subtract.outer(values, values)) ** 2)


def _best_path(scores: list[Floats], tolls: list[Floats], slice_mm: float) -> list[tuple[int, ...]]:
    """Viterbi's method: the index into each slice's scores, with a toll for change on each axis."""
    # Thin slices each hold less evidence, and differ less from their neighbors.
    tolls = [toll * (2 / slice_mm**2) for toll in tolls]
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
