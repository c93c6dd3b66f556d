"""Gauss-Newton steps for every fit to images.

SciPy's solvers take the whole Jacobian and test each step with a further evaluation. These fits sum
their normal equations over many pixels, and an evaluation is nearly all of their time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.progress import SILENT, Progress

State = TypeVar("State")
_MOST_BOOST = 12


@dataclass(frozen=True, eq=False)
class Linearization:
    """A cost near the present estimate. Slopes point downhill; leading axes are separate fits.

    The prior's part is exact, while noise in the images inflates their `curvature`. `limit` is the
    longest step that can be trusted.
    """

    slope: Floats
    curvature: Floats
    prior_slope: Floats | float = 0.0
    prior_curvature: Floats | float = 0.0
    limit: float = np.inf

    def resistance(self, step: Floats) -> Floats:
        """By how much the images' slope should fall over a step."""
        return np.asarray(self.curvature @ step)

    def solve(self, boost: float) -> Floats:
        """The step to the least cost, with the images' curvature divided by `boost`."""
        system = self.curvature / boost + self.prior_curvature
        return np.asarray(np.linalg.solve(system, (self.slope + self.prior_slope)[..., None]))[
            ..., 0
        ]


def normal_equations(jacobian: Floats, misses: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The downhill slope and the curvature of half the weighted sum of squared misses."""
    weighted = jacobian.mT * weights[..., None, :]
    return -(weighted @ misses[..., None])[..., 0], weighted @ jacobian


def gauss_newton(
    start: State,
    linearize: Callable[[State, int], Linearization | None],
    move: Callable[[State, Floats], State],
    steps: int,
    *,
    boost: float = 2.0,
    adapts: bool = True,
    length: Callable[[Floats], float] | None = None,
    tolerance: float = 0.0,
    is_allowed: Callable[[State], bool] = lambda _: True,
    progress: Progress = SILENT,
) -> State:
    """Up to `steps` steps, until one has a `length` under `tolerance` or `linearize` gives None.

    `linearize` also gets the step's number. If the `boost` `adapts`, the slope's fall over each
    step tells how inflated the curvature is. A step is shortened until its end `is_allowed`.

    >>> def parabola(x, _):
    ...     return Linearization(3 - x, np.eye(1))
    >>> gauss_newton(np.zeros(1), parabola, np.add, 20).round(3)
    array([3.])
    """
    state, last = start, None
    for index, _ in progress.each(range(steps)):
        if (local := linearize(state, index)) is None:
            break
        if adapts and last is not None:
            boost = _next_boost(boost, local, *last)
        step = local.solve(boost)
        size = length(step) if length else np.inf
        if size > local.limit:
            step *= local.limit / size
        for share in (1, 0.5, 0.25, 0.1):
            if is_allowed(moved := move(state, share * step)):
                break
        else:
            break
        state, last = moved, (share * step, local.slope)
        if size < tolerance:
            break
    return state


def _next_boost(boost: float, local: Linearization, step: Floats, last_slope: Floats) -> float:
    expected = float(np.vdot(step, local.resistance(step)))
    if expected <= 0:
        return boost
    observed = np.clip(np.vdot(step, last_slope - local.slope), expected / _MOST_BOOST, expected)
    return float(np.sqrt(boost * expected / observed))
