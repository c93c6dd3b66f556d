"""What one viewer is working on. Widgets, keys and layers all go through it."""

import enum
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
from qtpy.QtCore import QObject, Signal

from napari_plaque.classify.model import Model
from napari_plaque.core.arrays import Array, LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.gui.state.jobs import Jobs, Value
from napari_plaque.pipeline.display import corrected_images
from napari_plaque.pipeline.mosaic import Mosaic
from napari_plaque.pipeline.prepare import PreparedArtery
from napari_plaque.pipeline.segmentation import Segmentation
from napari_plaque.pipeline.segmenter import NothingToLearnFrom
from napari_plaque.session.case_session import CaseSession, StoredResults
from napari_plaque.session.review import describe_change
from napari_plaque.store.case import Case
from napari_plaque.store.models import load_model
from napari_plaque.store.view import View, read_view
from napari_plaque.vessel.arteries import Artery

_UPDATING = "Updating"
_INSTANT_VOXELS = 250_000
if TYPE_CHECKING:
    from napari_plaque.pipeline.section_fits import SectionRow
    from napari_plaque.study.histology.display import InMri
    from napari_plaque.study.histology.session import HistologySession

_READ, _FIT = "histology", "histology fit"
Survey = tuple["HistologySession", "InMri", list[str]]


class Update(enum.Flag):
    """What `ViewerState.changed` reports."""

    STUDY = enum.auto()
    CASE = enum.auto()
    EDITS = enum.auto()
    RESULT = enum.auto()
    VIEW = enum.auto()
    SLICE = enum.auto()
    TOOL = enum.auto()
    SECTIONS = enum.auto()
    FITS = enum.auto()
    # What the case's layers show, apart from the slice, and what is saved.
    CONTENT = CASE | EDITS | RESULT | VIEW


