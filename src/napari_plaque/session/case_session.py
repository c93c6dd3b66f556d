"""One case, open for editing. It knows nothing of windows."""

import copy
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from napari_plaque.classify.model import Model
from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.volumes import read_labels
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.flags import Flag, find_flags
from napari_plaque.pipeline.models import check_fit, is_simulated
from napari_plaque.pipeline.prepare import PreparedArtery
from napari_plaque.pipeline.segmentation import Segmentation, with_edits
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.session.history import History, State
from napari_plaque.store.case import TISSUE_FILE, Case
from napari_plaque.store.edit_store import EditStore
from napari_plaque.store.folders import find_volume
from napari_plaque.store.freshness import decisive_edits, read_step, stale_reasons
from napari_plaque.store.models import (
    choose_model,
    is_file_of,
    model_file,
    model_path,
    model_reference,
    remember_model,
)
from napari_plaque.store.recovery import new_recovery_folder, save_as_case
from napari_plaque.store.results import rewrite_labels, write_results
from napari_plaque.store.settings_file import update_settings
from napari_plaque.vessel.arteries import Artery

if TYPE_CHECKING:
    from napari_plaque.pipeline.section_fits import Reconstruction

# Stands in the record for edits that were never saved in that state.
_EARLIER_EDITS = {"unsaved": "earlier than the saved ones"}


class StoredResults(NamedTuple):
    """What results/ held when it was read. `problem` says why `model` could not be loaded."""

    record: dict[str, Any]
    model: Model | None
    problem: str | None
    labels: LabelArray | None
    changes: list[str]
    edits: Edits


