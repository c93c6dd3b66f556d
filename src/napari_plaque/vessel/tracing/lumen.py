"""One lumen on one slice of a blood map, which is 1 in blood and 0 in the wall."""

from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.vessel.tracing import rays

REACH_MM = 8.0
# No carotid lumen has a greater mean width, or a smaller ratio of least to greatest width.
WIDEST_MM = 13.0
FLATTEST = 0.33
NARROWEST_MM = 0.6
STIFFNESS = 2.0
# Cost per mm of taking in what does not look like blood, and gain for what does.
TRESPASS = 3.0
FILLING = 0.3
# The blood map must drop this much across the border for a ray to have met a wall.
CLEAR_DROP = 0.3


class Lumen(NamedTuple):
    """`closure` is the share of the border that can be seen.

    `level` is the blood map in its clearest quarter, which slow flow leaves alone.
    """

    mask: Mask
    closure: float
    level: float
    is_tubular: bool


def outline_lumen(blood: Floats, pixel: Floats, seed: Floats) -> Lumen:
    """The border around `seed`, in mm from the first pixel, along which blood ends."""
    center = seed
    table, gain = _gains(blood, pixel, center)
    radii = rays.best_loop(gain, STIFFNESS / 2)
    for _ in range(2):
        # From the middle a round lumen has one radius, so stiffness bridges faint stretches.
        offset = 2 * radii @ rays.DIRECTIONS / rays.RAYS
        center = center + offset
        table, gain = _gains(blood, pixel, center)
        radii = rays.best_loop(gain, STIFFNESS)
        if np.hypot(*offset) < 0.4:
            break
    radii = rays.smooth_loop(radii)
    inside = rays.at_radii(table, radii[:, None] * np.linspace(0.3, 0.8, 4))
    beyond = rays.at_radii(table, radii[:, None] + np.array([0.4, 0.7, 1.0])).min(axis=1)
    closure = np.mean(inside.mean(axis=1) - beyond > CLEAR_DROP)
    mask = rays.fill_loop(center, radii, blood.shape, pixel)
    widths = radii + np.roll(radii, rays.RAYS // 2)
    is_tubular = widths.min() >= FLATTEST * widths.max() and widths.mean() <= WIDEST_MM
    return Lumen(mask, float(closure), float(np.percentile(inside, 75)), bool(is_tubular))


def _gains(blood: Floats, pixel: Floats, center: Floats) -> tuple[Floats, Floats]:
    radii = rays.radii_up_to(REACH_MM)
    table = rays.along_rays(blood, pixel, center, radii).clip(-0.1, 1.1)
    held = FILLING * (table - 0.5).clip(min=0) - TRESPASS * (0.4 - table).clip(min=0)
    gain = -rays.slope(table) + (np.cumsum(held, axis=1) - held / 2) * rays.STEP_MM
    gain[:, radii < NARROWEST_MM] = -10
    return table, gain
