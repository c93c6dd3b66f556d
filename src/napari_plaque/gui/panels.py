"""Which layers show: one contrast, or all side by side with the same labels on each."""

import math
from typing import Any

from napari.layers import Labels, Layer
from qtpy.QtCore import QTimer

from napari_plaque.gui import stage as roles
from napari_plaque.gui.navigation import zoom_to_artery
from napari_plaque.gui.stage import Stage

_FILL_OPACITY, _TRACE_OF_FILL = 0.45, 0.08


class Panels:
    """It acts when the view changes, so what the user shows or hides meanwhile stays that way.

    Side by side, layers alternate image and labels. All labels share the array of the first,
    which is the active layer and so takes the strokes made in any panel.
    """

    def __init__(self, stage: Stage) -> None:
        self.stage, self.desk, self.viewer = stage, stage.desk, stage.desk.viewer
        self.mirrors: list[Labels] = []
        self._mirrored: Labels | None = None
        self._hidden: list[Layer] = []
        self._order: list[Layer] = []
        self._applied: tuple[object, ...] = ()
        self._next_mirror = QTimer()
        self._next_mirror.setSingleShot(True)
        self._next_mirror.timeout.connect(self._add_mirror)

    @property
    def is_settled(self) -> bool:
        return not self._next_mirror.isActive()

    @property
    def edited_role(self) -> str:
        step = self.desk.view.step
        has_tissue = self.stage.reading.has_result or step == "Review"
        return roles.TISSUE if has_tissue and step != "Vessel" else roles.VESSEL

    def refresh(self, force: bool = False) -> None:
        view = self.desk.view
        wanted = (view.side_by_side, self.edited_role, view.contrast, view.outline, view.map)
        if wanted == self._applied and not force:
            return
        is_new_role = wanted[1:2] != self._applied[1:2]
        self._applied = wanted
        labels = self.stage.need(self.edited_role)
        if not view.side_by_side or self._mirrored is None:
            self._leave_grid()
        if view.side_by_side:
            self._show_all(labels)
        else:
            self._show_one(labels)
        if is_new_role or force:
            self.viewer.layers.selection.active = labels

    def abandon_grid(self) -> None:
        """Back to one panel without touching the layer list, which may be in mid-change."""
        if self._mirrored is not None:
            self._next_mirror.stop()
            self._follow(None)
            self.viewer.canvas.grid.enabled = False

    def _leave_grid(self) -> None:
        if not self._order:
            return
        self.abandon_grid()
        layers = self.viewer.layers
        mirrors, self.mirrors = self.mirrors, []
        with layers.batched_update():
            for mirror in mirrors:
                if mirror in layers:
                    layers.remove(mirror)
            self._arrange([layer for layer in self._order if layer in layers])
        for layer in self._hidden:
            layer.visible = True
        self._hidden, self._order = [], []
        zoom_to_artery(self.desk)

    def contrast_at_cursor(self) -> str:
        """Side by side, that of the panel under the mouse."""
        box, grid = self.viewer.cursor.viewbox, self.viewer.canvas.grid
        names = [*self.desk.raw]
        if self._mirrored is None or box is None:
            return self.desk.view.contrast
        return names[min(box[0] * grid.shape[1] + box[1], len(names) - 1)]

    def _show_one(self, labels: Labels) -> None:
        view, stage = self.desk.view, self.stage
        is_tissue = self.edited_role == roles.TISSUE
        shown = {view.contrast, self.edited_role, roles.VESSEL_CONTOURS}
        shown |= {roles.TISSUE_CONTOURS} if is_tissue else set()
        if view.map:
            named = {"picture": roles.PICTURE, "bias": roles.BIAS}
            shown.add(named.get(view.map, roles.PROBABILITY))
        for role in shown:
            stage.need(role)
        for role, layer in stage.layers.items():
            if role != roles.FLUID:
                _set(layer, visible=role in shown)
            if role in self.desk.raw:
                layer.name_overlay.visible = False
        # The contours are the outline; a trace of fill still shows the brush at work.
        _set(
            labels, contour=0, opacity=_TRACE_OF_FILL if view.outline or view.map else _FILL_OPACITY
        )

    def _show_all(self, labels: Labels) -> None:
        layers, view = self.viewer.layers, self.desk.view
        images = [self.stage.need(name) for name in self.desk.raw]
        is_entering = self._mirrored is None
        if is_entering:
            self._order = [*layers]
            own = [*self.stage.layers.values()]
            self._hidden = [layer for layer in layers if layer.visible and layer not in own]
        if labels is not self._mirrored:
            self._follow(labels)
            for layer in layers:
                _set(layer, visible=layer in (*images, labels, *self.mirrors))
        for layer in (labels, *self.mirrors):
            _set(layer, contour=int(view.outline), opacity=0.8 if view.outline else _FILL_OPACITY)
        for image in images:
            image.name_overlay.update({"visible": True, "gridded": True})
        if is_entering:
            self._next_mirror.start(0)
        elif self.is_settled:
            self._lay_out()

    def _add_mirror(self) -> None:
        """One at a time, which keeps the window alive."""
        source, names = self._mirrored, [*self.desk.raw]
        if source is None:
            return
        if len(self.mirrors) == len(names) - 1:
            self._lay_out()
            zoom_to_artery(self.desk)
            return
        kept = ("scale", "translate", "units", "axis_labels", "metadata", "colormap", "opacity")
        mirror = Labels(
            source.data,
            name=f"labels on {names[len(self.mirrors) + 1]}",
            visible=False,
            **{key: getattr(source, key) for key in kept},
        )
        mirror.editable, mirror.contour = False, source.contour
        self.mirrors.append(mirror)
        self.viewer.layers.append(mirror)
        self.viewer.layers.selection.active = source
        self._next_mirror.start(1)

    def _lay_out(self) -> None:
        images = [self.stage.need(name) for name in self.desk.raw]
        pairs = zip(images, (self._mirrored, *self.mirrors), strict=True)
        self._arrange([layer for pair in pairs for layer in pair])
        for mirror in self.mirrors:
            _set(mirror, visible=True)
        height, width = self.viewer.canvas.size

        def panel_size(columns: int) -> float:
            return float(min(width / columns, height / math.ceil(len(images) / columns)))

        columns = max(range(1, len(images) + 1), key=panel_size)
        shape = (math.ceil(len(images) / columns), columns)
        self.viewer.canvas.grid.update({"stride": 2, "shape": shape, "spacing": 4, "enabled": True})
        self.viewer.layers.selection.active = self._mirrored

    def _arrange(self, first: list[Layer]) -> None:
        layers = self.viewer.layers
        if [*layers][: len(first)] != first:
            layers.move_multiple([layers.index(layer) for layer in first], 0)

    def _follow(self, labels: Labels | None) -> None:
        old, self._mirrored = self._mirrored, labels
        if old is not None:
            old.events.labels_update.disconnect(self._refresh_mirrors)
            old.events.set_data.disconnect(self._refresh_mirrors)
        if labels is not None:
            labels.events.labels_update.connect(self._refresh_mirrors)
            labels.events.set_data.connect(self._refresh_mirrors)
            for mirror in self.mirrors:
                mirror.data, mirror.colormap = labels.data, labels.colormap
                mirror.editable = False

    def _refresh_mirrors(self) -> None:
        for mirror in self.mirrors:
            mirror.refresh(thumbnail=False, extent=False, highlight=False)


def _set(layer: Layer, **values: Any) -> None:
    """napari redraws on every assignment, also of the same value."""
    for name, value in values.items():
        if getattr(layer, name) != value:
            setattr(layer, name, value)
