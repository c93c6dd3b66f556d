"""Undo and redo, which keep only what each step changed."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

from napari_plaque.core.arrays import LabelArray, Window
from napari_plaque.core.windows import bounding_window
from napari_plaque.pipeline.edits import EDIT_VOLUMES, Edits, Notes

MAX_STEPS = 200


class _Patch(NamedTuple):
    """Values for a window of a volume, or for all of it (or its absence) if there is no window."""

    window: Window | None
    values: LabelArray | None


class _Step(NamedTuple):
    notes: Notes
    patches: dict[str, _Patch]


class History:
    def __init__(self) -> None:
        self._past: deque[_Step] = deque(maxlen=MAX_STEPS)
        self._future: deque[_Step] = deque(maxlen=MAX_STEPS)

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def record(self, before: Edits, after: Edits) -> None:
        self._past.append(_way_back(before, after))
        self._future.clear()

    def undo(self, now: Edits) -> Edits:
        return _move(now, self._past, self._future)

    def redo(self, now: Edits) -> Edits:
        return _move(now, self._future, self._past)


def _move(now: Edits, source: deque[_Step], target: deque[_Step]) -> Edits:
    if not source:
        return now
    step = source.pop()
    volumes = {}
    for name, (window, values) in step.patches.items():
        volumes[name] = values
        if window is not None:
            volumes[name] = patched = getattr(now, name).copy()
            patched[window] = values
    then = replace(now, notes=step.notes, **volumes)
    target.append(_way_back(now, then))
    return then


def _way_back(before: Edits, after: Edits) -> _Step:
    patches = {}
    for name in EDIT_VOLUMES:
        old, new = getattr(before, name), getattr(after, name)
        if old is new:
            continue
        if old is None or new is None:
            patches[name] = _Patch(None, old)
        elif window := bounding_window(old != new):
            patches[name] = _Patch(window, old[window].copy())
    return _Step(before.notes, patches)
