"""A Shapes layer of one slice's contours, which reports what the user does to them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from napari.layers import Shapes

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.session.contour_editing import Handle, Redrawn

_FINISHED = ("added", "changed", "removed")
_ELLIPSE_POINTS = 48
_WIDTH = 0.4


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
