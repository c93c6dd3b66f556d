"""Polygons to pixels."""

import numpy as np

from napari_plaque.core.arrays import Floats, Mask


def fill_ring(points: Floats, shape: tuple[int, ...]) -> Mask:
    """The pixels whose centers lie inside a closed line of (row, column) points.

    Rings within rings are holes if their masks are joined with `^`.

    >>> fill_ring(np.array([[0.5, 0.5], [0.5, 2.5], [1.5, 2.5], [1.5, 0.5]]), (2, 4)).astype(int)
    array([[0, 0, 0, 0],
           [0, 1, 1, 0]])
    """
    starts, ends = points, np.roll(points, -1, axis=0)
    rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((starts[:, 0] <= rows) != (ends[:, 0] <= rows))
    along = (row - starts[edge, 0]) / (ends[edge, 0] - starts[edge, 0])
    crossing = starts[edge, 1] + along * (ends[edge, 1] - starts[edge, 1])
    toggles = np.zeros((shape[0], shape[1] + 1), dtype=bool)
    np.logical_xor.at(toggles, (row, np.ceil(crossing).clip(0, shape[1]).astype(int)), True)
    return np.asarray(np.logical_xor.accumulate(toggles, axis=1)[:, :-1])