class ViewerState(QObject):
    """Others read its attributes, and change them through its methods alone.

    `raw` and `corrected` hold the contrasts on the reference's grid. `cases` are those of the
    open study, or the one open case. `mosaic` is the layout while contrasts show side by side.
    `unused_images` lie in the case's folder without a role.
    """

    changed = Signal(Update)
    message_changed = Signal()
    segmented = Signal()
    study_changed = Signal()

    def __init__(self, viewer: napari.Viewer, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self.jobs = Jobs(self)
        self.jobs.failed_with.connect(self.show_error)
        self.session: CaseSession | None = None
        self.study: Path | None = None
        self.cases: list[Case] = []
        self.raw: dict[str, Array] = {}
        self.corrected: dict[str, Array] = {}
        self.histology = HistologyState(self)
        self.unused_images: list[Path] = []
        self.view = View()
        self.slice = 0
        self.mosaic: Mosaic | None = None
        self.last_doubtful: tuple[str, int] | None = None
        self.message, self.is_error = "", False

    @property
    def artery(self) -> Artery | None:
        arteries = self.session.arteries if self.session else []
        named = [artery for artery in arteries if artery.name == self.view.artery]
        return next(iter(named or arteries), None)

    @property
    def is_updating(self) -> bool:
        """Whether a refit that takes moments is under way."""
        return self.jobs.key == _UPDATING and not (self.session and _is_large(self.session))

    def show_message(self, text: str) -> None:
        self.message, self.is_error = text, False
        self.message_changed.emit()

    def show_error(self, text: str) -> None:
        self.message, self.is_error = text, True
        self.message_changed.emit()

    def run(
        self, title: str, work: Callable[[Progress], Value], done: Callable[[Value], object]
    ) -> None:
        """Start a job that the user has asked for. The last message no longer applies."""
        self.show_message("")
        self.jobs.submit(title, work, done)

    def set_view(self, **values: Any) -> None:
        if (view := self.view.model_copy(update=values)) != self.view:
            self.view = view
            self.changed.emit(Update.VIEW)

    def set_slice(self, index: int) -> None:
        """Follow napari's slider. To move it, see `navigation.go_to`."""
        if index != self.slice:
            self.slice = index
            self.changed.emit(Update.SLICE)

    def set_mosaic(self, mosaic: Mosaic | None) -> None:
        self.mosaic = mosaic

    def set_study(self, study: Path | None, cases: list[Case]) -> None:
        self.study, self.cases = study, cases
        self.changed.emit(Update.STUDY)

    def open(self, session: CaseSession, raw: dict[str, Array], unused_images: list[Path]) -> None:
        """Take up a case with the view that it was left in, or else the present one."""
        if session.case not in self.cases:
            self.set_study(None, [session.case])
        was, tissues = self.view, [*session.exam.settings.tissues]
        step = "Review" if session.has_result else "Classify" if session.arteries else "Vessel"
        view = read_view(session.case.edits) or View(
            step=step, side_by_side=was.side_by_side, outline=was.outline, live=was.live
        )
        fitting = {
            "contrast": view.contrast if view.contrast in raw else session.exam.reference,
            "tissue": view.tissue if view.tissue in tissues else tissues[1],
            "armed": None if session.arteries else "trace",
            "map": "",
        }
        self.session, self.raw, self.unused_images = session, raw, unused_images
        self.view = view.model_copy(update=fitting)
        self.changed.emit(Update.CASE)

    def close(self) -> None:
        self.session, self.mosaic, self.raw, self.corrected = None, None, {}, {}
        self.histology, self.unused_images = HistologyState(self), []
        self.view = self.view.model_copy(update={"armed": None, "showing": "case"})
        self.changed.emit(Update.CASE)

    def edit(self, change: Callable[..., object], *arguments: Any, **options: Any) -> None:
        """Call `change(session, ...)`, and bring up to date whatever follows from it."""
        if (session := self.session) is None:
            return
        before, artery = session.edits, self.artery
        self.show_message("")
        try:
            change(session, *arguments, **options)
        except PlaqueError as error:
            self.show_error(str(error))
        after = session.edits
        changes = after.changes_from(before)
        is_stroke = not changes & {"vessel", "notes"}
        if before.decides_otherwise(after):
            is_taught = session.model is None and "corrections" in changes
            if (session.has_result or is_taught) and (self.view.live or not is_stroke):
                self.refit()
            elif session.prepared and not is_stroke:
                self.prepare()
        # The artery in view stays the chosen one, whichever others an edit or an undo brings.
        if artery and any(each.name == artery.name for each in session.arteries):
            self.view = self.view.model_copy(update={"artery": artery.name})
        self.histology.follow_edits()
        self.changed.emit(Update.EDITS)

    def undo(self) -> None:
        self._step_in_history(CaseSession.undo, "Undone")

    def redo(self) -> None:
        self._step_in_history(CaseSession.redo, "Redone")

    def use_model(self, model: Model | None) -> None:
        self.edit(CaseSession.use_model, model)

    def follow_results(self) -> None:
        """Show the labels, and take up the model, of a command that has segmented the case."""
        session = self.session
        if session is None or self.jobs.is_busy or not session.has_newer_results():
            return

        def done(stored: StoredResults) -> None:
            if session is self.session:
                session.adopt_results(stored)
                self.show_message("Another program has segmented this case. These are its labels.")
                self.changed.emit(Update.RESULT)
                if not stored.changes:
                    self.refit()

        self.jobs.submit("Reading the results", lambda _: session.read_results(), done)

    def load_model(self, source: str | Path) -> None:
        self.run("Reading the model", lambda _: load_model(source), self.use_model)

    def prepare(self) -> None:
        self._run("Preparing", classify=False, by_request=True)

    def segment(self) -> None:
        self.show_message("")
        self._run("Segmenting", classify=True, by_request=True)

    def refit(self) -> None:
        """Segment again in passing. Having too little to learn from is then no fault."""
        session = self.session
        if session and session.segmentation and _is_large(session):
            # The slice in view comes first, and a run that a stroke has outdated gives way.
            self.jobs.cancel(_UPDATING)
            self.jobs.submit(
                _UPDATING,
                partial(self._preview, session),
                partial(self._show_preview, session),
                failed=lambda error: None,
                key="preview",
            )
        self._run(_UPDATING, classify=True, by_request=False)

    def _preview(self, session: CaseSession, progress: Progress) -> LabelArray:
        return session.preview(self.slice, progress)

    def _show_preview(self, session: CaseSession, prediction: LabelArray) -> None:
        session.adopt_preview(prediction)
        self.changed.emit(Update.RESULT)

    def _step_in_history(self, move: Callable[[CaseSession], None], word: str) -> None:
        if (session := self.session) is None:
            return
        before = session.edits
        self.edit(move)
        if session.edits is not before:
            self.show_message(f"{word}: {describe_change(session, before)}.")
        run = session.segmentation
        # What a run made of a stroke goes with the stroke, also without live update.
        if run and run.edits.decides_otherwise(session.edits):
            self.refit()

    def _run(self, title: str, classify: bool, by_request: bool) -> None:
        if (session := self.session) is None:
            return
        Outcome = tuple[Segmentation | None, list[PreparedArtery], dict[str, Array]]

        def work(progress: Progress) -> Outcome:
            run, prepared = session.run(classify, progress)
            is_same = [*map(id, prepared)] == [*map(id, session.prepared)]
            images = self.corrected if is_same else corrected_images(session.exam, raw, prepared)
            return run, prepared, images

        def done(outcome: Outcome) -> None:
            if session is self.session:
                run, prepared, self.corrected = outcome
                session.adopt_prepared(prepared)
                if run:
                    session.adopt(run)
                self.changed.emit(Update.RESULT)
                if run and by_request:
                    self.segmented.emit()

        def failed(error: Exception) -> None:
            if session is not self.session:
                return
            is_early = isinstance(error, NothingToLearnFrom) and not by_request
            if is_early or not session.arteries:
                session.adopt(None)
                self.changed.emit(Update.RESULT)
            if is_early:
                self.show_message(
                    self.message or "Paint a second tissue, and the rest of the wall fills in."
                )
            elif isinstance(error, NothingToLearnFrom):
                self.show_error(
                    "Choose a model in the Classify step, or paint two tissues or more."
                )
            elif by_request or session.arteries:
                self.jobs.show_error(error)

        raw = self.raw
        self.jobs.submit(title, work, done, failed=failed, key=title)


def _is_large(session: CaseSession) -> bool:
    return sum(artery.labels.size for artery in session.arteries) > _INSTANT_VOXELS


class HistologyState:
    """Edits and undo are the case's own. Jobs fit forks, and an edit drops the job it outdates.

    `load` and `reconstruct` read the case's files, so the edits have to be saved first.
    """

    def __init__(self, state: ViewerState) -> None:
        self.state = state
        self.sections: HistologySession | None = None
        self.rows: list[SectionRow] = []
        self.in_mri: InMri | None = None
        self.notes: list[str] = []
        self.problem = ""
        self._mask: object = None
        # The edits and fits that the rows show, that are on disk, and that `in_mri` shows.
        self._shown: tuple[object, ...] = ()
        self._saved: tuple[object, ...] = ()
        self._surveyed: tuple[object, ...] = ()

    @property
    def is_locked(self) -> bool:
        """Whether the sections are being read or reconstructed."""
        return self.state.jobs.has(_READ)

    @property
    def has_old_mask(self) -> bool:
        return self.state.session is not None and self.state.session.edits.vessel is not self._mask

    @property
    def needs_reconstruction(self) -> bool:
        sections = self.sections
        return sections is not None and (self.has_old_mask or sections.needs_reconstruction)

    @property
    def is_surveyed(self) -> bool:
        """Whether `in_mri` and the results on disk show the last edit and fit."""
        # An undo may go back to before the first fit, and then takes the truth with it.
        has_truth = self.sections and (self.sections.found.fits or self.in_mri)
        return not has_truth or self._surveyed == _made_of(self.sections)

    def load(self, then: Callable[[], object], failed: Callable[[Exception], object]) -> None:
        from napari_plaque.study.histology.display import open_session

        def note(error: Exception) -> None:
            if self.sections is None and isinstance(error, PlaqueError):
                self.problem = str(error)
            failed(error)

        if session := self.state.session:
            self._replace(
                "Reading the sections", partial(open_session, session.snapshot()), then, note
            )

    def reconstruct(
        self, then: Callable[[], object], failed: Callable[[Exception], object]
    ) -> None:
        def work(fork: "HistologySession", progress: Progress) -> "HistologySession":
            sections = fork.renewed()
            sections.reconstruct(progress)
            return sections

        if self.sections:
            self._replace("Reconstructing", partial(work, self.sections.fork()), then, failed)

    def edit(self, change: Callable[..., object], *arguments: Any, **options: Any) -> bool:
        """Call `change(sections, ...)` as an edit of the case, and say whether it was taken."""
        if self.sections:
            self.state.edit(lambda _: change(self.sections, *arguments, **options))
        return self.sections is not None and not self.state.is_error

    def follow_edits(self) -> None:
        """Fit again the sections that an edit or an undo has changed."""
        if (sections := self.sections) is None or self._shown == _made_of(sections):
            return

        def adopt(error: Exception | None) -> None:
            if sections is self.sections:
                sections.found, self.rows, self._shown = fork.found, fork.rows(), _made_of(fork)
                self.state.changed.emit(Update.SECTIONS | Update.FITS)
            if error:
                self.state.jobs.show_error(error)

        fork, self._shown = sections.fork(), _made_of(sections)
        self.state.jobs.cancel(_FIT)
        if fork.awaiting_refit:
            self.rows = fork.rows()
            self.state.jobs.submit("Fitting", fork.refit_edited, adopt, failed=adopt, key=_FIT)
            self.state.changed.emit(Update.SECTIONS)
        else:
            adopt(None)

    def saver(self) -> Callable[[Progress], Survey] | None:
        """Writes the truth and carries it to the MRI, for `adopt_survey`, on any thread."""
        if not self.sections or self.is_surveyed or self.is_locked:
            return None
        from napari_plaque.study.histology.display import in_mri
        from napari_plaque.study.histology.reconstruction import truth_notes

        fork, is_saved = self.sections.fork(), self._saved == _made_of(self.sections)

        def save(progress: Progress) -> Survey:
            if not is_saved:
                fork.save_results(progress)
            return fork, in_mri(fork, progress), truth_notes(fork.case)

        return save

    def adopt_survey(self, survey: Survey) -> None:
        fork, found, notes = survey
        if self.sections and self.sections.inputs is fork.inputs:
            self.in_mri, self.notes = found, notes
            self._saved = self._surveyed = _made_of(fork)
            self.state.changed.emit(Update.SECTIONS)

    def _replace(
        self,
        title: str,
        work: Callable[[Progress], "HistologySession"],
        then: Callable[[], object],
        failed: Callable[[Exception], object],
    ) -> None:
        session = self.state.session
        assert session
        mask = session.edits.vessel

        def done(fork: "HistologySession") -> None:
            if session is self.state.session:
                self.sections = fork.on(session)
                self.sections.found = fork.found
                self._mask, self.problem, self.in_mri = mask, "", None
                self._saved = _made_of(fork) if fork.has_saved_results else ()
                self._shown = self._surveyed = ()
                self.follow_edits()
                self.state.changed.emit(Update.SECTIONS | Update.FITS)
                then()

        self.state.jobs.cancel(_FIT)
        self.state.jobs.submit(title, work, done, failed=failed, key=_READ)


def _made_of(sections: "HistologySession | None") -> tuple[object, ...]:
    return (sections.edits, sections.found) if sections else ()
