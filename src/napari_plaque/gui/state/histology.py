"""The open case's histology, as one window works on it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, Signal

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.label_names import UnknownNames
from napari_plaque.core.progress import Progress
from napari_plaque.gui.state.jobs import Jobs
from napari_plaque.gui.state.viewer_state import Update
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.edits import Change
from napari_plaque.pipeline.section_fits import SectionRow
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.settings_file import update_settings
from napari_plaque.study.histology.display import InMri, in_mri, open_session
from napari_plaque.study.histology.files import outline_colors
from napari_plaque.study.histology.reconstruction import truth_notes
from napari_plaque.study.histology.session import HistologySession

_FIT = "histology fit"


class HistologyState(QObject):
    """Edits go to the open `CaseSession`. Jobs fit forks of the session, and an edit drops
    the job that it outdates. `fitted` follows each change of a fit or of what it is drawn from.
    """

    changed = Signal()
    fitted = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.workspace, self.state = workspace, workspace.state
        self.sections: HistologySession | None = None
        self.rows: list[SectionRow] = []
        self.in_mri: InMri | None = None
        self.notes: list[str] = []
        self.problem = ""
        # Nothing may be edited while the session is being read or replaced.
        self.is_locked = self._is_flushing = False
        self._session: CaseSession | None = None
        self._mask: object = None
        self._saved: tuple[object, ...] = ()
        # Results have a worker of their own, which neither Cancel nor another case stops.
        self.saves = Jobs(self)
        self.saves.failed_with.connect(self.state.show_error)
        self.state.changed.connect(self._follow_case)
        self.state.jobs.busy_changed.connect(self._rest)
        workspace.autosave.flushed.connect(self.finish_saving)

    @property
    def needs_reconstruction(self) -> bool:
        return self.sections is not None and (
            self.has_old_mask or self.sections.needs_reconstruction
        )

    @property
    def has_old_mask(self) -> bool:
        return self._session is not None and self._session.edits.vessel is not self._mask

    def catch_up(self) -> None:
        """Read the open case, once. After a failure it is for the user to try again."""
        if self._session is None:
            self.load()

    def load(self, then: Callable[[], object] = lambda: None) -> None:
        if session := self.state.session:
            self._replace("Reading the sections", partial(open_session, session.snapshot()), then)

    def reconstruct(self, then: Callable[[], object] = lambda: None) -> None:
        if self.sections is None:
            return
        fork = self.sections.fork()

        def work(progress: Progress) -> HistologySession:
            sections = fork.renewed()
            sections.reconstruct(progress)
            return sections

        self.state.show_message("")
        self._replace("Reconstructing", work, then)

    def edit(self, change: Callable[..., object], *arguments: Any, **options: Any) -> bool:
        """Call `change(session, ...)`, refit what it concerns, and say whether it was taken."""
        if self.sections is None or self.is_locked:
            return False
        self.state.show_message("")
        try:
            change(self.sections, *arguments, **options)
        except PlaqueError as error:
            self.state.show_error(str(error))
            self.changed.emit()
            return False
        self.state.changed.emit(Update.EDITS)
        return True

    def _notice(self, change: Change) -> None:
        if Change.HISTOLOGY in change and self.sections and not self.is_locked:
            self._refit(self.sections)

    def finish_saving(self) -> None:
        self._save()
        self.saves.wait(take_input=False)

    def _replace(
        self,
        title: str,
        work: Callable[[Progress], HistologySession],
        then: Callable[[], object],
    ) -> None:
        session = self.state.session
        if session is None or self.is_locked:
            return
        # Waiting for the saves keeps the window alive, so anything may happen meanwhile.
        self.is_locked = self._is_flushing = True
        self._session, mask = session, session.edits.vessel
        self.state.jobs.cancel(_FIT)
        is_saved = self.workspace.autosave.flush()
        self.finish_saving()
        self.is_locked, self._is_flushing = is_saved and session is self.state.session, False

        def done(fork: HistologySession) -> None:
            if session is not self._session:
                return
            sections = fork.on(session)
            sections.found = fork.found
            if self._notice not in session.listeners:
                session.listeners.append(self._notice)
            self.sections, self._mask, self.problem, self.is_locked = sections, mask, "", False
            self._saved = (sections.edits, sections.found) if sections.has_saved_results else ()
            self.in_mri = None
            self._refit(sections)
            self._survey(sections.fork())
            then()

        if self.is_locked:
            self.state.jobs.submit(title, work, done, failed=partial(self._failed, session))
        elif not is_saved:
            self.state.show_error(self.workspace.autosave.problem)
        self.changed.emit()

    def _failed(self, session: CaseSession, error: Exception) -> None:
        if session is not self._session:
            return
        case = session.case
        if isinstance(error, UnknownNames):
            meanings = [*outline_colors(case.settings.tissues), "artifact"]
            if answers := dialogs.ask_meanings(self.workspace.window, error.names, meanings):
                update_settings(case.settings_file, {"labels": answers})
                self.workspace.reopen()
                return
        if self.sections is None and isinstance(error, PlaqueError):
            self.problem = str(error)
        else:
            self.state.jobs.show_error(error)

    def _refit(self, sections: HistologySession) -> None:
        def adopt(*_: object) -> None:
            if sections is self.sections:
                sections.found, self.rows = fork.found, fork.rows()
                self.fitted.emit()
                self.changed.emit()

        def failed(error: Exception) -> None:
            adopt()
            self.state.jobs.show_error(error)

        fork = sections.fork()
        self.state.jobs.cancel(_FIT)
        if fork.awaiting_refit:
            self.rows = fork.rows()
            self.state.jobs.submit("Fitting", fork.refit_edited, adopt, failed=failed, key=_FIT)
            self.changed.emit()
        else:
            adopt()
            self._rest()

    def _rest(self) -> None:
        if self._session and not (self.state.jobs.is_busy or self._is_flushing):
            self.is_locked = False
            self._save()
            self.changed.emit()

    def _save(self) -> None:
        sections = self.sections
        if sections is None or self._saved == (sections.edits, sections.found):
            return
        # An undo may go back to before the first fit, and then takes the truth with it.
        if sections.found.fits or self.in_mri:
            self._saved, fork = (sections.edits, sections.found), sections.fork()
            self.saves.submit("Saving", fork.save_results, key=f"save {fork.case.folder}")
            self._survey(fork)

    def _survey(self, fork: HistologySession) -> None:
        def work(progress: Progress) -> tuple[InMri, list[str]]:
            return in_mri(fork, progress), truth_notes(fork.case)

        def done(found: tuple[InMri, list[str]]) -> None:
            if self.sections and self.sections.inputs is fork.inputs:
                self.in_mri, self.notes = found
                self.changed.emit()

        if fork.found.fits or self.in_mri:
            self.saves.submit("Making the truth", work, done)

    def _follow_case(self, change: Update) -> None:
        if not change & Update.CONTENT:
            return
        if self._session and self.state.session is not self._session:
            self._save()
            self._session = self.sections = self.in_mri = None
            self.rows, self.problem, self.is_locked = [], "", False
            self.fitted.emit()
        self.changed.emit()
