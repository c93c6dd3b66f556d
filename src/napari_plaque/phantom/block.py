"""The paraffin block: where its cuts pass through the specimen, and photographs of its face."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.grid import map_points
from napari_plaque.phantom.excised import Excised
from napari_plaque.phantom.randomness import stream

MOST_TILT_DEGREES = 10.0
PHOTO_PIXELS, PHOTO_PIXEL_MM = 320, 0.05
# How far off a landmark is clicked.
CLICK_MM = 0.08
_PINS_MM = np.array([[-6.5, -6.5], [6.5, -6.0], [6.0, 6.5], [-6.5, 5.0]])
_PARAFFIN = np.array([222.0, 218.0, 200.0])
_UNSTAINED = {
    "fibrous": (178, 150, 122),
    "necrotic core": (176, 146, 96),
    "calcification": (196, 180, 156),
    "loose matrix": (184, 160, 134),
    "hemorrhage": (140, 98, 76),
}


@dataclass(frozen=True, eq=False)
class Photograph:
    """`landmarks` are x, y in pixels by name."""

    picture: Array
    landmarks: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Block:
    """`to_patient` takes mm in the block, which has shrunk along all three axes, to the MRI."""

    specimen: Excised
    to_patient: Floats
    shrinkage: float

    @classmethod
    def random(cls, specimen: Excised) -> "Block":
        rng = stream(specimen.seed, "block")
        shrinkage = rng.uniform(0.83, 0.91)
        to_patient = random_pose(rng, MOST_TILT_DEGREES, 0.7)
        to_patient[:3, :3] /= shrinkage
        return cls(specimen, to_patient, shrinkage)

    def on_cut(self, points: Floats, depth_mm: float) -> Floats:
        """Patient (x, y, z) of points (x, y) on the face at this depth."""
        depths = np.full((*points.shape[:-1], 1), depth_mm)
        return map_points(self.to_patient, np.concatenate([points, depths], axis=-1))

    def photograph(self, depth_mm: float, marks: dict[str, Floats], rng: Generator) -> Photograph:
        """The block is clamped anew for every picture. Four pins pass through all cuts."""
        turn, shift = turning(rng.normal(0, 0.04)) * PHOTO_PIXEL_MM, rng.normal(0, 0.25, 2)
        middle = (PHOTO_PIXELS - 1) / 2
        face = (lattice(PHOTO_PIXELS) - middle) @ turn.T + shift
        signals = self.specimen.appearance(_UNSTAINED, "photograph", 0.25)
        x, y, z = np.moveaxis(self.on_cut(face, depth_mm), -1, 0).astype(np.float32)
        _, colors = self.specimen.draw(signals, _PARAFFIN, z, y, x)
        for pin in _PINS_MM:
            colors[:, np.linalg.norm(face - pin, axis=-1) < 0.2] = 60
        colors = ndimage.gaussian_filter(colors, (0, 1.2, 1.2)) * (1 + 0.004 * face[..., 0])
        colors += rng.normal(0, 2, colors.shape[1:])
        places = marks | {f"pin {number + 1}": pin for number, pin in enumerate(_PINS_MM)}
        landmarks: dict[str, Floats] = {
            name: np.linalg.solve(turn, place - shift + rng.normal(0, CLICK_MM / 2, 2)) + middle
            for name, place in places.items()
        }
        return Photograph(as_picture(colors), landmarks)


def random_pose(rng: Generator, tilt_degrees: float, shift_mm: float) -> Floats:
    """Either way up, at any turn about the z axis, and a little tilted."""
    angles = rng.uniform(0, 360), rng.uniform(0.2, 1) * tilt_degrees + 180 * rng.integers(2)
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZXZ", [*angles, rng.uniform(0, 360)], True).as_matrix()
    pose[:3, 3] = rng.uniform(-shift_mm, shift_mm, 3)
    return pose


def turning(angle: float) -> Floats:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def lattice(pixels: int) -> Floats:
    """(rows, columns, x and y) of a square picture."""
    return np.dstack(np.meshgrid(np.arange(float(pixels)), np.arange(float(pixels))))


def as_picture(colors: Floats) -> Array:
    return np.ascontiguousarray(np.moveaxis(colors, 0, -1).clip(0, 255).round(), dtype=np.uint8)
