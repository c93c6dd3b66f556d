"""Rigid, similarity and affine refinement by Gauss-Newton steps."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.least_squares import Linearization, gauss_newton
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.register.engine.channels import LANDMARK_COST, Channel, Level, shared_box
from napari_plaque.register.engine.landmarks import Model, Pairs
from napari_plaque.register.engine.transform import Transform

# Pixels across each level, for pictures and for volumes.
_ACROSS = {2: (56, 112, 224), 3: (24, 48)}
# Holds what the images leave open, such as stretching along a straight artery.
_HOLD_SHAPE = 0.1


def refine_linear(
    channels: Sequence[Channel],
    start: Transform,
    model: Model = "affine",
    pairs: Pairs | None = None,
    *,
    across: Sequence[int] | None = None,
    progress: Progress = SILENT,
) -> Transform:
    """The nearest best fixed-to-moving matrix. "rigid" keeps the scale that `start` has."""
    transform = Transform.linear(start.matrix)
    box = shared_box(channels, transform)
    for pixels, part in progress.each(across or _ACROSS[start.ndim]):
        level = Level(channels, box, pixels, transform.scale)
        transform = optimize_linear(level, transform, model, pairs, 15, part)
    return transform


def agreement(
    channels: Sequence[Channel], fixed_to_moving: Transform, across: int | None = None
) -> float:
    """How much better than by chance the channels match: 0 if unrelated, over 1 if identical."""
    across = across or _ACROSS[fixed_to_moving.ndim][1]
    level = Level(channels, shared_box(channels, fixed_to_moving), across, fixed_to_moving.scale)
    places = fixed_to_moving.map_lattice(level.lattice.axes)
    return level.evidence(np.eye(len(places) + 1), places)


def optimize_linear(
    level: Level,
    start: Transform,
    model: Model,
    pairs: Pairs | None,
    steps: int,
    progress: Progress,
) -> Transform:
    ndim = start.ndim
    # Lengths are in widths of the image and from its middle, which keeps the equations balanced.
    to_fixed = np.diag([*[level.width] * ndim, 1])
    to_fixed[:-1, -1] = level.lattice.box.mean(axis=0)
    to_unit = np.linalg.inv(to_fixed)
    flat = level.places.reshape(ndim, -1)
    places = (to_unit @ np.vstack([flat, np.ones(flat.shape[1])])).astype(np.float32)
    products = (places[:, None] * places).reshape(-1, places.shape[1])
    moves = _moves(ndim, model)
    hold = _HOLD_SHAPE * moves @ _strain(ndim) @ moves.T

    # The state is the matrix, and the sum of the steps that led to it.
    def linearize(state: tuple[Floats, Floats], _: int) -> Linearization:
        matrix, total = state
        found = level.derivatives(matrix, level.places)
        slope = (found.slope.reshape(ndim, -1) @ places.T).ravel() * level.width
        blocks = found.curvature.reshape(ndim**2, -1) @ products.T * level.width**2
        curvature = blocks.reshape(ndim, ndim, ndim + 1, -1).swapaxes(1, 2).reshape(len(slope), -1)
        pull, firmness = -hold @ total, hold + 1e-2 * np.eye(len(moves))
        limit = 1.5 * level.pixel / level.width
        if pairs:
            ours = Transform.linear(to_unit).map_points(pairs.fixed)
            misses = Transform.linear(to_unit @ np.linalg.inv(matrix)).map_points(pairs.moving)
            misses -= ours
            ours = np.column_stack([ours, np.ones(len(ours))])
            cost = 2 * LANDMARK_COST * pairs.weight
            pull += cost * moves @ (misses.T @ ours).ravel()
            firmness += cost * moves @ np.kron(np.eye(ndim), ours.T @ ours) @ moves.T
            limit = max(limit, float(np.abs(misses).max()) / 3)
        return Linearization(moves @ slope, moves @ curvature @ moves.T, pull, firmness, limit)

    def move(state: tuple[Floats, Floats], step: Floats) -> tuple[Floats, Floats]:
        change = _exponential((step @ moves).reshape(ndim, -1))
        return state[0] @ to_fixed @ change @ to_unit, state[1] + step

    reach = np.tile([*[0.4] * ndim, 1], ndim)
    first: tuple[Floats, Floats] = start.matrix, np.zeros(len(moves))
    matrix, _ = gauss_newton(
        first,
        linearize,
        move,
        steps,
        length=lambda step: float(np.linalg.norm(step @ moves * reach)),
        tolerance=0.03 * level.pixel / level.width,
        progress=progress,
    )
    return Transform.linear(matrix)


def _moves(ndim: int, model: Model) -> Floats:
    """The model's directions among the entries of a matrix's upper rows."""
    entries = np.eye(ndim * (ndim + 1)).reshape(ndim, ndim + 1, -1)
    if model == "affine":
        return entries.reshape(ndim * (ndim + 1), -1)
    turns = [entries[a, b] - entries[b, a] for a, b in combinations(range(ndim), 2)]
    growth = [np.trace(entries)] if model == "similarity" else []
    return np.array([*entries[:, -1], *turns, *growth])


def _strain(ndim: int) -> Floats:
    """Projects a change of the matrix onto what is not rigid."""
    rigid = _moves(ndim, "rigid")
    return np.asarray(np.eye(rigid.shape[1]) - rigid.T @ (rigid / (rigid**2).sum(1)[:, None]))


def _exponential(rows: Floats) -> Floats:
    """Cayley's form, by which a turn stays exactly a turn."""
    change = np.vstack([rows, np.zeros(rows.shape[1])]) / 2
    one = np.eye(len(change))
    return np.asarray(np.linalg.solve(one - change, one + change))
