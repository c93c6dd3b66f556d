"""A Labels layer that hands each stroke on, and shows whatever comes of it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari import layers
from napari.utils import DirectLabelColormap
from qtpy.QtCore import QTimer

from napari_plaque.core.arrays import LabelArray, Mask, Window
from napari_plaque.core.windows import bounding_window, grow, window_between, window_start
from napari_plaque.study.editing import Voxels


def label_style(names: Mapping[int, str], colors: Mapping[int, str]) -> dict[str, Any]:
    """Layer arguments that give each label its color, and its name in the status bar."""
    return {
        "colormap": DirectLabelColormap(
            color_dict=dict([(None, "gray"), (0, "transparent"), *colors.items()])
        ),
        "features": {"index": list(names), "name": list(names.values())},
    }


# napari finds a layer's kind, and with it the writers and the controls, by the name of its class.
class Labels(layers.Labels):  # type: ignore[misc]
    """Undo belongs to the case: napari's would write old voxels into a newer prediction."""

    data: LabelArray
    on_stroke: Callable[[Voxels, LabelArray], object]
    on_undo: Callable[[], object]
    on_redo: Callable[[], object]

    def __init__(self, data: LabelArray, **arguments: Any) -> None:
        super().__init__(data.copy(), **arguments)
        self._shown = data
        self._touched: list[Voxels] = []
        self._marker = max(set(range(256)) - self.colormap.color_dict.keys())
        # The polygon tool announces its stroke before it writes.
        self._soon = QTimer()
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.hand_on)
        self.events.paint.connect(self._hand_on_soon)
        self.events.data.connect(self._hand_on_soon)

    def show(self, labels: LabelArray) -> bool:
        """Replace everything but a stroke that is under way. Says whether anything changed."""
        if labels is self._shown or self.data.shape != labels.shape:
            return False
        box = bounding_window(labels != self._shown)
        if box is not None:
            stroke = [(voxels, self.data[voxels]) for voxels in self._touched]
            np.copyto(self.data[box], labels[box], where=self.data[box] == self._shown[box])
            for voxels, values in stroke:
                self.data[voxels] = values
            self.refresh(extent=False)
        self._shown = labels
        return box is not None

    def hand_on(self) -> None:
        """Report what was painted, and go back to what was shown until told otherwise."""
        if self.data.shape != self._shown.shape:
            self.data = self._shown.copy()
            return
        said = self.data != self._shown
        for voxels in self._touched:
            said[voxels] = True
        self._touched = []
        if (box := bounding_window(said)) is None:
            return
        voxels = _voxels_in(box, said[box])
        labels = self.data[voxels].astype(np.uint8)
        self.data[voxels] = self._shown[voxels]
        try:
            self.on_stroke(voxels, labels)
        finally:
            self.refresh(extent=False)

    def undo(self) -> None:
        self.on_undo()

    def redo(self) -> None:
        self.on_redo()

    def paint(self, coord: Any, new_label: int, refresh: bool = True) -> None:
        voxel = np.round(coord)
        reach = grow(window_between(voxel, voxel + 1), self.brush_size + 1, self.data.shape)
        with self._recorded(new_label, reach, refresh) as label:
            super().paint(coord, label, refresh=False)

    def fill(self, coord: Any, new_label: int, refresh: bool = True) -> None:
        with self._recorded(new_label, None, refresh) as label:
            super().fill(coord, label, refresh=False)

    def paint_polygon(self, points: Any, new_label: int) -> None:
        with self._recorded(new_label, None, refresh=True) as label:
            super().paint_polygon(points, label)

    @contextmanager
    def _recorded(self, label: int, reach: Window | None, refresh: bool) -> Iterator[int]:
        """napari skips voxels that already hold the label, yet painting them confirms them.

        So the tool paints an unused label, which shows where it went.
        """
        marker = self._marker if label else 0
        yield marker
        reach = reach or window_between((0, 0, 0), self.data.shape)
        if label and (marked := self.data[reach] == marker).any():
            voxels = _voxels_in(reach, marked)
            self._touched.append(voxels)
            self.data_setitem(voxels, label, refresh=False)
        if refresh:
            self.refresh(extent=False)

    def _hand_on_soon(self) -> None:
        self._soon.start(0)


def _voxels_in(box: Window, chosen: Mask) -> Voxels:
    return tuple(np.add(np.nonzero(chosen), window_start(box)[:, None]))
