"""The part of the viewer's state that holds the open case's sections."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.gui.state.view import Update

if TYPE_CHECKING:
    from napari_plaque.gui.state.viewer_state import ViewerState
    from napari_plaque.pipeline.section_fits import SectionRow
    from napari_plaque.study.histology.display import InMri
    from napari_plaque.study.histology.session import HistologySession

_READ, _FIT = "histology", "histology fit"
Survey = tuple["HistologySession", "InMri", list[str]]


class HistologyState:
    """Edits and undo are the case's own. Jobs fit forks, and an edit drops the job it outdates.

    `load` and `reconstruct` read the case's files, so the edits have to be saved first.
    """

    def __init__(self, state: "ViewerState") -> None:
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
        if not self.sections or self.is_surveyed or self.is_locked or self.state.jobs.has(_FIT):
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
