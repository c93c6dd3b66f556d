"""What one click gives."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import LabelArray, Window
from napari_plaque.core.errors import PlaqueError

# Doubt runs from 0 to 1, and a slice is called unsure from here.
UNSURE_FROM = 0.5


@dataclass(frozen=True, eq=False)
class Tracing:
    """Lumen and wall `labels` within `window`, and what is known of slices of the whole grid.

    On the slices of `wall_unseen`, no contrast shows the outer wall, so it is only a guess.
    """

    window: Window
    labels: LabelArray
    doubt: Mapping[int, float]
    wall_unseen: Collection[int] = ()

    @property
    def unsure(self) -> list[int]:
        return sorted(index for index, doubt in self.doubt.items() if doubt >= UNSURE_FROM)


def clicked_voxel(click: ArrayLike, shape: tuple[int, ...]) -> tuple[int, int, int]:
    place = np.round(np.asarray(click, dtype=float))
    if not ((place >= 0) & (place < shape)).all():
        raise PlaqueError("That point lies outside the image. Choose a point inside a lumen.")
    index, row, column = place.astype(int).tolist()
    return index, row, column
