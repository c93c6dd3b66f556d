"""What the single-step widgets share."""

from collections.abc import Callable, Sequence
from typing import Any

import napari
from magicgui.widgets import ComboBox, Container, PushButton, Widget
from napari.layers import Layer

from napari_plaque.core.errors import PlaqueError
from napari_plaque.gui.controls import folded
from napari_plaque.gui.file_layers import LayerData
from napari_plaque.gui.job_bar import JobBar
from napari_plaque.gui.workspace import workspace_of


class Tool(Container[Widget]):
    """A form, advanced settings folded away, one button and the shared job bar."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = workspace_of(viewer)
        self.viewer, self.desk = self.workspace.viewer, self.workspace.desk
        self._results: dict[str, Layer] = {}

    def arrange(
        self, form: Sequence[Widget], advanced: Sequence[Widget], verb: str, tip: str
    ) -> None:
        self.extend(form)
        self.advanced = Container(widgets=advanced)
        self.run_button = PushButton(text=verb, tooltip=tip)
        self.run_button.clicked.connect(self.run)
        layout = self.native.layout()
        for part in (folded("Advanced", self.advanced.native), self.run_button.native):
            layout.addWidget(part)
        layout.addWidget(JobBar(self.desk))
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
        self.desk.say("")
        try:
            self.start()
        except PlaqueError as error:
            self.desk.complain(str(error))

    def start(self) -> None:
        raise NotImplementedError

    def show_result(self, made: LayerData) -> Layer:
        """Running again fills the same layer, also after it has been renamed."""
        data, arguments, _ = made
        layers, old = self.viewer.layers, self._results.get(arguments["name"])
        if old is not None and old in layers:
            if not old.multiscale and old.data.shape == data.shape:
                old.data, old.visible = data, True
                for key in arguments.keys() & {"scale", "translate", "metadata"}:
                    setattr(old, key, arguments[key])
                return old
            layers.remove(old)
        self._results[arguments["name"]] = self.viewer.add_layer(Layer.create(*made))
        return self._results[arguments["name"]]
