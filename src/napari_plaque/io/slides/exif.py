"""A camera's note on how to turn its picture, which some programs follow and others ignore."""

from pathlib import Path

import numpy as np
import shapely

from napari_plaque.core.arrays import Floats
from napari_plaque.io.lazy import Pixels
from napari_plaque.io.outlines import Outline, find_outlines, read_outlines

# Whether rows and columns change places, and then the steps along each.
TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_SAMPLES_ALONG = 200
_SLIGHT_OVERHANG = 0.02


def turned(pixels: Pixels, orientation: int) -> Pixels:
    swap, down, across = TURNS[orientation]
    return (pixels.swapaxes(0, 1) if swap else pixels)[::down, ::across]


def to_turned(shape: tuple[int, ...], orientation: int) -> Floats:
    """The 3 × 3 matrix from x, y in stored pixels of this shape to x, y in the turned ones."""
    swap, down, across = TURNS[orientation]
    steps, last = np.array([across, down]), np.subtract(shape[:2] if swap else shape[1::-1], 1)
    matrix = np.eye(3)
    matrix[:2, :2] = np.diag(steps)[:, :: -1 if swap else 1]
    matrix[:2, 2] = last * (steps < 0)
    return matrix


def was_shown_upright(path: Path, pixels: Pixels, orientation: int) -> bool:
    """No outline file says so, but the outlines fit the picture in only one of the two ways."""
    file = find_outlines(path)
    outlines = read_outlines(file, on_left_out=lambda _: None) if file else []
    return not outlines or _fit(outlines, turned(pixels, orientation)) > _fit(outlines, pixels)


def _fit(outlines: list[Outline], pixels: Pixels) -> float:
    """The share of the picture's variance that the outlines explain, less any overhang."""
    step = max(1, max(pixels.shape) // _SAMPLES_ALONG)
    values = np.atleast_3d(np.asarray(pixels[::step, ::step], float))
    rows, columns = np.indices(values.shape[:2]) * step
    regions = np.zeros(rows.shape, int)
    shapes = sorted((outline.shape for outline in outlines), key=lambda shape: -shape.area)
    for number, shape in enumerate(shapes, 1):
        regions[shapely.contains_xy(shape, columns, rows)] = number
    values -= values.mean(axis=(0, 1))
    counts = np.bincount(regions.ravel()).clip(1)
    sums = [np.bincount(regions.ravel(), color.ravel()) for color in np.moveaxis(values, 2, 0)]
    explained = (np.square(sums) / counts).sum() / (np.square(values).sum() or 1)
    drawn = shapely.union_all(shapes)
    outside = drawn.difference(shapely.box(-1, -1, *pixels.shape[1::-1])).area / drawn.area
    return float(explained - (outside > _SLIGHT_OVERHANG) * (1 + outside))
