"""Undo and redo, which keep only what each step changed."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from napari_plaque.core.arrays import LabelArray, Window
from napari_plaque.core.windows import bounding_window
from napari_plaque.pipeline.edits import EDIT_VOLUMES, Edits, Notes
from napari_plaque.pipeline.section_edits import HistologyEdits

if TYPE_CHECKING:
    from napari_plaque.pipeline.section_fits import Reconstruction

MAX_STEPS = 200


class _Patch(NamedTuple):
    """Values for a window of a volume, or for all of it (or its absence) if there is no window."""

    window: Window | None
    values: LabelArray | None


class State(NamedTuple):
    """`fits` go back only with an edit of the sections, which is what they followed from."""

    edits: Edits
    fits: "Reconstruction | None"


class _Step(NamedTuple):
    notes: Notes
    histology: HistologyEdits
    fits: "Reconstruction | None"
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

    def record(self, before: State, after: Edits) -> None:
        self._past.append(_way_back(before, after))
        self._future.clear()

    def move(self, now: State, is_undo: bool, check: Callable[[Edits], object]) -> State:
        """One step back or forward. None is taken if `check` refuses the edits by raising."""
        source, target = (self._past, self._future) if is_undo else (self._future, self._past)
        if not source:
            return now
        step, volumes = source[-1], {}
        for name, (window, values) in step.patches.items():
            volumes[name] = values
            if window is not None:
                volumes[name] = patched = getattr(now.edits, name).copy()
                patched[window] = values
        then = replace(now.edits, notes=step.notes, histology=step.histology, **volumes)
        check(then)
        source.pop()
        target.append(_way_back(now, then))
        return State(then, now.fits if then.histology == now.edits.histology else step.fits)


def _way_back(before: State, after: Edits) -> _Step:
    patches = {}
    for name in EDIT_VOLUMES:
        old, new = getattr(before.edits, name), getattr(after, name)
        if old is new:
            continue
        if old is None or new is None:
            patches[name] = _Patch(None, old)
        elif window := bounding_window(old != new):
            patches[name] = _Patch(window, old[window].copy())
    return _Step(before.edits.notes, before.edits.histology, before.fits, patches)
