"""One side of an agreement: a Labels layer, a file, a case or a study."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from napari.layers import Labels, Layer

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import ARTIFACT
from napari_plaque.core.volume import Volume
from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.layers.geometry import volume_of
from napari_plaque.gui.layers.voxel_size import ensure_sizes
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.controls import choice, set_options
from napari_plaque.gui.widgets.unsaved_layers import unsaved_layers
from napari_plaque.gui.workspace import Workspace
from napari_plaque.io.volumes import NamedLabels
from napari_plaque.study.scoring.agreement_inputs import Source, Unsaved

_PATH, _FILE, _FOLDER = "path", "file", "folder"


class LabelChoice:
    def __init__(self, workspace: Workspace, changed: Callable[[], object]) -> None:
        self._workspace, self._changed = workspace, changed
        self.box = choice("A Labels layer, a label file, a case or a study.", self._choose)
        self.box.setPlaceholderText("Choose…")
        self.value: Layer | Path | None = None
        self._layers: dict[str, Layer] = {}

    def refresh(self, without: Layer | None) -> None:
        layers = [*_own_layers(self._workspace).values(), *unsaved_layers(self._workspace, Labels)]
        self._layers = {str(each.unique_id): each for each in layers if each is not without}
        options = {key: f"Layer {layer.name}" for key, layer in self._layers.items()}
        current = next((key for key, layer in self._layers.items() if layer is self.value), None)
        if isinstance(self.value, Path):
            options[current := _PATH] = str(Path(*self.value.parts[-2:]))
        elif current is None:
            self.value = None
        set_options(self.box, options | {_FILE: "A file…", _FOLDER: "A case or a study…"}, current)

    def _choose(self, key: str) -> None:
        if key == _FILE:
            self.value = dialogs.ask_file(self.box, "Choose a label file") or self.value
        elif key == _FOLDER:
            self.value = dialogs.ask_folder(self.box, "Choose a case or a study") or self.value
        else:
            self.value = self._layers.get(key, self.value)
        self._changed()


def ready_sources(workspace: Workspace, *sides: LabelChoice) -> list[Source]:
    """Layers are copied, so that the user may paint on."""
    if workspace.case_view:
        workspace.case_view.commit_strokes()
    values = [side.value for side in sides if side.value is not None]
    ensure_sizes(workspace.window, [each for each in values if isinstance(each, Layer)])
    return [each if isinstance(each, Path) else _unsaved(workspace, each) for each in values]


def _own_layers(workspace: Workspace) -> dict[str, Layer]:
    layers = workspace.case_view.case_layers.layers if workspace.case_view else {}
    return {role: layers[role] for role in (roles.TISSUE, roles.VESSEL) if role in layers}


def _unsaved(workspace: Workspace, layer: Layer) -> Unsaved:
    session, own = workspace.state.session, _own_layers(workspace)
    if session and layer in own.values():
        # The case's own labels, whatever their layer is called and shows.
        name, labels = "tissue" if session.has_result else "corrections", session.labels()
        if layer is own.get(roles.VESSEL):
            name, labels = "vessel", session.mask
        return Unsaved(name, NamedLabels(session.exam.as_stored(labels), {}), session.case)
    volume = volume_of(layer, workspace.viewer.layers)
    if volume.data.min() < 0 or volume.data.max() > ARTIFACT:
        raise PlaqueError(f'"{layer.name}" has labels outside 0 to {ARTIFACT}. Renumber them.')
    table = layer.features
    has_names = {"index", "name"} <= set(table)
    names = dict(zip(table["index"], table["name"], strict=True)) if has_names else {}
    labels_held = NamedLabels(Volume(volume.data.astype(np.uint8), volume.grid), names)
    # napari numbers a layer whose name is taken.
    name = re.sub(r" \[\d+\]$", "", layer.name)
    return Unsaved(name, labels_held, session.case if session else None)
