"""Saves the reader's work moments after each change, on a thread of its own."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from napari.layers import Labels, Layer, Points, Shapes
from qtpy.QtCore import QObject, Signal

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.gui.files.recovery import recovery_saver
from napari_plaque.gui.layers.geometry import is_own
from napari_plaque.gui.state.jobs import Deferred, Jobs
from napari_plaque.gui.state.viewer_state import Update, ViewerState
from napari_plaque.store.recovery import file_name, new_recovery_folder

DELAY_MS = 700
# Results can be made again and take longer to write, so they wait for a lull.
LULL_MS = 2500
RETRY_MS = 5000
_CASE, _RESULTS = "case", "results"


class Autosave(QObject):
    """Work on layers of no case goes to a recovery folder. A save that fails is tried again."""

    changed = Signal()
    flushed = Signal()

    def __init__(self, state: ViewerState, save_view: Callable[[], Callable[[], None]]) -> None:
        super().__init__(state)
        self._state, self._save_view = state, save_view
        self._saves = Jobs(self)
        self._timer = Deferred(self, partial(self._save, with_results=False))
        self._lull = Deferred(self, partial(self._save, with_results=True))
        self._problems: dict[str, str] = {}
        self._edited: dict[Layer, None] = {}
        self._stems: WeakKeyDictionary[Layer, Path] = WeakKeyDictionary()
        self._numbers = count(1)
        self._folder: Path | None = None
        state.changed.connect(self._follow)

    @property
    def problem(self) -> str:
        """Why something is not saved, if so."""
        return next(iter(self._problems.values()), "")

    @property
    def is_idle(self) -> bool:
        return not (self._timer.isActive() or self._lull.isActive() or self._saves.is_busy)

    def watch(self, layer: Layer) -> None:
        if is_own(layer) or layer.ndim > 3 or layer.multiscale:
            return
        if isinstance(layer, Labels):
            layer.events.paint.connect(self._notice_edit)
            layer.events.set_data.connect(self._notice_undo)
        elif isinstance(layer, Points | Shapes):
            layer.events.data.connect(self._notice_drawing)

    def flush(self) -> bool:
        """Save now, and say whether all edits are in the case's folder."""
        self._save(with_results=True)
        self._saves.wait(take_input=False)
        self._lull.stop()
        self.flushed.emit()
        if not self._problems:
            self._timer.stop()
        return self._state.session is None or self._state.session.is_saved

    def _follow(self, change: Update) -> None:
        if Update.CASE in change:
            self._ended(_CASE, "")
            self._ended(_RESULTS, "")
        if change & Update.CONTENT:
            self._soon()

    def _notice_edit(self, event: Any) -> None:
        self._edited[event.source] = None
        self._soon()

    def _notice_undo(self, event: Any) -> None:
        """Undo has no event of its own."""
        if event.source in self._stems:
            self._notice_edit(event)

    def _notice_drawing(self, event: Any) -> None:
        """What a script or a widget puts there can be made again."""
        if event.source.mode != "pan_zoom":
            self._notice_edit(event)

    def _soon(self) -> None:
        self._lull.start(LULL_MS)
        # Not restarted, or steady painting would put the save off for good.
        if not self._timer.isActive() or self._timer.remainingTime() > DELAY_MS:
            self._timer.start(DELAY_MS)

    def _save(self, with_results: bool) -> None:
        edited, self._edited = self._edited, {}
        for layer in edited:
            stem = self._stem_for(layer)
            # A line, or a polygon in the making, is no outline yet.
            with suppress(PlaqueError):
                self._submit(
                    str(stem), layer, recovery_saver(layer, self._state.viewer.layers, stem)
                )
        if session := self._state.session:
            key = _RESULTS if with_results else _CASE
            self._submit(key, None, session.saver(with_results), self._save_view())

    def _submit(self, key: str, layer: Layer | None, *steps: Callable[[], None]) -> None:
        def work(progress: Progress) -> None:
            for step in steps:
                step()

        failed = partial(self._failed, key, layer)
        self._saves.submit("Saving", work, lambda _: self._ended(key, ""), failed=failed, key=key)

    def _failed(self, key: str, layer: Layer | None, error: Exception) -> None:
        if layer is not None:
            self._edited[layer] = None
        self._ended(
            key, str(error) if isinstance(error, PlaqueError) else f"Saving failed: {error!r}"
        )
        self._timer.start(RETRY_MS)
        self._lull.start(RETRY_MS)

    def _ended(self, key: str, problem: str) -> None:
        self._problems = {
            at: text for at, text in (self._problems | {key: problem}).items() if text
        }
        self.changed.emit()

    def _stem_for(self, layer: Layer) -> Path:
        if layer not in self._stems:
            self._folder = self._folder or new_recovery_folder()
            kind = type(layer).__name__.lower()
            self._stems[layer] = (
                self._folder / f"{file_name(layer.name)} {kind} {next(self._numbers)}"
            )
        return self._stems[layer]
