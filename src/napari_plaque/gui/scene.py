"""One open case on the screen: its layers, panels and keys, kept in step with the desk."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari.layers import Layer

from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.gui import stage as roles
from napari_plaque.gui.desk import Desk
from napari_plaque.gui.jobs import Steps
from napari_plaque.gui.keys import Keys
from napari_plaque.gui.navigation import go_to, zoom_to_artery
from napari_plaque.gui.panels import Panels
from napari_plaque.gui.stage import Stage
from napari_plaque.gui.view import Place, write_view
from napari_plaque.study.reading import Reading


class Scene:
    def __init__(self, desk: Desk, reading: Reading) -> None:
        self.desk, self.reading, self.viewer = desk, reading, desk.viewer
        self.stage = Stage(desk, reading)
        self.panels = Panels(self.stage)
        self._keys = Keys(self.panels)
        self.stage.on_added = self._connect
        self.is_built = False

    @property
    def layers(self) -> list[Layer]:
        return [*self.stage.layers.values(), *self.panels.mirrors]

    def build(self) -> Steps:
        desk, place = self.desk, self.desk.view.place
        yield from self.stage.build()
        self.is_built = True
        if place:
            go_to(desk, place.slice)
            for name in place.windows.keys() & self.stage.layers.keys():
                self.stage.layers[name].contrast_limits = place.windows[name]
            self.viewer.scene.camera.update({"center": place.center, "zoom": place.zoom})
        else:
            index = self.reading.exam.grid.shape[0] // 2
            if artery := desk.artery:
                index = int(artery.wall.sum(axis=(1, 2)).argmax()) + artery.window[0].start
            go_to(desk, index)
            zoom_to_artery(desk)
        yield
        self.refresh()

    def refresh(self) -> None:
        if not self.is_built:
            return
        self.panels.refresh()
        self.stage.refresh()
        self._keys.refresh()
        view = self.desk.view
        for role, label in ((roles.TISSUE, view.tissue), (roles.VESSEL, view.vessel_part)):
            if role in self.stage.layers and self.stage.layers[role].selected_label not in (
                0,
                label,
            ):
                self.stage.layers[role].selected_label = label

    def pick_tool(self, role: str, mode: str) -> None:
        """Make one of napari's tools the active one, on the layer that it is meant for."""
        is_labels = role in (roles.TISSUE, roles.VESSEL)
        self.desk.look(armed=None, side_by_side=self.desk.view.side_by_side and is_labels)
        layer = self.stage.need(role)
        layer.visible = True
        self.viewer.layers.selection.active = layer
        layer.mode = mode
        if is_labels:
            view = self.desk.view
            layer.selected_label = view.tissue if role == roles.TISSUE else view.vessel_part

    def view_saver(self) -> Callable[[], None]:
        """Saves the view as it is now, and may be called from another thread."""
        if not self.is_built or self.desk.raw.keys().isdisjoint(self.stage.layers):
            return lambda: None
        camera, layers = self.viewer.scene.camera, self.stage.layers
        windows = {name: layers[name].contrast_limits for name in self.desk.raw if name in layers}
        place = Place(
            slice=self.desk.slice, center=camera.center, zoom=camera.zoom, windows=windows
        )
        view = self.desk.view.model_copy(update={"place": place})
        return partial(write_view, view, self.reading.case.edit_store().folder)

    def forget(self, layer: Layer) -> None:
        """The user has deleted a layer. Nothing is lost with it, but the panels need theirs."""
        is_panel = layer in self.layers
        self.stage.forget(layer)
        if is_panel and self.desk.view.side_by_side:
            self.desk.view = self.desk.view.model_copy(update={"side_by_side": False})
            self.panels.abandon_grid()

    def take_down(self) -> Steps:
        self.is_built = False
        self._keys.release()
        self.panels.abandon_grid()
        for layer in reversed(self.layers):
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)
                yield

    def _connect(self, role: str, layer: Layer) -> None:
        self._keys.bind(layer)
        if role == roles.TISSUE:
            layer.events.selected_label.connect(self._follow_tissue)
        elif role == roles.VESSEL:
            layer.events.selected_label.connect(self._follow_vessel_part)
        layer.events.visible.connect(self._catch_up)

    def _catch_up(self, event: Any) -> None:
        """Hidden contours and maps are not kept up to date."""
        if self.is_built and event.source.visible:
            self.stage.refresh()

    def _follow_tissue(self, event: Any) -> None:
        if (label := event.source.selected_label) in self.stage.names:
            self.desk.look(tissue=int(label))

    def _follow_vessel_part(self, event: Any) -> None:
        if (label := event.source.selected_label) in VESSEL_PARTS:
            self.desk.look(vessel_part=int(label))
