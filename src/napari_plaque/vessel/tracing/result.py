"""What one click gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import LabelArray, Window
from napari_plaque.core.errors import PlaqueError


@dataclass(frozen=True, eq=False)
class Tracing:
    """Lumen and wall `labels` within `window`. `unsure` counts slices of the whole grid."""

    window: Window
    labels: LabelArray
    unsure: list[int]


def clicked_voxel(click: ArrayLike, shape: tuple[int, ...]) -> tuple[int, int, int]:
    place = np.round(np.asarray(click, dtype=float))
    if not ((place >= 0) & (place < shape)).all():
        raise PlaqueError("That point lies outside the image. Choose a point inside a lumen.")
    index, row, column = place.astype(int).tolist()
    return index, row, column
