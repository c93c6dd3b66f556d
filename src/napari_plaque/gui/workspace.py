"""The plugin's presence in one window: it opens and closes cases, and listens to the viewer."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QWidget

from napari_plaque.core.arrays import Array
from napari_plaque.core.label_names import UnknownNames
from napari_plaque.core.progress import Progress
from napari_plaque.gui.layers.captions import Captions
from napari_plaque.gui.layers.case_view import CaseView
from napari_plaque.gui.layers.geometry import axes_in
from napari_plaque.gui.layers.paint_layer import warm_up
from napari_plaque.gui.state.autosave import Autosave
from napari_plaque.gui.state.jobs import Steps
from napari_plaque.gui.state.navigation import shown_slice
from napari_plaque.gui.state.view import View, read_view
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.job_bar import notify_if_unseen
from napari_plaque.pipeline.display import raw_images
from napari_plaque.pipeline.edits import Edits
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import Case
from napari_plaque.store.recovery import discard, save_as_case
from napari_plaque.study.case import find_study


def workspace_of(viewer: napari.Viewer) -> "Workspace":
    # Widgets are handed a proxy, whose layers would be proxies too.
    viewer = getattr(viewer, "__wrapped__", viewer)
    window = viewer.window.main_menu.parentWidget()
    found: Workspace | None = window.findChild(Workspace)
    return found or Workspace(viewer, window)


class Workspace(QObject):
    """`moved` follows a change of slice, `tool_changed` one of the active layer or its mode."""

    moved = Signal()
    tool_changed = Signal()
    closing = Signal()

    def __init__(self, viewer: napari.Viewer, window: QWidget) -> None:
        super().__init__(window)
        self.viewer, self.window = viewer, window
        self.state = ViewerState(viewer, self)
        self.case_view: CaseView | None = None
        self._given_up: Edits | None = None
        self._was_closed = False
        self.autosave = Autosave(self.state, self._view_saver)
        self.closing.connect(self.state.jobs.shut_down)
        self.state.message_changed.connect(self._notify)
        self.state.changed.connect(self._refresh)
        self.state.segmented.connect(self._show_result)
        viewer.layers.events.inserted.connect(self._notice_layer)
        viewer.layers.events.removed.connect(self._forget_layer)
        viewer.layers.selection.events.active.connect(self._notice_tool)
        viewer.dims.events.point.connect(self._notice_slice)
        viewer.dims.events.order.connect(self._leave_side_by_side)
        viewer.dims.events.ndisplay.connect(self._leave_side_by_side)
        for layer in viewer.layers:
            self.autosave.watch(layer)
        window.installEventFilter(self)
        self.captions = Captions(self.state, window)
        if not viewer.layers:
            # napari collects garbage at each change of layers, and most objects by far are those
            # of the libraries. With no layer open yet, setting them aside holds on to no image.
            gc.freeze()
            self.closing.connect(gc.unfreeze)

    def wait(self) -> None:
        """Return once all jobs are done. For scripts; the window stays alive meanwhile."""
        self.state.jobs.wait()

    def open(self, path: Path) -> None:
        """A case, or the first case of a study."""

        def found(place: tuple[Case, Path | None, list[Case]]) -> None:
            first, self.state.study, self.state.cases = place
            self.state.changed.emit()
            self.open_case(first)

        self.state.jobs.cancel()
        self.state.jobs.submit("Looking for cases", lambda progress: find_study(path), found)

    def open_case(self, case: Case, then: Callable[[], object] = lambda: None) -> None:
        """The open case stays if this one cannot be read. `then` follows once it shows."""
        if not self.may_close():
            return
        state, case = self.state, Case(case)
        # A model goes along to the next case of its study, and no further.
        was = state.session
        model = was.model if was and case in state.cases and was.case in state.cases else None

        def read(progress: Progress) -> tuple[CaseSession, dict[str, Array]]:
            session = CaseSession(case, model, progress.part(0, 0.8))
            _ = session.arteries, session.labels()
            warm_up()
            return session, raw_images(session.exam, progress.part(0.8, 1))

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
        if event and event.type() == QEvent.Type.Close:
            if not self.may_close():
                event.ignore()
                return True
            self._was_closed = True
            self.closing.emit()
        return False

    def _show(
        self, session: CaseSession, raw: dict[str, Array], then: Callable[[], object]
    ) -> Steps:
        # The old case was open to edits while the new one was read.
        if not self.may_close():
            return
        state, was = self.state, self.state.view
        state.session, state.mosaic = None, None
        self.autosave.forget_case()
        if self.case_view:
            self.case_view.is_built = False
        state.changed.emit()
        exam, own = session.exam, self.case_view.layers if self.case_view else []
        if axes_in(others := [layer for layer in self.viewer.layers if layer not in own]):
            for layer in others:
                layer.visible = False
        if session.case not in state.cases:
            state.study, state.cases = None, [session.case]
        step = "Review" if session.has_result else "Classify" if session.arteries else "Vessel"
        view = read_view(session.case.edits) or View(
            step=step, side_by_side=was.side_by_side, outline=was.outline, live=was.live
        )
        tissues = [*exam.settings.tissues]
        state.view = view.model_copy(
            update={
                "contrast": view.contrast if view.contrast in raw else exam.reference,
                "tissue": view.tissue if view.tissue in tissues else tissues[1],
                "armed": None if session.arteries else "trace",
                "map": "",
            }
        )
        state.session, state.raw, state.corrected = session, raw, {}
        self.case_view = self.case_view or CaseView(state, session)
        yield from self.case_view.build(session)
        state.changed.emit()
        if session.problem:
            state.show_error(session.problem)
        elif session.has_result and not session.outdated_by():
            state.refit()
        then()

    def _close(self) -> None:
        state, case_view, self.case_view = self.state, self.case_view, None
        state.jobs.cancel()
        state.session, state.raw, state.corrected = None, {}, {}
        self.autosave.forget_case()
        if case_view:
            case_view.take_down()
        state.show_message("")
        state.set_view(step="Open", armed=None)
        state.changed.emit()

    def _notify(self) -> None:
        notify_if_unseen(self.state, self.window)

    def _view_saver(self) -> Callable[[], None]:
        return self.case_view.view_saver() if self.case_view else lambda: None

    def _refresh(self) -> None:
        if self.case_view:
            self.case_view.refresh()

    def _show_result(self) -> None:
        if self.case_view:
            self.state.set_view(step="Review", armed=None)
            self.case_view.restore()

    def _notice_layer(self, event: Any) -> None:
        self.autosave.watch(event.value)
        event.value.events.mode.connect(self._notice_tool)
        event.value.events.visible.connect(self.captions.refresh)

    def _forget_layer(self, event: Any) -> None:
        # A closed window has saved all, and is about to be deleted. The user may still say no.
        if self._was_closed and not self.window.isVisible():
            return
        if self.case_view and self.case_view.is_built:
            self.case_view.case_layers.forget(event.value)
            if not self.case_view.layers and self.may_close():
                self._close()

    def _leave_side_by_side(self) -> None:
        """The panels are flat, and lie in the slice plane."""
        dims = self.viewer.dims
        if dims.displayed != (dims.ndim - 2, dims.ndim - 1):
            self.state.set_view(side_by_side=False)

    def _notice_tool(self) -> None:
        active = self.viewer.layers.selection.active
        if active is not None and active.mode != "pan_zoom" and self.state.view.armed == "trace":
            self.state.set_view(armed=None)
        self.tool_changed.emit()

    def _notice_slice(self) -> None:
        if self.case_view and self.state.slice != (index := shown_slice(self.state)):
            self.state.slice = index
            self.case_view.follow_slice()
            self.captions.refresh()
            self.moved.emit()
