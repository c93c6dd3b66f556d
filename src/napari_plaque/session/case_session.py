"""One case, open for editing. It knows nothing of windows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_plaque.classify.model import Model
from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.volumes import read_labels, write_volume
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.flags import Flag, find_flags
from napari_plaque.pipeline.models import check_fit
from napari_plaque.pipeline.prepare import PreparedArtery
from napari_plaque.pipeline.segmentation import Segmentation, with_edits
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.session.history import History
from napari_plaque.store.case import TISSUE_FILE, Case
from napari_plaque.store.edit_store import EditStore
from napari_plaque.store.freshness import (
    changes_since_run,
    choose_model,
    describe_sources,
    model_reference,
)
from napari_plaque.store.models import starter_file
from napari_plaque.store.recovery import new_recovery_folder, save_as_case
from napari_plaque.store.results import write_results
from napari_plaque.store.settings_file import STARTER, update_settings
from napari_plaque.vessel.arteries import Artery


class CaseSession:
    """`segmentation` is the latest run, which may be older than `edits`.

    `problem` says why the case opened without the model that it names.
    """

    def __init__(self, case: Case, model: Model | None = None, progress: Progress = SILENT) -> None:
        """`model` serves where the case has none of its own."""
        self.case = case
        self.problem: str | None = None
        try:
            self.model = choose_model(case) or model
        except PlaqueError as error:
            self.model, self.problem = None, str(error)
        also = self.model.card.contrasts if self.model else ()
        self._store = case.edit_store()
        with about(case.name):
            self.inputs = case.input_digests(also)
            self._watched = [*case.image_files(also).values()]
            self._watched += filter(None, [case.label_file("vessel")])
            self._stamps = _stamps(self._watched)
            self.exam = case.load(progress, also)
            self.edits = self._store.load(self.exam)
        self.pipeline = Pipeline(self.exam)
        self.history = History()
        self.prepared: list[PreparedArtery] = []
        self.segmentation: Segmentation | None = None
        self._stored = self._read_stored_labels()
        self._stored_for = (self.edits, self.model)
        sources = describe_sources(case, self.inputs, self.edits, self.model)
        self._stale_on_opening = changes_since_run(case, sources)
        self._rescue: EditStore | None = None
        self._written: Segmentation | None = None
        self._saved = self._written_with = self.edits
        self._previewed: LabelArray | None = None
        self._shown: tuple[tuple[object, ...], LabelArray] | None = None

    @property
    def arteries(self) -> list[Artery]:
        return self.pipeline.arteries(self.edits)

    @property
    def mask(self) -> LabelArray:
        return self.edits.mask(self.exam)

    @property
    def has_result(self) -> bool:
        return self.segmentation is not None or self._stored is not None

    @property
    def is_saved(self) -> bool:
        return self._saved is self.edits

    @property
    def is_simulated(self) -> bool:
        return self.exam.settings.simulated or bool(
            self.model and self.model.card.trained_on.simulated
        )

    @property
    def flags(self) -> list[Flag]:
        if self.segmentation:
            return self.segmentation.flags
        return find_flags(self.exam, self.prepared) if self.prepared else []

    def labels(self, corrections_only: bool = False) -> LabelArray:
        """The tissue that the reader sees, on the upright grid. Do not write to it."""
        prediction = self.segmentation.prediction if self.segmentation else self._stored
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

    def run(
        self, classify: bool, progress: Progress = SILENT
    ) -> tuple[Segmentation | None, list[PreparedArtery]]:
        """Work out what follows from the edits. This changes nothing, so it suits any thread."""
        edits, model = self.edits, self.model
        if not classify:
            return None, self.pipeline.prepare_for(model, edits, progress)
        run = self.pipeline.segment(model, edits, progress)
        # Worked out here, these cost the window nothing.
        _ = run.prediction, run.sharpness, run.flags
        return run, [each.prepared for each in run.arteries]

    def adopt(self, run: Segmentation | None) -> None:
        """Make a run the current one. None drops the prediction."""
        is_on_disk = self.segmentation is None and self.has_result and not self.outdated_by()
        if run and is_on_disk:
            self._written = run
        self.segmentation, self._stored, self._previewed = run, None, None

    def preview(self, index: int, progress: Progress = SILENT) -> LabelArray:
        """The prediction with one slice brought up to date, for `adopt_preview`."""
        plane = self.pipeline.preview(self.model, self.edits, index, progress)
        run = self.segmentation
        prediction = run.prediction.copy() if run else np.zeros_like(self.mask)
        prediction[index] = plane
        return prediction

    def adopt_preview(self, prediction: LabelArray) -> None:
        """Shown until the next run is adopted, and never saved."""
        self._previewed = prediction

    def use_model(self, model: Model | None) -> None:
        """A model in the settings would win when the case is next opened, so it is replaced."""
        if model:
            check_fit(self.exam, model)
        self.model, self.problem = model, None
        named = Case(self.case.folder).settings.model
        if named is not None and not _is_file_of(named, model):
            reference = model_reference(self.case, model) or ""
            update_settings(self.case.settings_file, {"model": reference})

    def outdated_by(self) -> list[str]:
        """Which of inputs, edits, settings and model have changed since the labels were made."""
        if not self.has_result:
            return []
        run = self.segmentation
        edits, model = (run.edits, run.model) if run else self._stored_for
        changes = [] if run else list(self._stale_on_opening)
        changes += ["edits"] * edits.decides_otherwise(self.edits)
        changes += ["model"] * ((model and model.sha256) != (self.model and self.model.sha256))
        return list(dict.fromkeys(changes))

    def changed_on_disk(self) -> bool:
        """Whether an image, the mask or the settings have been replaced since the case opened."""
        try:
            settings = Case(self.case.folder).settings
        except PlaqueError:
            return True
        is_same = settings.model_dump(exclude={"model"}) == self.case.settings.model_dump(
            exclude={"model"}
        )
        return not is_same or _stamps(self._watched) != self._stamps

    def owns(self, path: Path) -> bool:
        """Whether a file is one of the case's inputs or edits."""
        is_edit = path.resolve().parent == self._store.folder.resolve()
        return is_edit or any(each.exists() and path.samefile(each) for each in self._watched)

    def change(self, **values: Any) -> None:
        """Replace parts of the edits, as one step to undo."""
        before = self.edits
        after = replace(before, **values)
        if after.vessel is not before.vessel:
            # The old anchors hand the names on to the new mask, whose arteries then hold them.
            after = replace(after, notes=after.notes.with_anchors(self.arteries))
            after = replace(after, notes=after.notes.with_anchors(self.pipeline.arteries(after)))
        self.history.record(before, after)
        self.edits = after

    def undo(self) -> None:
        self.edits = self.history.undo(self.edits)

    def redo(self) -> None:
        self.edits = self.history.redo(self.edits)

    def saver(self, with_results: bool = True) -> Callable[[], None]:
        """Saves things as they are now, and may be called from another thread."""
        edits, run = self.edits, self.segmentation

        def save() -> None:
            if edits is not self._saved:
                self._save_edits(edits)
                self._saved = edits
            if run is not None and with_results:
                self._save_results(run, edits)

        return save

    def _save_edits(self, edits: Edits) -> None:
        try:
            self._store.save(edits, self.exam)
        except PlaqueError as error:
            raise type(error)(f"{error} {self._save_elsewhere(edits)}") from error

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

    def _save_results(self, run: Segmentation, edits: Edits) -> None:
        if run is not self._written:
            write_results(self.case, run, self.inputs)
            self._written, self._written_with = run, run.edits
        if edits.decides_otherwise(self._written_with):
            labels = with_edits(run.prediction, self.exam, edits)
            write_volume(self.exam.as_stored(labels), self.case.results / TISSUE_FILE)
            self._written_with = edits

    def _read_stored_labels(self) -> LabelArray | None:
        try:
            stored = read_labels(self.case.results / TISSUE_FILE).volume
            return self.exam.on_grid(stored, TISSUE_FILE)
        except PlaqueError:
            # Missing or damaged results are simply made again.
            return None


def _is_file_of(named: str, model: Model | None) -> bool:
    path = starter_file() if named.lower() == STARTER else Path(named)
    return bool(model and model.source and model.source.resolve() == path.resolve())


def _stamps(paths: list[Path]) -> list[int | None]:
    return [path.stat().st_mtime_ns if path.exists() else None for path in paths]
