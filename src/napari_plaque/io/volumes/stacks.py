"""Stacks too large to load: a folder of slices or a TIFF file, read as they are looked at."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.io.entries import choose_entry, reading
from napari_plaque.io.lazy import Pixels
from napari_plaque.io.volumes import list_volumes

# A 3D view loads the smallest level whole, and each of its slices costs a full one to read.
_OVERVIEW_SIDE = 128
_SMALL_STACK_VOXELS = 256**3


@dataclass(frozen=True, eq=False)
class Stack:
    """Lazy (slices, rows, columns) arrays: all voxels and then, if they are many, an overview."""

    levels: list[Pixels]
    grid: Grid | None
    # Contrast limits from the middle slice, which spare a viewer from reading more.
    display_range: tuple[float, float]


def open_stack(path: Path, series: str | None = None) -> Stack:
    """`series` is a key from `list_volumes`, for a source that holds several stacks."""
    with reading(path):
        entry = choose_entry(path, list_volumes(path), series)
        if (voxels := entry.voxels) is None:
            raise PlaqueError(f"{path} is no folder of slices or TIFF stack. Open it as a volume.")
        arrays = [voxels]
        if math.prod(entry.shape) > _SMALL_STACK_VOXELS and max(entry.shape[1:]) > _OVERVIEW_SIDE:
            arrays.append(voxels.thinned(_OVERVIEW_SIDE))
        levels = [array.lazy((1, -1, -1)) for array in arrays]
        return Stack(levels, entry.grid, _display_range(voxels[entry.shape[0] // 2,]))


def _display_range(sample: Array) -> tuple[float, float]:
    values = sample[np.isfinite(sample)]
    if values.size and values.min() < values.max():
        return float(values.min()), float(values.max())
    if sample.dtype.kind in "iu":
        return float(np.iinfo(sample.dtype).min), float(np.iinfo(sample.dtype).max)
    return 0.0, 1.0
