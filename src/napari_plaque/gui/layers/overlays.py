"""Layers that lie on the open case without being part of it."""

from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QObject, Signal

from napari_plaque.gui.layers.geometry import LayerData, claim, set_changed
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.state.viewer_state import Update
from napari_plaque.gui.workspace import Workspace


class Overlay(QObject):
    """One layer that is filled again and again, and leaves with the case.

    `toggled` follows when it is shown or hidden, and `deleted` when the user singles it out.
    """

    toggled = Signal()
    deleted = Signal()

    def __init__(self, workspace: Workspace, name: str = "") -> None:
        super().__init__(workspace)
        self.setObjectName(name)
        self._workspace, self._layers = workspace, workspace.viewer.layers
        self.layer: Layer | None = None
        self._tell_deleted = Deferred(self, self._tell_if_singled_out)
        workspace.state.changed.connect(self._follow)
        self._layers.events.removed.connect(self._notice_removal)

    @classmethod
    def named(cls, workspace: Workspace, name: str) -> "Overlay":
        """It belongs to the window, so a dock that is opened again finds it."""
        found: Overlay | None = workspace.findChild(Overlay, name)
        return found or cls(workspace, name)

    def show(self, made: LayerData) -> Layer:
        """The active layer stays the active one, so the brush stays in the hand."""
        data, arguments, _ = made
        if (layer := self.layer) is None:
            layer = self.layer = claim(Layer.create(*made))
            layer.events.visible.connect(self._tell_toggled)
            active = self._layers.selection.active
            self._layers.append(layer)
            self._layers.selection.active = active
        else:
            layer.data = data
            if "contrast_limits" in arguments:
                layer.contrast_limits_range = layer.contrast_limits = arguments["contrast_limits"]
            layer.metadata.update(arguments.get("metadata", {}))
            place = {key: arguments[key] for key in ("name", "scale", "translate")}
            set_changed(layer, visible=True, **place)
        layer.editable = False
        return layer

    def remove(self) -> None:
        layer, self.layer = self.layer, None
        if layer is not None:
            self._layers.remove(layer)

    def _follow(self, change: Update) -> None:
        if Update.CASE in change:
            self.remove()

    def _notice_removal(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer = None
            self._tell_deleted.request()

    def _tell_toggled(self) -> None:
        self.toggled.emit()

    def _tell_if_singled_out(self) -> None:
        """Whoever clears the layer list closes the case."""
        if self._workspace.case_view and self._workspace.case_view.layers:
            self.deleted.emit()
