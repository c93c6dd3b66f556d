"""Seeded random numbers and smooth random fields."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.random import Generator

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError

WAVES = 32


def stream(seed: int, *purpose: str) -> Generator:
    """Numbers for one purpose, which stay the same whatever else is simulated."""
    if seed < 0:
        raise PlaqueError(f"The seed is {seed}. Choose a whole number from 0 up.")
    return np.random.default_rng([*(crc32(word.encode()) for word in purpose), seed])


@dataclass(frozen=True, eq=False)
class Texture:
    """Smooth random fields of mean 0 and variance 1. As sums of waves they exist everywhere."""

    wave_vectors: Floats
    phases: Floats
    amplitudes: Floats

    @classmethod
    def random(cls, rng: Generator, grain_mm: tuple[float, float, float], fields: int) -> "Texture":
        """`grain_mm` is the distance along z, y and x over which values stay alike."""
        amplitudes = rng.normal(size=(fields, WAVES))
        amplitudes *= np.sqrt(2) / np.linalg.norm(amplitudes, axis=1, keepdims=True)
        return cls(
            (rng.normal(size=(WAVES, 3)) / grain_mm).astype(np.float32),
            rng.uniform(0, 2 * np.pi, (WAVES, 1)).astype(np.float32),
            amplitudes.astype(np.float32),
        )

    def at(self, points: Floats) -> Floats:
        """Values (field, point) at `points`, whose three rows are z, y and x."""
        angles = self.wave_vectors @ points
        angles += self.phases
        return np.asarray(self.amplitudes @ np.cos(angles, out=angles))

    def on_grid(self, z: Floats, y: Floats, x: Floats) -> Floats:
        """Values (field, z, y, x) on the grid that three axes span; far quicker than `at`."""
        along_z, along_y, along_x = self.wave_vectors.T
        rows = z[:, None, None] * along_z + y[:, None] * along_y + self.phases.T
        columns = along_x[:, None] * x
        weights = self.amplitudes[:, None, None]
        left = np.concatenate([weights * np.cos(rows), -weights * np.sin(rows)], axis=-1)
        return np.asarray(left @ np.concatenate([np.cos(columns), np.sin(columns)]))
