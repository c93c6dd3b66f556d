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
from napari_plaque.gui.layers.captions import Marks
from napari_plaque.gui.layers.case_view import Scene
from napari_plaque.gui.layers.geometry import frame_in
from napari_plaque.gui.layers.paint_layer import warm_up
from napari_plaque.gui.state.autosave import Autosave
from napari_plaque.gui.state.jobs import Steps
from napari_plaque.gui.state.navigation import shown_slice
from napari_plaque.gui.state.view import View, read_view
from napari_plaque.gui.state.viewer_state import Desk
from napari_plaque.gui.widgets import dialogs as questions
from napari_plaque.gui.widgets.job_bar import notify_if_unseen
from napari_plaque.pipeline.display import raw_images
from napari_plaque.pipeline.edits import Edits
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.review import find_study
from napari_plaque.store.case import Case
from napari_plaque.store.recovery import discard, save_as_case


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
        self.desk = Desk(viewer, self)
        self.scene: Scene | None = None
        self._given_up: Edits | None = None
        self._was_closed = False
        self.autosave = Autosave(self.desk, self._view_saver)
        self.closing.connect(self.desk.jobs.shut_down)
        self.desk.said.connect(self._notify)
        self.desk.changed.connect(self._refresh)
        self.desk.segmented.connect(self._show_result)
        viewer.layers.events.inserted.connect(self._notice_layer)
        viewer.layers.events.removed.connect(self._forget_layer)
        viewer.layers.selection.events.active.connect(self._notice_tool)
        viewer.dims.events.point.connect(self._notice_slice)
        viewer.dims.events.order.connect(self._leave_side_by_side)
        viewer.dims.events.ndisplay.connect(self._leave_side_by_side)
        for layer in viewer.layers:
            self.autosave.watch(layer)
        window.installEventFilter(self)
        self.marks = Marks(self.desk, window)
        if not viewer.layers:
            # napari collects garbage at each change of layers, and most objects by far are those
            # of the libraries. With no layer open yet, setting them aside holds on to no image.
            gc.freeze()
            self.closing.connect(gc.unfreeze)

    def wait(self) -> None:
        """Return once all jobs are done. For scripts; the window stays alive meanwhile."""
        self.desk.jobs.wait()

    def open(self, path: Path) -> None:
        """A case, or the first case of a study."""

        def found(place: tuple[Case, Path | None, list[Case]]) -> None:
            first, self.desk.study, self.desk.cases = place
            self.desk.changed.emit()
            self.open_case(first)

        self.desk.jobs.cancel()
        self.desk.jobs.submit("Looking for cases", lambda progress: find_study(path), found)

    def open_case(self, case: Case, then: Callable[[], object] = lambda: None) -> None:
        """The open case stays if this one cannot be read. `then` follows once it shows."""
        if not self.may_close():
            return
        desk, case = self.desk, Case(case.folder, case.out)
        # A model goes along to the next case of its study, and no further.
        was = desk.reading
        model = was.model if was and case in desk.cases and was.case in desk.cases else None

        def read(progress: Progress) -> tuple[CaseSession, dict[str, Array]]:
            reading = CaseSession(case, model, progress.part(0, 0.8))
            _ = reading.arteries, reading.labels()
            warm_up()
            return reading, raw_images(reading.exam, progress.part(0.8, 1))

        def failed(error: Exception) -> None:
            if isinstance(error, UnknownNames) and questions.ask_labels(self.window, case, error):
                self.open_case(case, then)
            else:
                desk.jobs.complain(error)

        desk.jobs.cancel()
        desk.say("")
        desk.jobs.submit(
            f"Opening {case.name}", read, lambda read: self._show(*read, then), failed=failed
        )

    def reopen(self, then: Callable[[], object] = lambda: None) -> None:
        if self.desk.reading:
            self.open_case(self.desk.reading.case, then)

    def save_as(self, folder: Path) -> None:
        """Copy the open case and the work on it to a new folder, and carry on there."""
        if (reading := self.desk.reading) is None:
            return
        edits, had_result = reading.edits, reading.has_result

        def opened() -> None:
            if reading.edits is edits:
                discard(reading.case.folder)
            if had_result:
                self.desk.refit()
            self.desk.say(f"Saved as {folder}.")

        def saved(case: Case) -> None:
            if reading.edits is not edits:
                # The reader went on meanwhile, and the copy has to catch up.
                store = case.edit_store()
                store.load(reading.exam)
                store.save(reading.edits, reading.exam)
            self._given_up = reading.edits
            self.open_case(case, opened)

        def copy(progress: Progress) -> Case:
            truth = reading.case.read_truth()
            return save_as_case(folder, reading.exam, edits, reading.model, truth, progress)

        self.desk.jobs.submit("Saving the case", copy, saved)

    def may_close(self) -> bool:
        """Save everything; where that fails, the user decides."""
        if self.scene:
            self.scene.hand_on_strokes()
        reading = self.desk.reading
        if self.autosave.flush() or reading is None or self._given_up is reading.edits:
            return True
        if questions.confirm_leaving(self.window, self.autosave.problem):
            self._given_up = reading.edits
        return self._given_up is reading.edits

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Close:
            if not self.may_close():
                event.ignore()
                return True
            self._was_closed = True
            self.closing.emit()
        return False

    def _show(
        self, reading: CaseSession, raw: dict[str, Array], then: Callable[[], object]
    ) -> Steps:
        # The old case was open to edits while the new one was read.
        if not self.may_close():
            return
        desk, was = self.desk, self.desk.view
        desk.reading, desk.mosaic = None, None
        self.autosave.forget_case()
        if self.scene:
            self.scene.is_built = False
        desk.changed.emit()
        exam, own = reading.exam, self.scene.layers if self.scene else []
        if frame_in(others := [layer for layer in self.viewer.layers if layer not in own]):
            for layer in others:
                layer.visible = False
        if reading.case not in desk.cases:
            desk.study, desk.cases = None, [reading.case]
        step = "Review" if reading.has_result else "Classify" if reading.arteries else "Vessel"
        view = read_view(reading.case.edit_store().folder) or View(
            step=step, side_by_side=was.side_by_side, outline=was.outline, live=was.live
        )
        tissues = [*exam.settings.tissues]
        desk.view = view.model_copy(
            update={
                "contrast": view.contrast if view.contrast in raw else exam.reference,
                "tissue": view.tissue if view.tissue in tissues else tissues[1],
                "armed": None if reading.arteries else "trace",
                "map": "",
            }
        )
        desk.reading, desk.raw, desk.corrected = reading, raw, {}
        self.scene = self.scene or Scene(desk, reading)
        yield from self.scene.build(reading)
        desk.changed.emit()
        if reading.problem:
            desk.complain(reading.problem)
        elif reading.has_result and not reading.outdated_by():
            desk.refit()
        then()

    def _close(self) -> None:
        desk, scene, self.scene = self.desk, self.scene, None
        desk.jobs.cancel()
        desk.reading, desk.raw, desk.corrected = None, {}, {}
        self.autosave.forget_case()
        if scene:
            scene.take_down()
        desk.say("")
        desk.look(step="Open", armed=None)
        desk.changed.emit()

    def _notify(self) -> None:
        notify_if_unseen(self.desk, self.window)

    def _view_saver(self) -> Callable[[], None]:
        return self.scene.view_saver() if self.scene else lambda: None

    def _refresh(self) -> None:
        if self.scene:
            self.scene.refresh()

    def _show_result(self) -> None:
        if self.scene:
            self.desk.look(step="Review", armed=None)
            self.scene.restore()

    def _notice_layer(self, event: Any) -> None:
        self.autosave.watch(event.value)
        event.value.events.mode.connect(self._notice_tool)
        event.value.events.visible.connect(self.marks.refresh)

    def _forget_layer(self, event: Any) -> None:
        # A closed window has saved all, and is about to be deleted. The user may still say no.
        if self._was_closed and not self.window.isVisible():
            return
        if self.scene and self.scene.is_built:
            self.scene.stage.forget(event.value)
            if not self.scene.layers and self.may_close():
                self._close()

    def _leave_side_by_side(self) -> None:
        """The panels are flat, and lie in the slice plane."""
        dims = self.viewer.dims
        if dims.displayed != (dims.ndim - 2, dims.ndim - 1):
            self.desk.look(side_by_side=False)

    def _notice_tool(self) -> None:
        active = self.viewer.layers.selection.active
        if active is not None and active.mode != "pan_zoom" and self.desk.view.armed == "trace":
            self.desk.look(armed=None)
        self.tool_changed.emit()

    def _notice_slice(self) -> None:
        if self.scene and self.desk.slice != (index := shown_slice(self.desk)):
            self.desk.slice = index
            self.scene.follow_slice()
            self.marks.refresh()
            self.moved.emit()
