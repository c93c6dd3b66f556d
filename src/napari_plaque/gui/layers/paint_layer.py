"""A Labels layer that commits each stroke, and shows whatever comes of it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from napari import layers
from napari.utils import DirectLabelColormap

from napari_plaque.core.arrays import Array, LabelArray
from napari_plaque.gui import compat
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.session.editing import Voxels


def label_style(names: Mapping[int, str], colors: Mapping[int, str]) -> dict[str, Any]:
    """Layer arguments that give each label its color, and its name in the status bar."""
    return {
        "colormap": DirectLabelColormap(
            color_dict=dict([(None, "gray"), (0, "transparent"), *colors.items()])
        ),
        "features": {"index": list(names), "name": list(names.values())},
    }


@cache
def warm_up() -> None:
    """The first layers import for a second; made on a worker and dropped, they stall nothing."""
    blank = np.zeros((2, 2), dtype=np.uint8)
    layers.Image(blank)
    layers.Labels(blank, **label_style({1: ""}, {1: "red"}))
    layers.Shapes([np.array([(0, 0), (0, 1), (1, 0)])], shape_type="polygon")


@compat.counts_as_labels
class PaintLayer(layers.Labels):  # type: ignore[misc]
    """Undo belongs to the case: napari's would write old voxels into a newer prediction."""

    data: LabelArray

    def __init__(
        self,
        state: ViewerState,
        data: LabelArray,
        on_stroke: Callable[[Voxels, LabelArray], object],
        **arguments: Any,
    ) -> None:
        super().__init__(data.copy(), **arguments)
        self._viewer_state, self._on_stroke = state, on_stroke
        self._shown = data
        self._touched: list[Array] = []
        self._marker = max(set(range(256)) - self.colormap.color_dict.keys())
        # The polygon tool announces its stroke before it writes.
        self._soon = Deferred(None, self.commit)
        self.events.paint.connect(self._soon.request)
        self.events.data.connect(self._soon.request)
        self.mouse_drag_callbacks.append(_commit_at_release)

    def reset(self, labels: LabelArray) -> None:
        """Start afresh, with labels of any shape."""
        self._shown, self._touched = labels, []
        self.data = labels.copy()

    def show(self, labels: LabelArray) -> None:
        """Replace everything but a stroke that is under way."""
        if labels is self._shown or self.data.shape != labels.shape:
            return
        changed = np.setdiff1d(np.flatnonzero(labels != self._shown), self._touched_voxels())
        changed = changed[self.data.flat[changed] == self._shown.flat[changed]]
        self._shown = labels
        if changed.size:
            self.data.flat[changed] = labels.flat[changed]
            self.refresh(thumbnail=False, extent=False)

    def commit(self) -> None:
        """Report what was painted. It stays only if it is shown in return."""
        if self.data.shape != self._shown.shape:
            self.reset(self._shown)
        stroke = np.union1d(np.flatnonzero(self.data != self._shown), self._touched_voxels())
        self._touched = []
        if stroke.size:
            before, painted = self._shown, self.data.copy()
            self._shown = painted
            self._on_stroke(
                np.unravel_index(stroke, painted.shape), painted.flat[stroke].astype(np.uint8)
            )
            if self._shown is painted:
                self.show(before)

    def get_value(self, *position: Any, **options: Any) -> Any:
        """The status bar reads from a thread of its own, and may catch a tool halfway."""
        value = super().get_value(*position, **options)
        return self.selected_label if value == self._marker else value

    def undo(self) -> None:
        self._viewer_state.undo()

    def redo(self) -> None:
        self._viewer_state.redo()

    def paint(self, coord: Any, new_label: int, refresh: bool = True) -> None:
        size = self.brush_size + 1
        reach = tuple(slice(max(round(at) - size, 0), max(round(at) + size, 0)) for at in coord)
        with self._recorded(new_label, reach, refresh) as label:
            super().paint(coord, label, refresh=False)

    def fill(self, coord: Any, new_label: int, refresh: bool = True) -> None:
        with self._recorded(new_label, None, refresh) as label:
            super().fill(coord, label, refresh=False)

    def paint_polygon(self, points: Any, new_label: int) -> None:
        with self._recorded(new_label, None, refresh=True) as label:
            super().paint_polygon(points, label)

    @contextmanager
    def _recorded(
        self, label: int, reach: tuple[slice, ...] | None, refresh: bool
    ) -> Iterator[int]:
        """napari skips voxels that already hold the label, yet painting them confirms them.

        So the tool paints an unused label, which shows where it went.
        """
        marker = self._marker if label else 0
        yield marker
        reach = reach or (slice(0, None),) * self.ndim
        if label and (marked := self.data[reach] == marker).any():
            voxels = tuple(
                at + part.start for at, part in zip(np.nonzero(marked), reach, strict=True)
            )
            self._touched.append(np.ravel_multi_index(voxels, self.data.shape))
            self.data_setitem(voxels, label, refresh=False)
        if refresh:
            self.refresh(extent=False)

    def _touched_voxels(self) -> Array:
        return np.concatenate([np.zeros(0, dtype=int), *self._touched])


def _commit_at_release(layer: PaintLayer, event: Any) -> Iterator[None]:
    """Ahead of the timer, so that the refit starts before the window redraws."""
    is_stroke = event.button == 1 and layer.mode in ("paint", "erase", "fill")
    yield
    while event.type == "mouse_move":
        yield
    if is_stroke:
        layer.commit()
