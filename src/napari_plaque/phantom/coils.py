"""The sensitivity of a pair of surface coils on the neck."""

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.phantom.body import SIDES, Body
from napari_plaque.phantom.randomness import stream

LOOP_RADIUS_MM = 30.0
PADDING_MM = 6.0
# The stated fall-off holds over this width, that of a diseased bifurcation.
VESSEL_WIDTH_MM = 15.0


def coil_profile(body: Body, falloff: float, z: Floats, y: Floats, x: Floats) -> Floats:
    """The sensitivity on the grid that three axes span; about 1 at the arteries."""
    rng = stream(body.seed, "coils")
    loops = []
    for sign in SIDES.values():
        bearing = rng.uniform(0.35, 0.85)
        width, depth = (radius + PADDING_MM for radius in body.radii)
        place = complex(sign * width * np.cos(bearing), -depth * np.sin(bearing))
        loops.append((place, rng.uniform(-8, 8)))

    def log_sensitivity(z: Floats, y: Floats, x: Floats) -> Floats:
        squares = [(z - h) ** 2 + (y - at.imag) ** 2 + (x - at.real) ** 2 for at, h in loops]
        right, left = (1 / (1 + square / LOOP_RADIUS_MM**2) for square in squares)
        # Each loop falls off as on its axis; the two combine as a root sum of squares.
        return np.asarray(0.5 * np.log(right * right * right + left * left * left))

    centers = np.array([artery.position for artery in body.arteries.values()])
    to_loop = np.array([place for place, _ in loops]) - centers
    across = centers + np.outer([-0.5, 0, 0.5], VESSEL_WIDTH_MM * to_loop / np.abs(to_loop))
    far, middle, near = log_sensitivity(np.zeros(1), across.imag, across.real).mean(axis=1).tolist()
    steepness = float(np.log(falloff)) / (near - far)
    return np.asarray(np.exp(steepness * (log_sensitivity(*np.ix_(z, y, x)) - middle)))
