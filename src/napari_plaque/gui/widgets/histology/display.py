"""What the canvas shows, the MRI or a section, kept in step with the state."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Signal

from napari_plaque.gui import compat
from napari_plaque.gui.layers.histology import SlideLayer, TruthLayers
from napari_plaque.gui.state.actions import CASE_KEYS
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.state.navigation import go_to
from napari_plaque.gui.state.viewer_state import HistologyState, Update
from napari_plaque.gui.widgets.histology.overlay import SectionOptions, SectionOverlay
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.section_fits import SectionRow
from napari_plaque.study.histology.display import TRUTH, InMri, SectionView, section_view
from napari_plaque.study.histology.views import MICROCT

_VIEW = "histology view"


class SectionDisplay(QObject):
    """`view` is the section that shows, which lags behind `options` while it is being cut."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.workspace, self.state = workspace, workspace.state
        self.options = SectionOptions()
        self.view: SectionView | None = None
        self.keys: dict[str | int, Callable[[], object]] = {}
        # Whether the widget is in sight; without it nobody could find the way back to the MRI.
        self.is_visible = False
        viewer = self.workspace.viewer
        self.canvas = compat.canvas_widget(viewer)
        self.slide, self.truth = SlideLayer(self.workspace), TruthLayers(self.workspace)
        self.overlay = SectionOverlay(self.canvas, self.slide)
        self._located: InMri | None = None
        # Layers must not be changed from within one of napari's own events.
        self._soon = Deferred(self, self._settle)
        self.truth.labels.deleted.connect(lambda: self.set(truth=False))
        self.canvas.installEventFilter(self)

        self.state.changed.connect(self._notice)
        dims, layers = viewer.dims.events, viewer.layers
        for event in (
            layers.selection.events.active,
            layers.events.removed,
            dims.order,
            dims.ndisplay,
        ):
            event.connect(self._soon.request)
        for event in (viewer.scene.camera.events.center, viewer.scene.camera.events.zoom):
            event.connect(self._repaint)

    @property
    def histology(self) -> HistologyState:
        return self.state.histology

    @property
    def row(self) -> SectionRow | None:
        return next((row for row in self.histology.rows if row.name == self.options.name), None)

    @property
    def backdrops(self) -> list[str]:
        sections = self.histology.sections
        has_scan = sections and sections.found.microct_to_mri and sections.inputs.microct_file
        return (
            [*sections.inputs.exam.images, *[MICROCT] * bool(has_scan), TRUTH] if sections else []
        )

    def set(self, **values: Any) -> None:
        was, self.options = self.options, replace(self.options, **values)
        options, split = self.options, self.overlay.split
        if (options.name, options.on_section) != (was.name, was.on_section):
            self._go_to_section()
        if not options.on_section:
            self._leave()
        elif (options.name, options.backdrop, True) != (was.name, was.backdrop, was.on_section):
            self._cut()
        self.overlay.present(self.view, self.options)
        if self.view and split != self.overlay.split:
            self._fit(self.view)
        self._soon.request()
        self.changed.emit()

    def set_visible(self, is_seen: bool) -> None:
        self.is_visible = is_seen
        self._soon.request()

    def step(self, by: int) -> None:
        if row := self.row:
            rows = self.histology.rows
            self.set(name=rows[int(np.clip(rows.index(row) + by, 0, len(rows) - 1))].name)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Resize:
            self.overlay.resize(self.canvas.size())
        return False

    def _cut(self) -> None:
        sections, case_view = self.histology.sections, self.workspace.case_view
        options = self.options
        if sections and case_view and options.on_section:
            is_contrast = options.backdrop in self.state.raw
            window = case_view.case_layers.gray_window(options.backdrop) if is_contrast else None
            work = partial(section_view, sections.fork(), options.name, options.backdrop, window)
            self.state.jobs.cancel(_VIEW)
            self.state.jobs.submit(
                "Cutting the MRI", work, self._show, failed=self._fail, key=_VIEW
            )

    def _show(self, view: SectionView) -> None:
        assert self.histology.sections
        self.state.set_view(armed=None, showing="section")
        old, self.view = self.slide.layer, view
        is_other = self.slide.show(view, self.histology.sections.inputs)
        if (layer := self.slide.layer) is not old and layer is not None:
            # A layer's keys outrank those that the case has given the viewer.
            compat.bind_free_keys(layer, dict.fromkeys(CASE_KEYS, lambda: None) | self.keys)
        self.overlay.resize(self.canvas.size())
        self.overlay.present(view, self.options)
        if is_other:
            self.workspace.viewer.status = ""
            self._fit(view)
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.set(on_section=False)
        self.state.jobs.show_error(error)

    def _leave(self) -> None:
        self.state.jobs.cancel(_VIEW)
        self.view, self.options = None, replace(self.options, tool=None)
        self.overlay.present(None, self.options)
        self.slide.take_down()
        if self.state.view.showing == "section":
            self.state.set_view(showing="case")

    def _fit(self, view: SectionView) -> None:
        self.slide.fit(view.box, 0.5 if self.overlay.split else 1)

    def _follow_fit(self) -> None:
        if (sections := self.histology.sections) is None:
            self.options = replace(self.options, name="", on_section=False, truth=False, tool=None)
            self._leave()
            return
        if self.row is None:
            self.options = replace(self.options, name=self.histology.rows[0].name)
        if self.options.backdrop not in self.backdrops:
            self.options = replace(self.options, backdrop=sections.inputs.exam.reference)
        self._cut()

    def _go_to_section(self) -> None:
        if (found := self.histology.in_mri) and self.options.name in found.slices:
            go_to(self.state, found.slices[self.options.name])

    def _follow_slice(self) -> None:
        """While sections show, the slice slider goes from one to the next."""
        if self.view and (found := self.histology.in_mri) and self.options.name in found.slices:
            gaps = {
                x.name: abs(found.slices[x.name] - self.state.slice)
                for x in self.histology.rows
                if x.name in found.slices
            }
            if gaps[nearest := min(gaps, key=gaps.__getitem__)] < gaps[self.options.name]:
                self.options = replace(self.options, name=nearest)
                self._cut()
                self.changed.emit()

    def _settle(self) -> None:
        is_wanted = self.options.on_section and self.is_visible and not self.slide.is_displaced
        if not is_wanted and (self.options.on_section or self.slide.layer is not None):
            self.set(on_section=False)

        if not self.options.on_section:
            self.truth.show(self.histology.in_mri if self.options.truth else None)
        elif self._located is not self.histology.in_mri:
            self._located = self.histology.in_mri
            self._go_to_section()

    def _repaint(self) -> None:
        self.overlay.update()

    def _notice(self, change: Update) -> None:
        if change & (Update.CASE | Update.FITS):
            self._follow_fit()
        elif Update.SLICE in change:
            self._follow_slice()
        elif self.view and self.state.view.showing != "section":
            self.set(on_section=False)
        if change & (Update.CASE | Update.SECTIONS):
            self._soon.request()
            self.changed.emit()
