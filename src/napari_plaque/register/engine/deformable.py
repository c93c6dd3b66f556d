"""A B-spline fit to the weighted sum of channels and landmarks that never folds.

The unknowns are the cosine transform of the knots, in which the bending energy is diagonal. Each
Gauss-Newton step is then a few conjugate-gradient rounds of small matrix products.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.least_squares import Linearization, gauss_newton
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.register.engine.channels import (
    LANDMARK_COST,
    Channel,
    Level,
    shared_box,
    width_of,
)
from napari_plaque.register.engine.landmarks import Pairs
from napari_plaque.register.engine.spline import Spline, expand
from napari_plaque.register.engine.transform import Transform

# No place shrinks to less than this share of its area.
LEAST_JACOBIAN = 0.2

# Pixels across each level, for pictures and for volumes.
_ACROSS = {2: (56, 112, 224, 400), 3: (24, 34, 48, 72)}
_KNOTS_ACROSS = {2: 20, 3: 8}
_MOST_KNOTS_ACROSS = {2: 64, 3: 20}
# Scans of one patient bend far less than cut sections do.
_STIFFNESS = {2: 1, 3: 8}
_BENDING = 0.002
_STRETCHING = 0.1
# Coarse levels follow a large warp only when supple, but then also fit their few windows by luck.
# So both routes are taken: (level, stiffness, steps). The supple one must win by a margin.
_SUPPLE = ((0, 4, 10), (1, 2, 10), (2, 2, 6))
_STIFF = ((1, 16, 6), (2, 4, 6))
_MARGIN = 0.015
_FINISH = ((3, 2, 5),)
_GO_ON = ((1, 8, 5), (2, 3, 5), (3, 2, 3))


def fit_deformable(
    channels: Sequence[Channel],
    start: Transform,
    pairs: Pairs | None = None,
    *,
    knot_spacing: float | None = None,
    stiffness: float = 1.0,
    rough: bool = False,
    progress: Progress = SILENT,
) -> Transform:
    """Fixed to moving: a spline in the fixed image, then the matrix of `start`.

    If `start` is an earlier result, the fit goes on from it with its knots. `knot_spacing` is in
    the fixed raster's units, by default a twentieth of the content's width. `rough` stops at the
    coarse levels, which is enough to compare poses.
    """
    ndim, matrix, spline = start.ndim, start.matrix, start.steps[0]
    box = shared_box(channels, start)
    stiffness *= _STIFFNESS[ndim]

    @cache
    def level(index: int) -> Level:
        return Level(channels, box, _ACROSS[ndim][index], start.scale)

    def follow(spline: Spline, route: Sequence[tuple[int, int, int]], bar: Progress) -> Spline:
        for (index, factor, steps), part in bar.each(route):
            spline = _optimize(level(index), spline, matrix, pairs, stiffness * factor, steps, part)
        return spline

    if isinstance(spline, Spline) and not spline.inverted and len(start.steps) == 2:
        return Transform((follow(spline, _GO_ON, progress), matrix))
    spacing = knot_spacing or width_of(box) / _KNOTS_ACROSS[ndim]
    reach = np.vstack([box, pairs.fixed]) if pairs else box
    reach = np.array([reach.min(axis=0), reach.max(axis=0)])
    still = Spline.still(reach, max(spacing, width_of(reach) / _MOST_KNOTS_ACROSS[ndim]))
    if rough:
        return Transform((follow(still, _SUPPLE[:2], progress), matrix))
    routes = progress.part(0, 0.6).each((_SUPPLE, _STIFF))
    supple, stiff = (follow(still, route, part) for route, part in routes)
    judge = level(2)
    scores = [
        judge.evidence(matrix, Transform((each,)).map_lattice(judge.lattice.axes))
        for each in (supple, stiff)
    ]
    spline = supple if scores[0] > scores[1] + _MARGIN else stiff
    return Transform((follow(spline, _FINISH, progress.part(0.6, 1)), matrix))


def _optimize(
    level: Level,
    spline: Spline,
    matrix: Floats,
    pairs: Pairs | None,
    stiffness: float,
    steps: int,
    progress: Progress,
) -> Spline:
    ndim = len(spline.counts)
    cosines = [_cosines(count) for count in spline.counts]

    def bases(axes: Sequence[Floats]) -> list[Floats]:
        return [spline.basis(axis, at) @ cosines[axis] for axis, at in enumerate(axes)]

    fine = [each.astype(np.float32) for each in bases(level.lattice.axes)]
    # Curvature is pooled to two or three places between knots, which is all that they can see.
    pools = list(map(_pool, level.lattice.shape[::-1], spline.spacing / level.lattice.spacing))
    coarse = [
        pool @ each / pool.sum(axis=1)[:, None] for pool, each in zip(pools, fine, strict=True)
    ]
    bending = stiffness * _bending_curvature(spline, level.width)

    at_pairs, wanted = np.zeros((0, bending.size)), np.zeros((ndim, 0))
    if pairs:
        root = np.sqrt(2 * LANDMARK_COST * pairs.weight) / level.width
        rows = zip(*bases(list(pairs.fixed.T))[::-1], strict=True)
        at_pairs = root * np.array([reduce(np.kron, row) for row in rows])
        partners = Transform.linear(np.linalg.inv(matrix)).map_points(pairs.moving)
        wanted = root * (partners - pairs.fixed).T

    def linearize(now: Spline, _: int) -> Linearization:
        modes = expand(now.coefficients, _transposed(cosines))
        found = level.derivatives(matrix, level.places + expand(modes.astype(np.float32), fine))
        misses = wanted - modes.reshape(ndim, -1) @ at_pairs.T
        return _SplineLinearization(
            expand(found.slope, _transposed(fine)),
            expand(found.curvature, pools),
            (misses @ at_pairs).reshape(modes.shape) - bending * modes,
            bending,
            max(2 * level.pixel, np.abs(misses).max() / root if pairs else 0),
            bases=coarse,
            at_pairs=at_pairs,
        )

    return gauss_newton(
        spline,
        linearize,
        lambda now, step: replace(now, coefficients=now.coefficients + expand(step, cosines)),
        steps,
        length=lambda step: float(np.abs(expand(step, coarse)).max()),
        tolerance=0.05 * level.pixel,
        is_allowed=lambda moved: moved.least_jacobian() >= LEAST_JACOBIAN,
        progress=progress,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class _SplineLinearization(Linearization):
    """Too large to write out: `curvature` is by the places at which `bases` give the modes.

    `prior_curvature` is a diagonal, and `at_pairs` are the landmarks' rows of the Jacobian.
    """

    bases: list[Floats]
    at_pairs: Floats

    def resistance(self, step: Floats) -> Floats:
        pushed = (self.curvature * expand(step, self.bases)).sum(axis=1)
        return expand(pushed, _transposed(self.bases))

    def solve(self, boost: float) -> Floats:
        diagonal = np.einsum("ii...->i...", self.curvature) / boost
        # Damping keeps places without detail from running ahead.
        damped = self.prior_curvature + 0.02 * diagonal.sum() / self.slope.size
        return _conjugate_gradients(
            lambda step: self.resistance(step) / boost + damped * step,
            expand(diagonal, [each.T**2 for each in self.bases]) + damped,
            self.at_pairs,
            self.slope + self.prior_slope,
        )


def _conjugate_gradients(
    resist: Callable[[Floats], Floats], diagonal: Floats, at_pairs: Floats, slope: Floats
) -> Floats:
    """The landmarks are stiff, so the preconditioner holds them exactly."""
    ndim = len(slope)
    ease = 1 / diagonal.reshape(ndim, 1, -1)
    eased = at_pairs * ease
    inner = np.linalg.inv(np.eye(len(at_pairs)) + eased @ at_pairs.T)
    solution, residual, direction, last = np.zeros_like(slope), slope, np.zeros_like(slope), 1.0
    for _ in range(10):
        flat = residual.reshape(ndim, 1, -1)
        guess = (flat * ease - flat @ eased.mT @ inner @ eased).reshape(slope.shape)
        size = float(np.vdot(residual, guess))
        if size < 1e-12:
            break
        direction, last = guess + size / last * direction, size
        pinned = direction.reshape(ndim, -1) @ at_pairs.T @ at_pairs
        response = resist(direction) + pinned.reshape(slope.shape)
        length = size / np.vdot(direction, response)
        solution, residual = solution + length * direction, residual - length * response
    return solution


def _transposed(bases: Sequence[Floats]) -> list[Floats]:
    return [each.T for each in bases]


def _cosines(count: int) -> Floats:
    waves = np.cos(np.pi / count * np.outer(np.arange(count) + 0.5, np.arange(count)))
    return np.asarray(waves / np.linalg.norm(waves, axis=0))


def _pool(count: int, pixels_per_knot: float) -> Floats:
    groups = np.arange(count) // max(1, round(pixels_per_knot / 2.5))
    return np.asarray(groups == np.arange(groups[-1] + 1)[:, None], dtype=np.float32)


def _bending_curvature(spline: Spline, width: float) -> Floats:
    """The curvature of the bending and stretching energy by each mode."""
    waves = [
        (np.pi * np.arange(count) / count / step) ** 2
        for count, step in zip(spline.counts, spline.spacing, strict=True)
    ]
    squared = reduce(np.add.outer, waves[::-1])
    energy = _BENDING * (width * squared) ** 2 + _STRETCHING * squared + 1e-3 / width**2
    return np.asarray(energy / squared.size)
