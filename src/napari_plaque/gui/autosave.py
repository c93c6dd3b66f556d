"""Saves the reader's work moments after each change, on a thread of its own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from napari.layers import Labels, Layer
from qtpy.QtCore import QObject, QTimer, Signal

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.gui import paint_layer
from napari_plaque.gui.desk import Desk
from napari_plaque.gui.frame import volume_of
from napari_plaque.gui.jobs import Jobs
from napari_plaque.io.volumes import write_volume
from napari_plaque.study.recovery import file_name, new_recovery_folder

DELAY_MS = 700
RETRY_MS = 5000


class Autosave(QObject):
    """`problem` says why the last save failed. Loose Labels layers go to a recovery folder."""

    changed = Signal()

    def __init__(self, desk: Desk, save_view: Callable[[], Callable[[], None]]) -> None:
        super().__init__(desk)
        self.problem = ""
        self._desk, self._save_view = desk, save_view
        self._saves = Jobs(self)
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._save)
        self._painted: dict[Layer, None] = {}
        self._files: WeakKeyDictionary[Layer, Path] = WeakKeyDictionary()
        self._folder: Path | None = None
        desk.changed.connect(self._soon)

    @property
    def is_idle(self) -> bool:
        return not (self._timer.isActive() or self._saves.is_busy)

    def watch(self, layer: Layer) -> None:
        if isinstance(layer, Labels) and not isinstance(layer, paint_layer.Labels):
            layer.events.paint.connect(self._notice_stroke)
            layer.events.set_data.connect(self._notice_undo)

    def flush(self) -> bool:
        """Save now, and say whether all edits are in the case's folder."""
        self._save()
        self._saves.wait(take_input=False)
        self._timer.stop()
        return self._desk.reading is None or self._desk.reading.is_saved

    def _notice_stroke(self, event: Any) -> None:
        self._painted[event.source] = None
        self._soon()

    def _notice_undo(self, event: Any) -> None:
        """Undo has no event of its own."""
        if event.source in self._files:
            self._notice_stroke(event)

    def _soon(self) -> None:
        # Not restarted, or steady painting would put the save off for good.
        if not self._timer.isActive() or self._timer.remainingTime() > DELAY_MS:
            self._timer.start(DELAY_MS)

    def _save(self) -> None:
        painted, self._painted = self._painted, {}
        for layer in painted:
            if layer.ndim <= 3 and not layer.multiscale:
                path = self._file_for(layer)
                self._submit(str(path), partial(write_volume, self._snapshot(layer), path))
        if reading := self._desk.reading:
            self._submit("case", reading.saver(), self._save_view())

    def _submit(self, key: str, *steps: Callable[[], None]) -> None:
        def work(progress: Progress) -> None:
            for step in steps:
                step()

        self._saves.submit("Saving", work, lambda _: self._ended(""), failed=self._failed, key=key)

    def _failed(self, error: Exception) -> None:
        self._ended(str(error) if isinstance(error, PlaqueError) else f"Saving failed: {error!r}")
        self._timer.start(RETRY_MS)

    def _ended(self, problem: str) -> None:
        self.problem = problem
        self.changed.emit()

    def _snapshot(self, layer: Labels) -> Volume:
        try:
            return volume_of(layer, self._desk.viewer.layers)
        except PlaqueError:
            # No voxel size is known, which is no reason to lose the paint.
            data = layer.data.reshape(-1, *layer.data.shape[-2:]).copy()
            return Volume(data, Grid.axial(data.shape, (1, 1, 1), anatomical=False))

    def _file_for(self, layer: Layer) -> Path:
        self._folder = self._folder or new_recovery_folder()
        name = f"{file_name(layer.name)} labels {len([*self._folder.glob('*')]) + len(self._files)}"
        return self._files.setdefault(layer, self._folder / f"{name}.seg.nrrd")
