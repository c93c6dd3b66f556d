"""A layer made on an image keeps that image's geometry, also once the image is gone."""

from typing import Any

from qtpy.QtCore import QObject

from napari_plaque.gui.layers.geometry import GEOMETRY, geometry_of
from napari_plaque.gui.workspace import Workspace


def inherit_geometry(workspace: Workspace) -> None:
    if not workspace.findChild(_Inheritance):
        _Inheritance(workspace)


class _Inheritance(QObject):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._layers = workspace.viewer.layers
        self._layers.events.inserted.connect(self._notice)

    def _notice(self, event: Any) -> None:
        if geometry := geometry_of(event.value, self._layers):
            event.value.metadata.setdefault(GEOMETRY, geometry)
