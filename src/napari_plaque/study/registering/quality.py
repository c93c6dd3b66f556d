"""The figures that say whether a registration can be trusted."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from napari_plaque.core.errors import PlaqueError
from napari_plaque.register import engine
from napari_plaque.register.engine import Channel, Pairs, Transform
from napari_plaque.register.engine.deformable import LEAST_JACOBIAN
from napari_plaque.register.engine.search import AMBIGUOUS
from napari_plaque.study.registering.images import Side

LEAST_AGREEMENT = 0.025
MOST_STRETCH = 1.5
# As a share of the moving image's width.
MOST_LANDMARK_ERROR = 0.03


@dataclass(frozen=True)
class Quality:
    """Landmark errors are means, in the units of the moving image's points.

    `scale` is moving units per fixed unit: mm, or pixels for a picture with no pixel size.
    """

    agreement: float = 0.0
    ambiguity: float | None = None
    mirrored: bool = False
    scale: float = 1.0
    jacobian_min: float = 1.0
    jacobian_max: float = 1.0
    landmark_error: float | None = None
    left_out_landmark_error: float | None = None
    doubts: tuple[str, ...] = ()

    @property
    def doubtful(self) -> bool:
        return bool(self.doubts)


def judge(
    channel: Channel,
    fit: Transform,
    ambiguity: float | None,
    pairs: Pairs | None,
    fixed: Side,
    moving: Side,
) -> Quality:
    # Finer than the levels that chose the pose, so that luck there does not count twice.
    agreement = engine.agreement([channel], fit, across=300 if fit.ndim == 2 else 60)
    low, high = fit.jacobian_range(channel.fixed)
    frames = np.linalg.det(fixed.to_space @ moving.to_space) if fit.ndim == 3 else 1
    mirrored = fit.mirrored != bool(frames < 0)
    quality = Quality(agreement, ambiguity, mirrored, fit.scale, low, high)
    stretches = np.linalg.svd(fit.matrix[:-1, :-1], compute_uv=False)
    unclear = "another pose fits about as well" if fit.ndim == 2 else "no clear motion was found"
    doubts = {
        "the images agree little better than by chance": agreement < LEAST_AGREEMENT,
        unclear: (ambiguity or 0) > AMBIGUOUS,
        "one direction is stretched by over half": stretches[0] > MOST_STRETCH * stretches[-1],
        "part of the image is squeezed to the limit": low < 1.25 * LEAST_JACOBIAN,
    }
    if pairs:
        misses = moving.from_engine(fit.map_points(pairs.fixed)) - moving.from_engine(pairs.moving)
        quality = replace(quality, landmark_error=float(np.linalg.norm(misses, axis=1).mean()))
        width = np.ptp(channel.moving.box, axis=0).max()
        worst = pairs.errors(fit).max()
        doubts["a landmark is far from its partner"] = worst > MOST_LANDMARK_ERROR * width
        with suppress(PlaqueError):
            partners = moving.from_engine(pairs.moving)[:, : fit.ndim]
            given = pairs if len(moving.shape) == 3 else Pairs(pairs.fixed, partners)
            model: engine.Model = "affine" if len(pairs) > fit.ndim + 2 else "similarity"
            errors = engine.fit_landmarks(given, model).left_out_errors
            if np.isfinite(errors).any():
                quality = replace(quality, left_out_landmark_error=float(np.nanmean(errors)))
    return replace(quality, doubts=tuple(text for text, holds in doubts.items() if holds))
