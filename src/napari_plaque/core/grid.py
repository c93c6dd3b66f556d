"""Where voxels lie in the patient."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats, Window
from napari_plaque.core.errors import PlaqueError

# Headers round positions; two grids this close hold the same voxels.
SAME_PLACE_VOXELS = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    """An array shape and the affine from (slice, row, column) to patient (x, y, z), LPS, in mm.

    Args:
        shape: Slices, rows and columns.
        affine: A 4 × 4 matrix.
        anatomical: False if the way the patient lay is unknown, so that sides mean nothing.
        has_thickness: False for a lone slice of unknown thickness, which has no volumes.

    >>> grid = Grid.axial((10, 64, 64), spacing=(2.0, 0.5, 0.25))
    >>> grid.map_indices_to_patient([1, 2, 8]).tolist()
    [2.0, 1.0, 2.0]
    """

    shape: tuple[int, int, int]
    affine: Floats
    anatomical: bool = True
    has_thickness: bool = True

    def __post_init__(self) -> None:
        affine = np.array(self.affine, dtype=float)
        if len(self.shape) != 3 or min(self.shape) < 1:
            raise PlaqueError(f"A volume needs slices, rows and columns, not shape {self.shape}.")
        if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
            raise PlaqueError(
                "The header gives a voxel no size in one direction. Export the image again."
            )
        affine.flags.writeable = False
        object.__setattr__(self, "affine", affine)
        object.__setattr__(self, "shape", tuple(int(size) for size in self.shape))

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.shape))
        size = " x ".join(f"{mm:.4g}" for mm in self.spacing)
        return f"<Grid {shape} voxels of {size} mm>"

    @classmethod
    def axial(
        cls,
        shape: tuple[int, int, int],
        spacing: ArrayLike,
        origin: ArrayLike = (0.0, 0.0, 0.0),
        *,
        anatomical: bool = True,
    ) -> "Grid":
        """Columns run along x, rows along y, slices along z. `spacing` is in array order."""
        affine = np.eye(4)
        affine[:3, :3] = np.diag(np.asarray(spacing, dtype=float))[::-1]
        affine[:3, 3] = origin
        return cls(shape, affine, anatomical)

    @cached_property
    def _steps(self) -> Floats:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def spacing(self) -> Floats:
        """Millimeters between slices, rows and columns.

        Rounded past what any header holds, so that no format tips a count of pixels.
        """
        return np.array([float(f"{step:.6g}") for step in self._steps])

    @property
    def directions(self) -> Floats:
        """Unit vectors of the slice, row and column axes, as columns."""
        return np.asarray(self.affine[:3, :3] / self._steps)

    @property
    def pixel_area(self) -> float:
        """Square millimeters of one pixel in the slice plane."""
        return float(np.linalg.norm(np.cross(self.affine[:3, 1], self.affine[:3, 2])))

    @property
    def window(self) -> Window:
        """The window that holds everything."""
        return slice(0, self.shape[0]), slice(0, self.shape[1]), slice(0, self.shape[2])

    @property
    def corners(self) -> Floats:
        """Indices of the eight outer corners of the voxel block."""
        return np.array(list(product(*((-0.5, size - 0.5) for size in self.shape))))

    @property
    def center(self) -> Floats:
        """The middle of the voxel block, in the patient."""
        return self.map_indices_to_patient(self.corners.mean(axis=0))

    def map_indices_to_patient(self, indices: ArrayLike) -> Floats:
        return map_points(self.affine, indices)

    def map_patient_to_indices(self, points: ArrayLike) -> Floats:
        return map_points(np.linalg.inv(self.affine), points)

    def indices_to(self, other: "Grid") -> Floats:
        """The affine from this grid's indices to the other's."""
        return np.asarray(np.linalg.solve(other.affine, self.affine))

    def matches(self, other: "Grid") -> bool:
        """Whether equal indices mean the same voxel in both."""
        drift = map_points(self.indices_to(other), self.corners) - self.corners
        return self.shape == other.shape and bool(np.abs(drift).max() <= SAME_PLACE_VOXELS)

    def crop(self, window: Window) -> "Grid":
        """The grid of `array[window]`. The window may also reach past this grid's edges."""
        affine = self.affine.copy()
        affine[:3, 3] = self.map_indices_to_patient([part.start for part in window])
        slices, rows, columns = (part.stop - part.start for part in window)
        return replace(self, shape=(slices, rows, columns), affine=affine)

    def resized(self, shape: ArrayLike) -> "Grid":
        """The same block, divided into this many voxels."""
        slices, rows, columns = counts = np.asarray(shape, dtype=int)
        to_own = np.diag([*(self.shape / counts), 1])
        to_own[:3, 3] = (self.shape / counts - 1) / 2
        return replace(self, shape=(slices, rows, columns), affine=self.affine @ to_own)

    def moved(self, old_to_new: Floats) -> "Grid":
        """The same voxels after a 4 × 4 transform of patient space."""
        return replace(self, affine=old_to_new @ self.affine)


def map_points(affine: Floats, points: ArrayLike) -> Floats:
    """Apply a 4 × 4 affine to points whose last axis has three entries."""
    return np.asarray(np.asarray(points, dtype=float) @ affine[:3, :3].T + affine[:3, 3])
