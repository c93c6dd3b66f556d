"""All contrasts of one artery in a single picture, and the way back from it to the voxels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.grid import Grid
from napari_plaque.core.windows import grow
from napari_plaque.vessel.arteries import Artery

MARGIN_MM = 3.0
_GAP_PIXELS = 1


@dataclass(frozen=True)
class Mosaic:
    """`count` panels in rows of `columns`. Each shows the same box of a slice."""

    corner: tuple[int, int]
    size: tuple[int, int]
    count: int
    columns: int

    @classmethod
    def around(
        cls, artery: Artery | None, grid: Grid, count: int, screen: Sequence[int]
    ) -> "Mosaic":
        """The layout that shows the artery largest on a screen of this (height, width)."""
        box = grid.window
        if artery is not None:
            box = grow(artery.window, (0, *MARGIN_MM / grid.spacing[1:]), grid.shape)
        _, rows, columns = grid.crop(box).shape
        extent = np.multiply((rows, columns), grid.spacing[1:])

        def zoom(across: int) -> float:
            return float(min(screen / (extent * (math.ceil(count / across), across))))

        return cls(
            (box[1].start, box[2].start), (rows, columns), count, max(range(1, count + 1), key=zoom)
        )

    @property
    def box(self) -> tuple[slice, slice]:
        rows, columns = (
            slice(at, at + size) for at, size in zip(self.corner, self.size, strict=True)
        )
        return rows, columns

    @property
    def origins(self) -> Array:
        """The (row, column) of each panel's first pixel."""
        cells = np.column_stack(np.divmod(np.arange(self.count), self.columns))
        return np.asarray(cells * np.add(self.size, _GAP_PIXELS))

    def holds(self, artery: Artery) -> bool:
        pairs = zip(self.box, artery.window[1:], strict=True)
        return all(
            outer.start <= inner.start and inner.stop <= outer.stop for outer, inner in pairs
        )

    def tile(self, panels: Sequence[Array]) -> Array:
        """Panels are cut to `box` already."""
        whole = np.zeros(self.origins.max(axis=0) + self.size, dtype=panels[0].dtype)
        for (top, left), panel in zip(self.origins, panels, strict=True):
            whole[top : top + self.size[0], left : left + self.size[1]] = panel
        return whole

    def locate(self, points: ArrayLike) -> tuple[Array, Floats]:
        """For (row, column) points: the panel, or -1 for none, and the place on the slice."""
        cells, within = np.divmod(np.add(points, 0.5), np.add(self.size, _GAP_PIXELS))
        panels = (cells @ (self.columns, 1)).astype(int)
        is_inside = (cells >= 0).all(axis=-1) & (within < self.size).all(axis=-1)
        is_inside &= (cells[..., 1] < self.columns) & (panels < self.count)
        return np.where(is_inside, panels, -1), within - 0.5 + self.corner
