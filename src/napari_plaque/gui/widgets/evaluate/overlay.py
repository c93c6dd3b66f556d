"""One layer that is filled again and again, and leaves with the open case."""

from napari.layers import Layer
from qtpy.QtCore import QObject, QTimer, Signal

from napari_plaque.gui.files.images import LayerData
from napari_plaque.gui.layers.case_layers import set_changed
from napari_plaque.gui.layers.overlays import add_quietly, remove_if_there
from napari_plaque.gui.state.jobs import Steps
from napari_plaque.gui.workspace import Workspace


def overlay_of(workspace: Workspace, name: str) -> "Overlay":
    """It belongs to the window, so it goes with the case also after the dock is closed."""
    found: Overlay | None = workspace.findChild(Overlay, name)
    return found or Overlay(workspace, name)


class Overlay(QObject):
    toggled = Signal()

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace)
        self.setObjectName(name)
        self._state, self._viewer = workspace.state, workspace.viewer
        self._layer: Layer | None = None
        self._case: object = None
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._leave)
        self._state.changed.connect(self._follow_case)

    @property
    def layer(self) -> Layer | None:
        return self._layer if self._layer in self._viewer.layers else None

    def show(self, made: LayerData) -> Steps:
        data, arguments, _ = made
        self._state.set_view(side_by_side=False)
        self._case = self._state.session
        if (layer := self.layer) is None:
            layer = Layer.create(*made)
            layer.events.visible.connect(self._announce)
            yield
            self._layer = layer
            add_quietly(self._viewer, layer)
            self._follow_case()
            return
        layer.data = data
        if "contrast_limits" in arguments:
            layer.contrast_limits_range = layer.contrast_limits = arguments["contrast_limits"]
        layer.metadata.update(arguments["metadata"])
        place = {key: arguments[key] for key in ("name", "scale", "translate")}
        set_changed(layer, visible=True, **place)

    def remove(self) -> None:
        layer, self._layer, self._case = self._layer, None, None
        if layer is not None:
            remove_if_there(self._viewer, layer)

    def _announce(self) -> None:
        self.toggled.emit()

    def _follow_case(self) -> None:
        if self._layer is not None and self._state.session is not self._case:
            # The case may be closing because napari is in the midst of removing layers.
            self._soon.start(0)

    def _leave(self) -> None:
        if self._state.session is not self._case:
            self.remove()
