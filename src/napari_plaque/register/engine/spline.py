"""A cubic B-spline displacement in two or three dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from napari_plaque.core.arrays import Array, Floats

_CUBIC = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_SAMPLES_PER_KNOT = 4


@dataclass(frozen=True, eq=False)
class Spline:
    """Moves x to x + u(x), or back if `inverted`. The outer knots repeat for ever.

    `coefficients` is (x and y, knot rows, knot columns); `origin` and `spacing` are (x, y).
    """

    coefficients: Floats
    origin: Floats
    spacing: Floats
    inverted: bool = False

    @classmethod
    def still(cls, box: Floats, spacing: float) -> "Spline":
        counts = np.ceil((box[1] - box[0]) / spacing - 1e-6).astype(int) + 2
        origin = box.mean(axis=0) - (counts - 1) / 2 * spacing
        return cls(np.zeros((len(counts), *counts[::-1])), origin, np.full(len(counts), spacing))

    @property
    def counts(self) -> tuple[int, ...]:
        """Knots along x, y and z."""
        return self.coefficients.shape[:0:-1]

    def inverse(self) -> "Spline":
        return replace(self, inverted=not self.inverted)

    def map_points(self, points: Floats) -> Floats:
        return self._solve(points) if self.inverted else points + self._displace(points)

    def basis(self, axis: int, places: Floats, slope: bool = False) -> Floats:
        """(places, knots): the weight of each knot along one axis, or its derivative."""
        knots, weights = self._weights(axis, places, slope)
        count = self.counts[axis]
        cells = knots + count * np.arange(len(places))[:, None]
        total = np.bincount(cells.ravel(), weights.ravel(), count * len(places))
        return np.asarray(total, dtype=float).reshape(-1, count)

    def on_lattice(self, axes: Sequence[Floats], slope_by: int | None = None) -> Floats:
        """u at every combination of these x, y and z, which is far quicker than point by point."""
        bases = [self.basis(axis, places, axis == slope_by) for axis, places in enumerate(axes)]
        return expand(self.coefficients, bases)

    def least_jacobian(self) -> float:
        """The strongest compression of x + u(x) anywhere; at 0 it would fold."""
        axes = [
            first + step * np.arange(-1, count + 0.1, 1 / _SAMPLES_PER_KNOT)
            for first, step, count in zip(self.origin, self.spacing, self.counts, strict=True)
        ]
        rows = [self.on_lattice(axes, axis) for axis in range(len(axes))]
        for axis, row in enumerate(rows):
            row[axis] += 1
        if len(rows) == 2:
            return float((rows[0][0] * rows[1][1] - rows[0][1] * rows[1][0]).min())
        return float((rows[0] * np.cross(rows[1], rows[2], axis=0)).sum(axis=0).min())

    def _weights(self, axis: int, places: Floats, slope: bool) -> tuple[Array, Floats]:
        below, t = np.divmod((places - self.origin[axis]) / self.spacing[axis], 1)
        knots = (below.astype(int)[:, None] + np.arange(-1, 3)).clip(0, self.counts[axis] - 1)
        if slope:
            return knots, np.vander(t, 3, True) * (1, 2, 3) @ _CUBIC[1:] / self.spacing[axis]
        return knots, np.vander(t, 4, True) @ _CUBIC

    def _displace(self, points: Floats, slope_by: int | None = None) -> Floats:
        parts = [self._weights(axis, at, axis == slope_by) for axis, at in enumerate(points.T)]
        strides = np.cumprod([1, *self.counts[:-1]])
        flat = self.coefficients.reshape(len(parts), -1)
        total = np.zeros(points.T.shape)
        for corner in product(range(4), repeat=len(parts)):
            chosen = list(zip(parts, corner, strides, strict=True))
            index = sum(knots[:, at] * stride for (knots, _), at, stride in chosen)
            weight = np.prod([weights[:, at] for (_, weights), at, _ in chosen], axis=0)
            total += flat.take(index, axis=1) * weight
        return total.T

    def _solve(self, targets: Floats) -> Floats:
        """Newton's method, in steps short enough to stay where the slope holds."""
        ndim, knot = targets.shape[1], self.spacing.min()
        points = targets - self._displace(targets)
        active = np.arange(len(points))
        for turn in range(80):
            miss = targets[active] - points[active] - self._displace(points[active])
            unsettled = np.abs(miss).max(axis=1) > 1e-7 * knot
            active, miss = active[unsettled], miss[unsettled]
            if not len(active):
                break
            slopes = np.stack([self._displace(points[active], by) for by in range(ndim)], axis=-1)
            step = np.linalg.solve(slopes + np.eye(ndim), miss[..., None])[..., 0]
            limit = knot / (2 + turn / 4)
            points[active] += step * limit / np.linalg.norm(step, axis=1)[:, None].clip(limit)
        return points


def expand(values: Floats, bases: Sequence[Floats]) -> Floats:
    """Multiply the last axis by the first matrix, the one before it by the second, and so on."""
    values = values @ bases[0].T
    values = bases[1] @ values
    if len(bases) == 3:
        values = np.moveaxis(np.tensordot(bases[2], values, (1, -3)), 0, -3)
    return values
