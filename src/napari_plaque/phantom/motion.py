"""How the arteries move between the scans of one visit."""

from dataclasses import dataclass

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.phantom.acquisition import shifted
from napari_plaque.phantom.canvas import Canvas
from napari_plaque.phantom.randomness import stream
from napari_plaque.phantom.scanner import Scanner

REFERENCE = "T1"
LARGE_MOVE_CHANCE = 0.08
# One side's motion gives way to the other's over this width around the midline.
MIDLINE_MM = 8.0


@dataclass(frozen=True, eq=False)
class Motion:
    """Where an artery lies in one scan: (row, column) mm for each slice, and mm toward the head."""

    shifts_mm: Floats
    lift_mm: float

    @classmethod
    def random(cls, seed: int, side: str, contrast: str, slices: int, scanner: Scanner) -> "Motion":
        if contrast == REFERENCE:
            return cls(np.zeros((slices, 2)), 0.0)
        rng = stream(seed, "motion", side, contrast)
        size = rng.uniform(1, 2) if rng.random() < LARGE_MOVE_CHANCE else rng.uniform(0.25, 1)
        heading = rng.uniform(0, 2 * np.pi)
        lift = scanner.through_plane_mm * float(np.clip(rng.normal(), -2.5, 2.5))
        # A slight nod tilts the stack, and every slice catches the pulse at another moment.
        tilt = np.linspace(-1, 1, slices)[:, None] * rng.normal(0, 0.06, 2)
        jitter = rng.normal(0, 0.05, (slices, 2))
        shifts = size * np.array([np.sin(heading), np.cos(heading)]) + tilt + jitter
        return cls(scanner.motion_mm * shifts, lift)


def move_sides(image: Floats, canvas: Canvas, right_mm: Floats, left_mm: Floats) -> Floats:
    """One slice of the canvas, with each half of the neck moved by its own (row, column) shift."""
    left = np.clip(0.5 + canvas.x / MIDLINE_MM, 0, 1)
    moved = np.zeros_like(image)
    for share, shift_mm in ((1 - left, right_mm), (left, left_mm)):
        if share.any():
            moved += share * (
                shifted(image, shift_mm / canvas.pixel_mm) if shift_mm.any() else image
            )
    return moved
