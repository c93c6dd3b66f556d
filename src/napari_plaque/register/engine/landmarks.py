"""Linear fits to pairs of points."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.register.engine.transform import Transform

Model: TypeAlias = Literal["rigid", "similarity", "affine"]

# Points count as on one line when they are this much narrower than long.
_FLAT = 0.02
# A mirror is taken only if it cuts the error to this share: nearly flat points fit either way.
_CLEARLY_BETTER = 0.5


class Pairs:
    """The same places in both images, (n, 2) or (n, 3). `weight` is their say in a fit."""

    def __init__(self, fixed: ArrayLike, moving: ArrayLike, weight: float = 1.0) -> None:
        self.fixed: Floats = np.array(fixed, dtype=float, ndmin=2)
        self.moving: Floats = np.array(moving, dtype=float, ndmin=2)
        self.weight = weight
        if self.fixed.shape != self.moving.shape:
            raise PlaqueError(
                f"The fixed image has {len(self.fixed)} landmarks with {self.fixed.shape[1]} "
                f"coordinates and the moving one {len(self.moving)} with {self.moving.shape[1]}. "
                "Give each landmark a partner."
            )
        if not (np.isfinite(self.fixed).all() and np.isfinite(self.moving).all()):
            raise PlaqueError("A landmark has a coordinate that is not a number. Place it again.")

    def __len__(self) -> int:
        return len(self.fixed) if self.fixed.size else 0

    @property
    def settle_pose(self) -> bool:
        """Whether they are spread enough to tell a mirror image."""
        sides = (self.fixed, self.moving)
        return len(self) > 2 and all(_dimensions(side - side.mean(axis=0)) > 1 for side in sides)

    def errors(self, fixed_to_moving: Transform) -> Floats:
        """How far each landmark lands from its partner, in the moving image."""
        misses = fixed_to_moving.map_points(self.fixed) - self.moving
        return np.asarray(np.linalg.norm(misses, axis=1))


@dataclass(frozen=True, eq=False)
class LandmarkFit:
    """Errors are in the moving image. A left-out error is NaN if the others fix no transform."""

    fixed_to_moving: Transform
    errors: Floats
    left_out_errors: Floats


def fit_landmarks(pairs: Pairs, model: Model = "rigid", mirror: bool | None = None) -> LandmarkFit:
    """Least squares. `mirror` forces or forbids a mirror image; None lets the points decide.

    >>> fit = fit_landmarks(Pairs([[0, 0], [4, 0], [0, 3]], [[0, 0], [-4, 0], [0, 3]]))
    >>> fit.fixed_to_moving.mirrored, bool(fit.errors.max() < 1e-9)
    (True, True)
    """
    transform = _fit(pairs, model, mirror)
    left_out = np.full(len(pairs), np.nan)
    for index in range(len(pairs)):
        others = Pairs(np.delete(pairs.fixed, index, 0), np.delete(pairs.moving, index, 0))
        with suppress(PlaqueError):
            left_out[index] = pairs.errors(_fit(others, model, transform.mirrored))[index]
    return LandmarkFit(transform, pairs.errors(transform), left_out)


def _fit(pairs: Pairs, model: Model, mirror: bool | None) -> Transform:
    ndim = max(2, pairs.fixed.shape[1])
    needed = ndim + (model == "affine")
    if len(pairs) < needed:
        raise PlaqueError(
            f"The {model} fit needs {needed} landmark pairs, and there are {len(pairs)}. Add more."
        )
    ours, theirs = (side - side.mean(axis=0) for side in (pairs.fixed, pairs.moving))
    spread = min(_dimensions(ours), _dimensions(theirs))
    if spread < needed - 1:
        where = ("on one spot", "on one line", "in one plane")[spread]
        raise PlaqueError(
            f"The landmarks lie {where}, which fixes no {model} fit. Add one away from the others."
        )
    if model == "affine":
        matrix = np.linalg.lstsq(ours, theirs)[0].T
        if mirror is not None and mirror != (np.linalg.det(matrix) < 0):
            raise PlaqueError(
                f"The landmarks show {'no' if mirror else 'a'} mirror image. "
                "Check their order, or change the mirror setting."
            )
    else:
        plain, flipped = (_turn(ours, theirs, model, flip) for flip in (False, True))
        if mirror is None:
            misses = [np.linalg.norm(ours @ each.T - theirs) for each in (plain, flipped)]
            mirror = spread == ndim and bool(misses[1] < _CLEARLY_BETTER * misses[0])
        matrix = flipped if mirror else plain
    full = np.eye(ndim + 1)
    full[:-1, :-1] = matrix
    full[:-1, -1] = pairs.moving.mean(axis=0) - matrix @ pairs.fixed.mean(axis=0)
    return Transform.linear(full)


def _dimensions(centered: Floats) -> int:
    widths = np.linalg.svd(centered, compute_uv=False)
    return int(np.count_nonzero(widths > max(_FLAT * widths[0], 1e-9)))


def _turn(ours: Floats, theirs: Floats, model: Model, mirror: bool) -> Floats:
    left, strengths, right = np.linalg.svd(theirs.T @ ours)
    signs = np.ones(len(strengths))
    signs[-1] = np.sign(np.linalg.det(left @ right)) * (-1 if mirror else 1)
    scale = strengths @ signs / (ours**2).sum() if model == "similarity" else 1
    return np.asarray(scale * (left * signs) @ right)
