"""The layers that the user edits. Each commits what was done, and shows what comes of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from napari import layers
from napari.layers import Shapes
from napari.utils import DirectLabelColormap

from napari_plaque.core.arrays import Array, Floats, LabelArray
from napari_plaque.gui import compat
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.session.contour_editing import Handle, Redrawn
from napari_plaque.session.editing import Voxels

_FINISHED = ("added", "changed", "removed")
_ELLIPSE_POINTS = 48
_WIDTH = 0.4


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
        value = super().get_value(*position, **compat.without_blank_direction(options))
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


class Contours:
    """`on_redrawn` gets the slice and its changes. A new contour has the label `drawing`."""

    def __init__(
        self,
        colors: Mapping[int, str],
        on_redrawn: Callable[[int, list[Redrawn]], object],
        on_released: Callable[[], object],
        on_refused: Callable[[str], object],
        **arguments: Any,
    ) -> None:
        self.layer = Shapes(ndim=3, face_color="transparent", edge_width=_WIDTH, **arguments)
        self.drawing = next(iter(colors))
        self._colors, self._on_redrawn, self._on_released = colors, on_redrawn, on_released
        self._on_refused = on_refused
        self._handles: Sequence[Handle] = ()
        self._index = 0
        self._is_held = False
        self._soon = Deferred(None, self.commit)
        self.layer.events.data.connect(self._notice)
        self.layer.mouse_drag_callbacks.append(self._hold)

    def show(self, index: int, handles: Sequence[Handle]) -> None:
        """A contour that is being drawn or dragged is left alone; its end asks for more."""
        if self._is_held or self._changes():
            return
        is_same = (
            index == self._index
            and len(handles) == len(self._handles)
            and all(
                new.label == old.label and np.array_equal(new.points, old.points)
                for new, old in zip(handles, self._handles, strict=True)
            )
        )
        if is_same:
            self._handles = handles
        else:
            self._fill(index, handles)

    def clear(self) -> None:
        self._handles = ()
        with self.layer.events.data.blocker():
            self.layer.data = []

    def _fill(self, index: int, handles: Sequence[Handle]) -> None:
        layer = self.layer
        chosen = [self._handles[at] for at in layer.selected_data if at < len(self._handles)]
        self._handles, self._index = handles, index
        with layer.events.data.blocker():
            if chosen:
                layer.selected_data = set()
            layer.data = [(np.insert(each.points, 0, index, axis=1), "polygon") for each in handles]
            # napari makes each further shape a whole pixel wide, which hides the edge under it.
            if any(width != _WIDTH for width in layer.edge_width):
                layer.edge_width = _WIDTH
            if handles:
                layer.edge_color = [self._colors[each.label] for each in handles]
        # The vertices of a contour show only while it is selected.
        for old in chosen[:1]:
            gaps = {
                at: np.linalg.norm(new.points.mean(axis=0) - old.points.mean(axis=0))
                for at, new in enumerate(handles)
                if new.label == old.label
            }
            layer.selected_data = set(sorted(gaps, key=gaps.__getitem__)[:1])

    def _changes(self) -> list[Redrawn]:
        """The layer is filled afresh after each action, so one action explains all differences."""
        gone, new = list(self._handles), []
        for points in map(outline_of, self.layer.data, self.layer.shape_type):
            same = (
                each
                for each in gone
                if each.points.shape == points.shape and np.allclose(each.points, points, atol=1e-3)
            )
            if (handle := next(same, None)) is None:
                new.append(points)
            else:
                gone.remove(handle)
        if len(gone) == len(new):
            return [Redrawn(old.label, old, points) for old, points in zip(gone, new, strict=True)]
        deleted = [Redrawn(old.label, old, None) for old in gone]
        return deleted + [Redrawn(self.drawing, None, points) for points in new]

    def _notice(self, event: Any) -> None:
        if str(event.action) in _FINISHED:
            self._soon.start(0)

    def commit(self) -> None:
        if self._is_held:
            self._soon.start(20)
        elif any(np.ptp(vertices[:, 0]) > 0 for vertices in self.layer.data):
            self._fill(self._index, self._handles)
            self._on_refused("Contours lie in the slices. Press Draw to go back to those.")
        elif changes := self._changes():
            self._fill(self._index, self._handles)
            self._on_redrawn(self._index, changes)

    def _hold(self, layer: Shapes, event: Any) -> Iterator[None]:
        self._is_held = True
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            self._is_held = False
        self._on_released()


def outline_of(vertices: Floats, shape_type: str) -> Floats:
    points = np.asarray(vertices[:, -2:], dtype=float)
    if shape_type != "ellipse":
        return points
    turn = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)[:, None]
    first, second = (points[1] - points[0]) / 2, (points[3] - points[0]) / 2
    return np.asarray(points.mean(axis=0) + np.cos(turn) * first + np.sin(turn) * second)