class CaseSession:
    """The edits of a case, for MRI and histology, with one undo history and what follows from them.

    Only its own methods set its state, and `Edits.changes_from` says what an edit has changed.
    `segmentation` is the latest run, which may be older than `edits`. `fits` are those of the
    sections. `problem` says why the case is without the model that it names.
    """

    model: Model | None
    problem: str | None
    segmentation: Segmentation | None
    _stored: StoredResults
    _previewed: LabelArray | None
    # The run that is in results/, and the edits that were laid into its labels.
    _written: tuple[Segmentation, Edits] | None

    def __init__(
        self,
        case: Case,
        model: Model | None = None,
        progress: Progress = SILENT,
        *,
        saves_at_once: bool = False,
    ) -> None:
        """`model` serves where the case has none of its own. With `saves_at_once`, an edit is made
        only once it is on disk; otherwise the caller saves, through `saver`."""
        self.case, self._saves_at_once = case, saves_at_once
        with suppress(PlaqueError):
            model = choose_model(case) or model
        self._contrasts = model.card.contrasts if model else ()
        with about(case.name):
            self._folder_stat = case.folder.stat()
            self._input_stamps = _stamps(self._input_files(case))
            self.inputs = case.input_digests(self._contrasts)
            self.exam = case.load(progress, self._contrasts)
            self._store, self.edits = case.open_edits(self.exam)
        self._saved, self._edit_stamps = self.edits, _stamps(self._store.files().values())
        self._saving = threading.Lock()
        self._rescue: EditStore | None = None
        self.pipeline, self.history = Pipeline(self.exam), History()
        self.prepared: list[PreparedArtery] = []
        self.fits: Reconstruction | None = None
        self._shown: tuple[tuple[object, ...], LabelArray] | None = None
        self.adopt_results(self.read_results())
        if model and not (self.model or self.problem):
            self.model, self._is_model_remembered = model, False

    @property
    def arteries(self) -> list[Artery]:
        return self.pipeline.arteries(self.edits)

    @property
    def mask(self) -> LabelArray:
        return self.edits.mask(self.exam)

    @property
    def has_result(self) -> bool:
        return self.segmentation is not None or self._stored.labels is not None

    @property
    def is_saved(self) -> bool:
        return self._saved is self.edits

    @property
    def is_simulated(self) -> bool:
        return is_simulated(self.exam, self.model)

    @property
    def flags(self) -> list[Flag]:
        if self.segmentation:
            return self.segmentation.flags
        return find_flags(self.exam, self.prepared) if self.prepared else []

    def labels(self, corrections_only: bool = False) -> LabelArray:
        """The tissue that the reader sees, on the upright grid. Do not write to it."""
        prediction = self.segmentation.prediction if self.segmentation else self._stored.labels
        edits = self.edits
        if self._previewed is not None:
            prediction = self._previewed
        if corrections_only:
            prediction, edits = None, replace(edits, reviewed=None)
        parts = (prediction, edits.vessel, edits.corrections, edits.reviewed)
        if self._shown is None or [*map(id, self._shown[0])] != [*map(id, parts)]:
            if prediction is None:
                prediction = np.zeros(self.exam.grid.shape, dtype=np.uint8)
            self._shown = parts, with_edits(prediction, self.exam, edits)
        return self._shown[1]

    def outdated_by(self) -> list[str]:
        """Which sources have changed since the labels were made, counting unsaved edits too."""
        if not self.has_result:
            return []
        run = self.segmentation
        made = run or self._stored
        changes = [] if run else list(self._stored.changes)
        changes += ["edits"] * made.edits.decides_otherwise(self.edits)
        changes += ["model"] * (_identity(made.model) != _identity(self.model))
        return list(dict.fromkeys(changes))

    def snapshot(self) -> "CaseSession":
        """As it is now, for another thread to read or fit while this one is edited."""
        other = copy.copy(self)
        other.history = History()
        return other

    def change(self, **values: Any) -> None:
        """Replace parts of the edits, as one step to undo."""
        after = replace(self.edits, **values)
        if after.vessel is not self.edits.vessel:
            # The old anchors hand the names on to the new mask, whose arteries then hold them.
            after = replace(after, notes=after.notes.with_anchors(self.arteries))
            after = replace(after, notes=after.notes.with_anchors(self.pipeline.arteries(after)))
        if after.changes_from(self.edits):
            self._save_first(after)
            self.history.record(State(self.edits, self.fits), after)
            self.edits = after

    def undo(self) -> None:
        self._move(is_undo=True)

    def redo(self) -> None:
        self._move(is_undo=False)

    def use_model(self, model: Model | None) -> None:
        """One that the settings name would win at the next `segment`, so it is replaced there."""
        if model:
            check_fit(self.exam, model)
        self.model, self.problem, self._is_model_remembered = model, None, False
        named = Case(self.case).settings.model
        if named is not None and not self.case.reader:
            self._check_in_place()
            if not is_file_of(model, model_path(named) if named else None):
                reference = model_reference(self.case, model) or ""
                update_settings(self.case.settings_file, {"model": reference})
        # If this fails, saving the next results tries again and says why.
        with suppress(PlaqueError), self._saving:
            self._remember_model()

    def run(
        self, classify: bool, progress: Progress = SILENT
    ) -> tuple[Segmentation | None, list[PreparedArtery]]:
        """Work out what follows from the edits. This changes nothing, so it suits any thread."""
        edits, model = self.edits, self.model
        if not classify:
            return None, self.pipeline.prepare_for(model, edits, progress)
        if self.problem:
            # What the paint alone teaches would replace the labels of the lost model.
            raise PlaqueError(self.problem)
        run = self.pipeline.segment(model, edits, progress)
        # Worked out here, these cost the window nothing.
        _ = run.prediction, run.sharpness, run.flags
        return run, [each.prepared for each in run.arteries]

    def preview(self, index: int, progress: Progress = SILENT) -> LabelArray:
        """The prediction with one slice brought up to date, for `adopt_preview`."""
        if self.problem:
            raise PlaqueError(self.problem)
        plane = self.pipeline.preview(self.model, self.edits, index, progress)
        run = self.segmentation
        prediction = run.prediction.copy() if run else np.zeros_like(self.mask)
        prediction[index] = plane
        return prediction

    def adopt(self, run: Segmentation | None) -> None:
        """Make a run the current one. None drops the prediction."""
        if run and self.segmentation is None and self.has_result and not self.outdated_by():
            self._written = run, run.edits
        self.segmentation, self._previewed = run, None
        self._stored = self._stored._replace(labels=None)

    def adopt_prepared(self, prepared: list[PreparedArtery]) -> None:
        self.prepared = prepared

    def adopt_preview(self, prediction: LabelArray) -> None:
        """Shown until the next run is adopted, and never saved."""
        self._previewed = prediction

    def adopt_fits(self, fits: "Reconstruction") -> None:
        self.fits = fits

    def has_newer_results(self) -> bool:
        """Whether another program has segmented the case. `read_results` then gets its labels."""
        if self._saving.locked():
            return False
        with suppress(PlaqueError):
            record = read_step(self.case, "segment")
            return bool(record.get("complete")) and record != self._record
        return False

    def read_results(self) -> StoredResults:
        """For `adopt_results`. This changes nothing, so it suits any thread."""
        case, labels, model, problem = Case(self.case), None, None, None
        with self._saving:
            record = read_step(case, "segment")
            try:
                model = choose_model(case)
            except PlaqueError as error:
                problem = str(error)
            # Missing or damaged results are simply made again.
            with suppress(PlaqueError):
                stored = read_labels(case.results / TISSUE_FILE).volume
                labels = self.exam.on_grid(stored, TISSUE_FILE)
            changes = stale_reasons(case, self.inputs)
            return StoredResults(record, model, problem, labels, changes, self._saved)

    def adopt_results(self, stored: StoredResults) -> None:
        self._stored, self._record = stored, stored.record
        self.model, self.problem, self._is_model_remembered = stored.model, stored.problem, True
        self._model_stamps = _stamps([self.model.source] if self.model else [])
        self.segmentation = self._previewed = self._written = None

    def changed_on_disk(self) -> bool:
        """Whether another program has changed an image, the mask, settings, model or edits."""
        if self._saving.locked() or self.has_newer_results():
            return False
        try:
            now = Case(self.case)
            old, new = (each.settings.model_dump(exclude={"model"}) for each in (self.case, now))
            path = model_file(now)
            has_other_model = self._is_model_remembered and (
                bool(path and path.exists() and not is_file_of(self.model, path))
                or any(
                    at.exists() and _stamps([at]) != self._model_stamps for at in self._model_stamps
                )
            )
            return (
                old != new
                or has_other_model
                or _stamps(self._input_files(now)) != self._input_stamps
                or _stamps(self._store.files().values()) != self._edit_stamps
            )
        except PlaqueError:
            return True

    def owns(self, path: Path) -> bool:
        """Whether a file is one of the case's inputs or edits."""
        is_edit = path.resolve().parent == self._store.folder.resolve()
        return is_edit or any(each.exists() and path.samefile(each) for each in self._input_stamps)

    def saver(self, with_results: bool = True) -> Callable[[], None]:
        """Saves things as they are now, and may be called from another thread."""
        edits, run = self.edits, self.segmentation

        def save() -> None:
            with self._saving:
                try:
                    self._save_edits(edits)
                except PlaqueError as error:
                    raise type(error)(f"{error} {self._save_elsewhere(edits)}") from error
                if run is not None and with_results:
                    self._save_results(run, edits)

        return save

    def _move(self, is_undo: bool) -> None:
        now = State(self.edits, self.fits)
        self.edits, self.fits = self.history.move(now, is_undo, self._save_first)

    def _input_files(self, case: Case) -> list[Path | None]:
        return [*case.image_files(self._contrasts).values(), find_volume(case.folder, "vessel")]

    def _check_in_place(self) -> None:
        self.case.check_present()
        is_same = os.path.samestat(self.case.folder.stat(), self._folder_stat)
        # A drive that was connected anew may number its folders anew.
        if not is_same and _stamps(self._input_stamps) != self._input_stamps:
            raise PlaqueError(f"{self.case.folder} is no longer the case that was opened.")

    def _save_first(self, edits: Edits) -> None:
        if self._saves_at_once:
            self._save_edits(edits)

    def _save_edits(self, edits: Edits) -> None:
        if edits is not self._saved:
            self._check_in_place()
            self._store.save(edits, self.exam)
            self._saved, self._edit_stamps = edits, _stamps(self._store.files().values())

    def _save_elsewhere(self, edits: Edits) -> str:
        try:
            if self._rescue is None:
                copy = save_as_case(new_recovery_folder(), self.exam, edits, self.model)
                self._rescue = copy.edit_store()
                self._rescue.load(self.exam)
            self._rescue.save(edits, self.exam)
        except PlaqueError:
            return "Your work is in this window only: keep it open, and save it as a case."
        return "Your work is kept in the recovery folder. Save it as a case to carry on."

    def _remember_model(self) -> None:
        if not self._is_model_remembered:
            self._check_in_place()
            remember_model(Case(self.case), self.model)
            self._is_model_remembered = True
            self._model_stamps = _stamps([self.model.source] if self.model else [])

    def _save_results(self, run: Segmentation, edits: Edits) -> None:
        record = read_step(self.case, "segment")
        if record and record != self._record:
            # They are another program's, which this session is about to follow. If they are
            # still unfinished at the next save, that program has died.
            if not record.get("complete"):
                self._record = record
            return
        written = self._written if record.get("complete") else None
        is_new = written is None or written[0] is not run
        if written and not is_new and not edits.decides_otherwise(written[1]):
            return
        self._check_in_place()
        self._remember_model()
        is_behind = run.edits.decides_otherwise(edits)
        digests = _EARLIER_EDITS if is_behind else decisive_edits(self._store)
        try:
            if is_new:
                write_results(self.case, run, self.inputs, digests)
            if is_behind or not is_new:
                labels = with_edits(run.prediction, self.exam, edits)
                rewrite_labels(self.case, self.exam.as_stored(labels), digests)
            self._written = run, edits
        finally:
            self._record = read_step(self.case, "segment")


def _identity(model: Model | None) -> str | None:
    return model.sha256 if model else None


def _stamps(paths: Iterable[Path | None]) -> dict[Path, int]:
    stamps = {}
    for path in filter(None, paths):
        with suppress(OSError):
            stamps[path] = path.stat().st_mtime_ns
    return stamps
