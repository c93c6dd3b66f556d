"""What the canvas shows, the MRI or a section, kept in step with the bench."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, QTimer, Signal
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QWidget

from napari_plaque.gui.layers.slide import SlideLayer
from napari_plaque.gui.layers.truth import TruthLayers
from napari_plaque.gui.state.histology import Bench
from napari_plaque.gui.state.navigation import go_to
from napari_plaque.gui.widgets.histology.options import Look
from napari_plaque.gui.widgets.histology.overlay import Glass
from napari_plaque.study.histology.display import TRUTH, InMri, SectionView, section_view
from napari_plaque.study.histology.results import SectionRow
from napari_plaque.study.histology.views import MICROCT

_VIEW = "histology view"


class Screen(QObject):
    """`view` is the section that shows, which lags behind `look` while it is being cut."""

    changed = Signal()

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.bench, self.workspace, self.desk = bench, bench.workspace, bench.desk
        self.look = Look()
        self.view: SectionView | None = None
        self.keys: dict[str, Callable[[], object]] = {}
        # Whether the widget is in sight; without it nobody could find the way back to the MRI.
        self.is_attended = False
        viewer = self.workspace.viewer
        self.canvas: QWidget = self.workspace.window.findChildren(QOpenGLWidget)[0]
        self.slide, self.truth = SlideLayer(viewer), TruthLayers(self.workspace)
        self.glass = Glass(self.canvas, self.slide)
        self._is_same_case = True
        self._left_behind: tuple[object, ...] = ()
        self._located: InMri | None = None
        # Layers must not be changed from within one of napari's own events.
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._settle)
        self.workspace.closing.connect(self._stop)
        self.canvas.installEventFilter(self)
        bench.fitted.connect(self._follow_fit)
        bench.changed.connect(self._settle_soon)
        self.workspace.moved.connect(self._follow_slice)
        dims, layers = viewer.dims.events, viewer.layers
        for event in (
            layers.selection.events.active,
            layers.events.removed,
            dims.order,
            dims.ndisplay,
        ):
            event.connect(self._settle_soon)
        for event in (viewer.scene.camera.events.center, viewer.scene.camera.events.zoom):
            event.connect(self._repaint)

    @property
    def row(self) -> SectionRow | None:
        return next((row for row in self.bench.rows if row.name == self.look.name), None)

    @property
    def backdrops(self) -> list[str]:
        session = self.bench.session
        has_scan = session and session.found.microct_to_mri and session.inputs.microct_file
        return [*session.inputs.exam.images, *[MICROCT] * bool(has_scan), TRUTH] if session else []

    @property
    def _case_state(self) -> tuple[object, ...]:
        reading = self.desk.reading
        return id(reading), self.desk.view, reading and reading.has_result

    def set(self, **values: Any) -> None:
        was, self.look = self.look, replace(self.look, **values)
        look, split = self.look, self.glass.split
        if (look.name, look.on_section) != (was.name, was.on_section):
            self._go_to_section()
        if not look.on_section:
            self._leave()
        elif (look.name, look.backdrop, True) != (was.name, was.backdrop, was.on_section):
            self._cut()
        self.glass.present(self.view, self.look)
        if self.view and split != self.glass.split:
            self._fit(self.view)
        self._settle_soon()
        self.changed.emit()

    def attend(self, is_seen: bool) -> None:
        self.is_attended = is_seen
        self._settle_soon()

    def step(self, by: int) -> None:
        if row := self.row:
            rows = self.bench.rows
            self.set(name=rows[int(np.clip(rows.index(row) + by, 0, len(rows) - 1))].name)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Resize:
            self.glass.resize(self.canvas.size())
        return False

    def _cut(self) -> None:
        session, scene, look = self.bench.session, self.workspace.scene, self.look
        if session and scene and look.on_section:
            is_contrast = look.backdrop in self.desk.raw
            window = scene.stage.gray_window(look.backdrop) if is_contrast else None
            work = partial(section_view, session.fork(), look.name, look.backdrop, window)
            self.desk.jobs.cancel(_VIEW)
            self.desk.jobs.submit("Cutting the MRI", work, self._show, failed=self._fail, key=_VIEW)

    def _show(self, view: SectionView) -> None:
        assert self.bench.session
        old, self.view = self.slide.layer, view
        if old is None:
            self.desk.look(armed=None)
            self._left_behind = self._case_state
            self._suspend_marks(True)
        is_other = self.slide.show(view, self.bench.session.inputs)
        if (layer := self.slide.layer) is not old and layer is not None:
            # A layer's keys outrank those that the case has given the viewer.
            for key in self.workspace.viewer.keymap:
                layer.bind_key(key, lambda _: None, overwrite=True)
            for key, action in self.keys.items():
                layer.bind_key(key, lambda _, action=action: action(), overwrite=True)
        self.glass.resize(self.canvas.size())
        self.glass.present(view, self.look)
        if is_other:
            self.workspace.viewer.status = ""
            self._fit(view)
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.set(on_section=False)
        self.desk.jobs.complain(error)

    def _leave(self) -> None:
        self.desk.jobs.cancel(_VIEW)
        self.view, self.look = None, replace(self.look, tool=None)
        self.glass.present(None, self.look)
        if self.slide.layer is not None:
            self.slide.take_down(restore_camera=self._is_same_case)
            self._suspend_marks(False)
            scene = self.workspace.scene
            if scene and scene.is_built and self._left_behind != self._case_state:
                # The case has gone on to another contrast or step meanwhile.
                active = self.workspace.viewer.layers.selection.active
                scene.panels.refresh(force=True)
                self.workspace.viewer.layers.selection.active = active
        self._is_same_case = True

    def _fit(self, view: SectionView) -> None:
        self.slide.fit(view.box, 0.5 if self.glass.split else 1)

    def _follow_fit(self) -> None:
        if (session := self.bench.session) is None:
            self.look = replace(self.look, name="", on_section=False, truth=False, tool=None)
            self.view, self._is_same_case = None, False
            self.desk.jobs.cancel(_VIEW)
            self.glass.present(None, self.look)
            return
        self._is_same_case = True
        if self.row is None:
            self.look = replace(self.look, name=self.bench.rows[0].name)
        if self.look.backdrop not in self.backdrops:
            self.look = replace(self.look, backdrop=session.inputs.exam.reference)
        self._cut()

    def _go_to_section(self) -> None:
        if (found := self.bench.in_mri) and self.look.name in found.slices:
            go_to(self.desk, found.slices[self.look.name])

    def _follow_slice(self) -> None:
        """While sections show, the slice slider goes from one to the next."""
        if self.view and (found := self.bench.in_mri) and self.look.name in found.slices:
            gaps = {
                x.name: abs(found.slices[x.name] - self.desk.slice)
                for x in self.bench.rows
                if x.name in found.slices
            }
            if gaps[nearest := min(gaps, key=gaps.__getitem__)] < gaps[self.look.name]:
                self.look = replace(self.look, name=nearest)
                self._cut()
                self.changed.emit()

    def _settle_soon(self) -> None:
        self._soon.start(0)

    def _settle(self) -> None:
        is_wanted = self.look.on_section and self.is_attended and not self.slide.is_displaced
        if not is_wanted and (self.look.on_section or self.slide.layer is not None):
            self.set(on_section=False)
        if self.truth.were_deleted and self.look.truth:
            self.set(truth=False)
        if not self.look.on_section:
            self.truth.show(self.bench.in_mri if self.look.truth else None)
        elif self._located is not self.bench.in_mri:
            self._located = self.bench.in_mri
            self._go_to_section()

    def _stop(self) -> None:
        self.is_attended = False
        self._soon.blockSignals(True)

    def _repaint(self) -> None:
        self.glass.update()

    def _suspend_marks(self, suspended: bool) -> None:
        self.workspace.marks.suspended = suspended
        self.workspace.marks.refresh()
