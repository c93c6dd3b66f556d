"""The arteries of a vessel mask, under names that outlast edits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask, Window
from napari_plaque.core.grid import Grid
from napari_plaque.core.tissues import WALL
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import (
    bounding_window,
    relative,
    window_between,
    window_start,
    window_stop,
)
from napari_plaque.vessel.pieces import group_pieces

Side: TypeAlias = Literal["left", "right", "unknown"]

# An edited artery keeps its name while it passes this near to where it was.
SAME_ARTERY_MM = 15.0
BESIDE_MM = 5.0


@dataclass(frozen=True, eq=False)
class Artery:
    """One artery with its branches. `labels` fills `window` of `grid` and holds no other artery."""

    name: str
    grid: Grid
    window: Window
    labels: LabelArray
    side: Side = "unknown"

    def __repr__(self) -> str:
        return f"<{self.title} on {len(self.slices)} slices>"

    @property
    def title(self) -> str:
        return f"artery {self.name}" + ("" if self.side == "unknown" else f" ({self.side})")

    @cached_property
    def wall(self) -> Mask:
        return np.asarray(self.labels == WALL)

    @cached_property
    def slices(self) -> list[int]:
        """The slices of the whole grid on which the artery is drawn."""
        drawn = np.flatnonzero(self.labels.any(axis=(1, 2)))
        return [int(index) for index in drawn + self.window[0].start]

    def on_slices(self, indices: Iterable[int]) -> Mask:
        """Which slices of the window are among these slices of the whole grid."""
        return np.isin(np.arange(self.window[0].start, self.window[0].stop), list(indices))

    @cached_property
    def centers(self) -> Floats:
        """(row, column) in the whole grid for each slice of the window, skipped ones too."""
        start = window_start(self.window)
        # The median is not pulled aside by a speck.
        drawn = [np.median(np.nonzero(self.labels[at - start[0]]), axis=1) for at in self.slices]
        every = np.arange(start[0], self.window[0].stop)
        filled = [np.interp(every, self.slices, axis) for axis in np.transpose(drawn)]
        return np.asarray(np.column_stack(filled) + start[1:])

    @cached_property
    def anchor(self) -> Floats:
        """A patient point in the artery's middle slice."""
        index = self.slices[len(self.slices) // 2]
        return self.grid.map_indices_to_patient([index, *self.center(index)])

    def center(self, slice_index: int) -> Floats:
        """(row, column) on a slice; beyond the artery's ends, those of the nearer end."""
        row = np.clip(slice_index - self.window[0].start, 0, len(self.centers) - 1)
        return np.asarray(self.centers[row])

    def is_near(self, points: Array) -> Mask:
        """Which (row, column) points lie within or just beside the artery's window."""
        margin = BESIDE_MM / self.grid.spacing[1:]
        low, high = window_start(self.window)[1:] - margin, window_stop(self.window)[1:] + margin
        return np.asarray(((points >= low) & (points < high)).all(axis=1))

    def labels_in(self, window: Window) -> LabelArray:
        """The labels within a larger window."""
        labels = np.zeros(self.grid.crop(window).shape, dtype=np.uint8)
        labels[relative(self.window, window)] = self.labels
        return labels


def find_arteries(vessel: Volume, anchors: Mapping[str, ArrayLike] | None = None) -> list[Artery]:
    """Split a mask into arteries. One that passes by an anchor takes the anchor's name.

    The others are numbered from the patient's right to the left.
    """
    box = bounding_window(vessel.data)
    if box is None:
        return []
    grid = vessel.grid
    groups = [part + window_start(box) for part in group_pieces(vessel.data[box] > 0, grid.spacing)]
    groups.sort(key=lambda voxels: tuple(grid.map_indices_to_patient(voxels.mean(axis=0))))
    names = _names([grid.map_indices_to_patient(voxels) for voxels in groups], anchors or {})
    arteries = []
    for name, voxels in zip(names, groups, strict=True):
        window = window_between(voxels.min(axis=0), voxels.max(axis=0) + 1)
        labels = np.zeros(grid.crop(window).shape, dtype=np.uint8)
        labels[tuple((voxels - window_start(window)).T)] = vessel.data[tuple(voxels.T)]
        arteries.append(Artery(name, grid, window, labels))
    return sorted(arteries, key=lambda artery: (len(artery.name), artery.name))


def _names(arteries: list[Floats], anchors: Mapping[str, ArrayLike]) -> list[str]:
    gaps = sorted(
        (float(np.linalg.norm(points - np.asarray(anchor), axis=1).min()), name, index)
        for index, points in enumerate(arteries)
        for name, anchor in anchors.items()
    )
    names: dict[int, str] = {}
    for gap, name, index in gaps:
        if gap <= SAME_ARTERY_MM and index not in names and name not in names.values():
            names[index] = name
    unused = (str(number) for number in count(1) if str(number) not in anchors)
    return [names.get(index) or next(unused) for index in range(len(arteries))]
