"""Chains of matrices and splines. Name each one by its direction, like `fixed_to_moving`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.register.engine.raster import Raster, coordinates
from napari_plaque.register.engine.spline import Spline

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Transform:
    """Steps applied first to last: homogeneous matrices on (x, y), and splines.

    >>> a_to_b = Transform.linear([[2, 0, 1], [0, 2, 0], [0, 0, 1]])
    >>> a_to_b.map_points([3, 4]).tolist(), a_to_b.inverse().map_points([7, 8]).tolist()
    ([7.0, 8.0], [3.0, 4.0])
    """

    steps: tuple[Floats | Spline, ...]

    @classmethod
    def linear(cls, matrix: ArrayLike) -> "Transform":
        return cls((np.array(matrix, dtype=float),))

    @classmethod
    def identity(cls, ndim: int = 2) -> "Transform":
        return cls.linear(np.eye(ndim + 1))

    @property
    def ndim(self) -> int:
        first = self.steps[0]
        return len(first.origin) if isinstance(first, Spline) else len(first) - 1

    @property
    def matrix(self) -> Floats:
        """The linear steps together, leaving out the splines."""
        matrix: Floats = np.eye(self.ndim + 1)
        for step in self.steps:
            if not isinstance(step, Spline):
                matrix = step @ matrix
        return matrix

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    @property
    def scale(self) -> float:
        """How long one unit of the source is in the target, on average."""
        return float(abs(np.linalg.det(self.matrix)) ** (1 / self.ndim))

    def then(self, following: "Transform") -> "Transform":
        """`a_to_b.then(b_to_c)` is `a_to_c`."""
        last, first = self.steps[-1], following.steps[0]
        if isinstance(last, Spline) or isinstance(first, Spline):
            return Transform(self.steps + following.steps)
        return Transform((*self.steps[:-1], first @ last, *following.steps[1:]))

    def inverse(self) -> "Transform":
        steps = self.steps[::-1]
        return Transform(
            tuple(s.inverse() if isinstance(s, Spline) else np.linalg.inv(s) for s in steps)
        )

    def map_points(self, points: ArrayLike) -> Floats:
        """Points of any shape whose last axis is (x, y). NaN stays NaN."""
        given = np.asarray(points, dtype=float)
        flat = given.reshape(-1, self.ndim)
        known = np.isfinite(flat).all(axis=1, keepdims=True)
        flat = np.where(known, flat, 0)
        for step in self.steps:
            flat = step.map_points(flat) if isinstance(step, Spline) else _apply(step, flat)
        return np.where(known, flat, np.nan).reshape(given.shape)

    def map_lattice(self, axes: list[Floats]) -> Floats:
        """(x and y, rows, columns): where every combination of these x and y goes."""
        first, *rest = self.steps
        if not isinstance(first, Spline):
            scales = np.diag(first)[:-1]
            if rest and np.allclose(first[:-1, :-1], np.diag(scales), 0, 1e-9 * abs(scales).max()):
                parts = zip(axes, scales, first[:-1, -1], strict=True)
                return Transform(tuple(rest)).map_lattice([at * by + to for at, by, to in parts])
        places, steps = coordinates(axes), self.steps
        if isinstance(first, Spline) and not first.inverted:
            places, steps = places + first.on_lattice(axes), steps[1:]
        flat = places.reshape(len(axes), -1)
        for step in steps:
            if isinstance(step, Spline):
                flat = step.map_points(flat.T).T
            else:
                flat = step[:-1, :-1] @ flat + step[:-1, -1:]
        return np.ascontiguousarray(flat, dtype=np.float32).reshape(places.shape)

    def jacobian_range(self, over: Raster) -> tuple[float, float]:
        """The least and greatest change of area beyond that of `matrix`; 0 or less is a fold."""
        count = 96 if self.ndim == 2 else 24
        axes = [np.linspace(low, high, count) for low, high in over.box.T]
        slopes = np.gradient(self.map_lattice(axes), *axes[::-1], axis=range(1, self.ndim + 1))
        ratios = np.linalg.det(np.moveaxis(np.array(slopes[::-1], dtype=float), (0, 1), (-1, -2)))
        ratios /= np.linalg.det(self.matrix)
        return float(ratios.min()), float(ratios.max())

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and numbers, for JSON."""
        steps = [
            {key: np.asarray(value).tolist() for key, value in vars(step).items()}
            if isinstance(step, Spline)
            else {"matrix": step.tolist()}
            for step in self.steps
        ]
        return {"version": FORMAT_VERSION, "steps": steps}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Transform":
        try:
            if saved["version"] > FORMAT_VERSION:
                raise PlaqueError("This transform is from a newer napari-plaque. Update it.")
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                transform = cls(tuple(map(_read_step, saved["steps"])))
                origin = transform.inverse().map_points(np.zeros(transform.ndim))
            if not np.isfinite(origin).all():
                raise ValueError("not finite")
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise PlaqueError("This transform is damaged. Register the images again.") from error
        return transform


def _apply(matrix: Floats, points: Floats) -> Floats:
    return points @ matrix[:-1, :-1].T + matrix[:-1, -1]


def _read_step(saved: Mapping[str, Any]) -> Floats | Spline:
    if "matrix" in saved:
        return np.array(saved["matrix"], dtype=float)
    values, origin, spacing = (
        np.array(saved[key], dtype=float) for key in ("coefficients", "origin", "spacing")
    )
    if not (np.isfinite(values).all() and np.isfinite(origin).all() and (spacing > 0).all()):
        raise ValueError("not a spline")
    return Spline(values, origin, spacing, bool(saved["inverted"]))
