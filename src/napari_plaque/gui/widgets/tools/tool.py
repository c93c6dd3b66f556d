"""What the single-step widgets share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import napari
from magicgui.widgets import ComboBox, Container, PushButton, Widget
from napari.layers import Image, Layer

from napari_plaque.core.errors import PlaqueError
from napari_plaque.gui.layers.geometry import LayerData, has_units
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.docks import JobBar, settle_dock
from napari_plaque.gui.widgets.unsaved_layers import ensure_sizes
from napari_plaque.gui.workspace import workspace_of

_FOLLOW_THE_DATA = {"scale", "translate", "units", "metadata", "contrast_limits"}


class Tool(Container[Widget]):
    """A form, advanced settings folded away, one button and the shared job bar."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = workspace_of(viewer)
        self.viewer, self.state = self.workspace.viewer, self.workspace.state
        self._results: dict[tuple[object, str], Layer] = {}
        Deferred(self.native, partial(settle_dock, self.workspace, self)).request()

    def arrange(
        self, form: Sequence[Widget], advanced: Sequence[Widget], verb: str, tip: str
    ) -> None:
        self.extend(form)
        self.advanced = Container(widgets=advanced)
        self.run_button = PushButton(text=verb, tooltip=tip)
        self.run_button.clicked.connect(self.run)
        layout = self.native.layout()
        for part in (ui.folded("Advanced", self.advanced.native), self.run_button.native):
            layout.addWidget(part)
        layout.addWidget(JobBar(self.state))
        layout.addStretch()
        events = self.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self.reset_choices)

    def reset_choices(self, *_: Any) -> None:
        super().reset_choices()
        if hasattr(self, "advanced"):
            self.advanced.reset_choices()

    def layer_choice(
        self, label: str, tip: str, fits: Callable[[Layer], bool], optional: bool = False
    ) -> ComboBox:
        def layers(_: object) -> list[tuple[str, Layer | None]]:
            found = [(layer.name, layer) for layer in self.viewer.layers if fits(layer)]
            return [("none", None)] * optional + found

        return ComboBox(label=label, tooltip=tip, choices=layers)

    def run(self) -> None:
        self.state.show_message("")
        try:
            self.start()
        except PlaqueError as error:
            self.state.show_error(str(error))

    def start(self) -> None:
        raise NotImplementedError

    def ensure_sizes(self, layers: Sequence[Layer]) -> None:
        ensure_sizes(self.workspace.window, layers, self.viewer.layers)

    def show_result(self, made: LayerData, source: Layer, on: Layer, role: str = "") -> Layer:
        """A result made from `source`, shown like `on`. Running again fills the same layer."""
        data, arguments, kind = _like(made, on)
        layers, key = self.viewer.layers, (source.unique_id, role)
        old = self._results.get(key)
        if not role and on in layers:
            # Hiding the result should show what it is compared with.
            on.visible = True
            for above in layers[layers.index(on) + 1 :]:
                above.visible = above.visible and not isinstance(above, Image)
        if old is not None and old in layers:
            is_plain = not (old.multiscale or arguments.get("multiscale"))
            if is_plain and old.data.shape == data.shape:
                old.data, old.visible = data, True
                for name in arguments.keys() & _FOLLOW_THE_DATA:
                    setattr(old, name, arguments[name])
                return old
            arguments["name"] = old.name
            layers.remove(old)
        self._results[key] = self.viewer.add_layer(Layer.create(data, arguments, kind))
        return self._results[key]


def _like(made: LayerData, layer: Layer) -> LayerData:
    """A result for a flat layer is flat, and one for a layer without units has none."""
    data, arguments, kind = made
    arguments = dict(arguments)
    if layer.ndim == 2 and len(arguments.get("scale", ())) == 3:
        data = data[0]
        del arguments["metadata"], arguments["axis_labels"]
        arguments |= {key: arguments[key][1:] for key in ("scale", "translate", "units")}
    if not has_units(layer.units):
        arguments["units"] = layer.units[-len(arguments["scale"]) :]
    return data, arguments, kind
