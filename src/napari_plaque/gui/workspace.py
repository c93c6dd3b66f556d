"""The plugin's presence in one window: it opens and closes cases, and listens to the viewer."""

import atexit
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import napari
from napari.layers import Layer
from napari.utils.notifications import show_warning
from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QWidget

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.label_names import UnknownNames
from napari_plaque.core.progress import Progress
from napari_plaque.gui import compat
from napari_plaque.gui.layers.captions import Captions
from napari_plaque.gui.layers.case_view import CaseView
from napari_plaque.gui.layers.editable import warm_up
from napari_plaque.gui.layers.geometry import axes_in, inherit_geometry, is_own
from napari_plaque.gui.state.actions import find_carotids
from napari_plaque.gui.state.autosave import Autosave
from napari_plaque.gui.state.jobs import Deferred, Jobs, Steps
from napari_plaque.gui.state.viewer_state import Update, ViewerState
from napari_plaque.gui.widgets import dialogs
from napari_plaque.pipeline.display import raw_images
from napari_plaque.pipeline.edits import Edits
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import Case
from napari_plaque.store.pseudonym_keys import move_released_key
from napari_plaque.store.recovery import discard, save_as_case
from napari_plaque.store.roles import give_role, images_without_role
from napari_plaque.study.case import NoCases, find_study

Shared = TypeVar("Shared", bound=QObject)

JOB_BAR = "napari-plaque job bar"
_DISK_CHECK_MS = 2000


def workspace_of(viewer: napari.Viewer) -> "Workspace":
    viewer = compat.unwrapped(viewer)
    found: Workspace | None = compat.main_window(viewer).findChild(Workspace)
    return found or Workspace(viewer)


