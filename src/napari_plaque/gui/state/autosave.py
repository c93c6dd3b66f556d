"""Saves the reader's work moments after each change, on a thread of its own."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Labels, Layer, Points, Shapes
from qtpy.QtCore import QObject, Signal
from qtpy.QtGui import QColor

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.label_names import colors_of_names
from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import ARTIFACT
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files.annotations import outlines_for_file, pixel_space_of, points_for_file
from napari_plaque.gui.layers.geometry import is_own, volume_of
from napari_plaque.gui.state.jobs import Deferred, Jobs
from napari_plaque.gui.state.viewer_state import Update, ViewerState
from napari_plaque.io.landmarks import write_points
from napari_plaque.io.outlines import write_outlines
from napari_plaque.io.volumes import write_labels, write_volume
from napari_plaque.store.recovery import file_name, new_recovery_folder

DELAY_MS = 700
# Results can be made again and take longer to write, so they wait for a lull.
LULL_MS = 2500
RETRY_MS = 5000
_CASE, _RESULTS, _SECTIONS = "case", "results", "sections"


class Autosave(QObject):
    """Work on layers of no case goes to a recovery folder. A save that fails is tried again."""

    changed = Signal()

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
        self._fitted = Deferred(self, self._save_fits)
        state.changed.connect(self._follow)
        for jobs in (state.jobs, self._saves):
            jobs.busy_changed.connect(self._fitted.request)

    @property
    def problem(self) -> str:
        """Why something is not saved, if so."""
        return next(iter(self._problems.values()), "")

    @property
    def is_idle(self) -> bool:
        return not (self._timer.isActive() or self._lull.isActive() or self._saves.is_busy)

    def wait(self) -> None:
        """Return when the saves that have begun are done."""
        self._saves.wait(take_input=False)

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
        self.wait()
        self._lull.stop()

        if not self._problems:
            self._timer.stop()
        return self._state.session is None or self._state.session.is_saved

    def _follow(self, change: Update) -> None:
        if Update.CASE in change:
            for key in (_CASE, _RESULTS, _SECTIONS):
                self._ended(key, "")
        if Update.FITS in change:
            self._fitted.request()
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

    def _save_fits(self) -> None:
        """The truth shows on the MRI once it is saved, so it does not wait for a lull."""
        is_busy = self._state.jobs.is_busy or self._saves.is_busy
        if not (self._state.histology.is_surveyed or is_busy or self.problem):
            self._save(with_results=False, with_sections=True)

    def _save(self, with_results: bool, with_sections: bool = False) -> None:
        edited, self._edited, state = self._edited, {}, self._state
        for layer in edited:
            stem = self._stem_for(layer)
            # A line, or a polygon in the making, is no outline yet.
            with suppress(PlaqueError):
                save = recovery_saver(layer, state.viewer.layers, stem)
                self._submit(str(stem), _in_turn(save), layer=layer)
        if state.session:
            saves = state.session.saver(with_results), self._save_view()
            self._submit(_RESULTS if with_results else _CASE, _in_turn(*saves))
        if (with_results or with_sections) and (save_truth := state.histology.saver()):
            self._submit(_SECTIONS, save_truth, state.histology.adopt_survey)

    def _submit(
        self,
        key: str,
        work: Callable[[Progress], Any],
        then: Callable[[Any], None] = lambda _: None,
        layer: Layer | None = None,
    ) -> None:
        def done(value: object) -> None:
            then(value)
            self._ended(key, "")

        self._saves.submit("Saving", work, done, failed=partial(self._failed, key, layer), key=key)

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


def _in_turn(*saves: Callable[[], None]) -> Callable[[Progress], object]:
    return lambda _: [save() for save in saves]


def recovery_saver(layer: Layer, layers: Sequence[Layer], stem: Path) -> Callable[[], None]:
    """Saves the layer as it is now, and may be called from another thread."""
    data, meta, kind = layer.as_layer_data_tuple()
    if kind == "labels":
        return partial(_write_labels, _snapshot(layer, layers), meta, stem)
    space = pixel_space_of(layer, layers)
    if kind == "points":
        points = points_for_file(data, meta, space)
        return partial(write_points, points, None, Path(f"{stem}.csv"))
    outlines = outlines_for_file(data, meta, space)
    colors = colors_of_names(each.name for each in outlines)
    return partial(write_outlines, outlines, Path(f"{stem}.geojson"), colors, offset=space.offset)


def names_and_colors(
    labels: Array, meta: Mapping[str, Any]
) -> tuple[dict[int, str], dict[int, str]]:
    features, colormap = meta["features"], meta["colormap"]
    pairs = zip(features.get("index", ()), features.get("name", ()), strict=False)
    present = [label for label in np.unique(labels).tolist() if label]
    colors = {label: QColor.fromRgbF(*colormap.map(label)[:3]).name() for label in present}
    return {int(label): str(name) for label, name in pairs}, colors


def _write_labels(volume: Volume, meta: Mapping[str, Any], stem: Path) -> None:
    if volume.data.max() > ARTIFACT:
        write_volume(volume, Path(f"{stem}.nrrd"))
    else:
        write_labels(volume, Path(f"{stem}.seg.nrrd"), *names_and_colors(volume.data, meta))


def _snapshot(layer: Layer, layers: Sequence[Layer]) -> Volume:
    try:
        return volume_of(layer, layers)
    except PlaqueError:
        # No voxel size is known, which is no reason to lose the paint.
        data = layer.data.reshape(-1, *layer.data.shape[-2:]).copy()
        return Volume(data, Grid.axial(data.shape, (1, 1, 1), anatomical=False))