class Workspace(QObject):
    """Once `is_closed`, the window is about to be deleted, and nothing may touch it."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.viewer, self.window = viewer, compat.main_window(viewer)
        super().__init__(self.window)
        self.state = ViewerState(viewer, self)
        self.case_view: CaseView | None = None
        self.is_closed = False
        self._given_up: Edits | None = None
        self.autosave = Autosave(self.state, self._view_saver)
        self.state.message_changed.connect(self._notify)
        # Layers must not be removed from within one of napari's own events.
        self._close_soon = Deferred(self, self._close_if_empty)
        viewer.layers.events.inserted.connect(self._notice_layer)
        viewer.layers.events.removed.connect(self._close_soon.request)
        viewer.layers.selection.events.active.connect(self._notice_tool)
        self.captions = Captions(self.state)
        for layer in viewer.layers:
            self._watch(layer)
        self.disk_check = QTimer(self)
        self.disk_check.timeout.connect(self.state.follow_results)
        self.disk_check.start(_DISK_CHECK_MS)
        self.window.installEventFilter(self)
        atexit.register(self._save_at_exit)

    def shared(self, kind: type[Shared]) -> Shared:
        """The window's one object of this kind, made from the workspace when first asked for."""
        make: Callable[[Workspace], Shared] = kind
        return self.findChild(kind) or make(self)

    def wait(self) -> None:
        """Return once all jobs are done. For scripts; the window stays alive meanwhile."""
        self.state.jobs.wait()

    def open(self, path: Path) -> None:
        """A case, or the first case of a study."""

        def found(place: tuple[Case, Path | None, list[Case]]) -> None:
            self.state.set_study(*place[1:])
            self.open_case(place[0])

        def failed(error: Exception) -> None:
            self.state.jobs.show_error(error)
            if isinstance(error, NoCases) and path.is_dir():
                self.give_roles(Case(path), images_without_role(Case(path)))

        self._close_if_empty()
        self.state.jobs.cancel()
        self.state.jobs.submit(
            "Looking for cases", lambda _: find_study(path), found, failed=failed
        )

    def open_case(self, case: Case, then: Callable[[], object] = lambda: None) -> None:
        """The open case stays if this one cannot be read. `then` follows once it shows."""
        self._close_if_empty()
        if not self.may_close():
            return
        state, case = self.state, Case(case)
        # A model goes along to the next case of its study, and no further.
        was = state.session
        model = was.model if was and case in state.cases and was.case in state.cases else None

        def read(progress: Progress) -> tuple[CaseSession, dict[str, Array], list[Path]]:
            session = CaseSession(case, model, progress.part(0, 0.8))
            _ = session.arteries, session.labels()
            warm_up()
            raw = raw_images(session.exam, progress.part(0.8, 1))
            return session, raw, images_without_role(case)

        def failed(error: Exception) -> None:
            if isinstance(error, UnknownNames) and dialogs.ask_labels(self.window, case, error):
                self.open_case(case, then)
            else:
                state.jobs.show_error(error)

        state.jobs.cancel()
        state.show_message("")
        state.jobs.submit(
            f"Opening {case.name}", read, lambda read: self._show(*read, then), failed=failed
        )

    def reopen(self, then: Callable[[], object] = lambda: None) -> None:
        if self.state.session:
            self.open_case(self.state.session.case, then)

    def save_as(self, folder: Path) -> None:
        """Copy the open case and the work on it to a new folder, and carry on there."""
        if (session := self.state.session) is None:
            return
        edits, had_result = session.edits, session.has_result

        def opened() -> None:
            if session.edits is edits:
                discard(session.case.folder)
            if had_result:
                self.state.refit()
            self.state.show_message(f"Saved as {folder}.")

        def saved(case: Case) -> None:
            if session.edits is not edits:
                # The reader went on meanwhile, and the copy has to catch up.
                store = case.edit_store()
                store.load(session.exam)
                store.save(session.edits, session.exam)
            self._given_up = session.edits
            self.open_case(case, opened)

        def copy(progress: Progress) -> Case:
            truth = session.case.read_truth()
            return save_as_case(folder, session.exam, edits, session.model, truth, progress)

        self.state.jobs.submit("Saving the case", copy, saved)

    def once_saved(self, start: Callable[[], object], key: str | None = None) -> None:
        """Files are made from files, so the last stroke and its results are saved first."""
        state, session = self.state, self.state.session

        def save(_: None) -> None:
            if state.session is not session:
                return
            if self.autosave.flush() and not self.autosave.problem:
                start()
            else:
                state.show_error(f"Nothing was done. {self.autosave.problem}")

        if self.case_view:
            self.case_view.commit_strokes()
        state.show_message("")
        state.follow_results()
        state.jobs.submit("Saving", lambda _: None, save, key=key)

    def give_roles(self, case: Case, images: list[Path]) -> None:
        """Ask what these images in the case's folder are, and open it with them."""
        roles = dialogs.ask_roles(self.window, [path.name for path in images]) if images else {}
        try:
            for path in (each for each in images if each.name in roles):
                case = give_role(case, path, roles[path.name])
        except PlaqueError as error:
            self.state.show_error(str(error))
        else:
            if roles:
                self.open_case(case)

    def may_close(self) -> bool:
        """Save everything; where that fails, the user decides."""
        if self.case_view:
            self.case_view.commit_strokes()
        session = self.state.session
        if self.autosave.flush() or session is None or self._given_up is session.edits:
            return True
        if dialogs.confirm_leaving(self.window, self.autosave.problem):
            self._given_up = session.edits
        return self._given_up is session.edits

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if not (event and event.type() == QEvent.Type.Close) or self.is_closed:
            return False
        if not self.may_close():
            event.ignore()
        # napari may yet ask the user, who may say no.
        elif self.window.event(event) and event.isAccepted():
            self._shut_down()
        return True

    def _shut_down(self) -> None:
        self.is_closed = True
        atexit.unregister(self._save_at_exit)
        if self.case_view:
            self.case_view.is_built = False
        for part in (self.state, self.disk_check, *self.window.findChildren((Deferred, Jobs))):
            part.blockSignals(True)
        for jobs in self.window.findChildren(Jobs):
            jobs.shut_down()

    def _save_at_exit(self) -> None:
        """A script may end with the window open, when no thread can be started any more."""
        self._shut_down()
        if self.case_view and (session := self.state.session):
            self.case_view.commit_strokes()
            session.saver()()

    def _show(
        self,
        session: CaseSession,
        raw: dict[str, Array],
        unused: list[Path],
        then: Callable[[], object],
    ) -> Steps:
        # The old case was open to edits while the new one was read.
        if not self.may_close():
            return
        state = self.state
        if self.case_view:
            self.case_view.unload()
        with compat.batched(self.viewer):
            state.close()
            if axes_in(others := [layer for layer in self.viewer.layers if not is_own(layer)]):
                for layer in others:
                    layer.visible = False
        state.open(session, raw, unused)
        self.case_view = self.case_view or CaseView(state, session)
        yield from self.case_view.build(session)
        state.changed.emit(Update.VIEW)
        is_untraced = session.edits.vessel is None and not session.arteries
        if is_untraced and session.exam.settings.protocol == "in-vivo":
            find_carotids(state)
        if session.problem:
            state.show_error(session.problem)
        elif session.has_result and not session.outdated_by():
            state.refit()
        if unused and not state.is_error:
            state.show_message(
                f"Not used: {', '.join(path.name for path in unused)}. "
                "To use an image, press Give images a role in the Open step."
            )
        for note in move_released_key(session.case.folder.parent):
            state.show_message(note)
        then()

    def _close_if_empty(self) -> None:
        case_view = self.case_view
        if case_view and case_view.is_built and not case_view.layers and self.may_close():
            self.case_view = None
            self.state.jobs.cancel()
            case_view.unload()
            self.state.close()
            case_view.take_down()
            self.state.show_message("")
            self.state.set_view(step="Open")

    def _notify(self) -> None:
        bars = self.window.findChildren(QWidget, JOB_BAR)
        if self.state.is_error and not any(bar.isVisible() for bar in bars):
            show_warning(self.state.message)

    def _view_saver(self) -> Callable[[], None]:
        return self.case_view.view_saver() if self.case_view else lambda: None

    def _notice_layer(self, event: Any) -> None:

        inherit_geometry(event.value, self.viewer.layers)
        self._watch(event.value)

    def _fit_sliders(self, event: Any) -> None:
        if self.case_view and not is_own(event.source):
            self.case_view.fit_sliders()

    def _watch(self, layer: Layer) -> None:
        self.autosave.watch(layer)
        layer.events.mode.connect(self._notice_tool)
        layer.events.visible.connect(self.captions.refresh)
        layer.events.visible.connect(self._fit_sliders)

    def _notice_tool(self) -> None:
        active = self.viewer.layers.selection.active
        if active is not None and active.mode != "pan_zoom" and self.state.view.awaits_click:
            self.state.set_view(armed=None)
        self.state.changed.emit(Update.TOOL)
