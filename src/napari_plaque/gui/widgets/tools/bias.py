"""Remove the coil's shading from any image layer."""

import napari
from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.gui.files.images import volume_layer
from napari_plaque.gui.layers.geometry import LayerData, axes_of, in_memory, volume_of
from napari_plaque.gui.state.jobs import Steps
from napari_plaque.gui.widgets.tools.tool import Tool
from napari_plaque.gui.widgets.unsaved_layers import is_gray_image
from napari_plaque.study.whole_images import WHOLE_IMAGE_SMOOTHNESS_MM, correct_bias


class CorrectBias(Tool):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.image = self.layer_choice("Image", "An MR magnitude image.", is_gray_image)
        self.method = ComboBox(
            label="Method",
            choices=["coil", "n4"],
            tooltip="coil: Liu's surface coil model, which is fast. n4: the usual N4.",
        )
        self.smoothness = FloatSpinBox(
            label="Smoothness (mm)",
            value=WHOLE_IMAGE_SMOOTHNESS_MM["coil"],
            min=1,
            max=1000,
            step=5,
            tooltip="Larger is stiffer. A field that is too supple also evens out the plaque.",
        )
        self.field = CheckBox(
            text="Show the field", tooltip="Add the estimated shading as a layer."
        )
        self.method.changed.connect(self._reset_smoothness)
        self.arrange(
            (self.image, self.method, self.field),
            (self.smoothness,),
            "Correct",
            "Add a corrected copy of the image.",
        )

    def start(self) -> None:
        if (layer := self.image.value) is None:
            raise PlaqueError("There is no image to correct. Drop one on the window.")
        self.ensure_sizes([layer])
        volume, axes = volume_of(layer, self.viewer.layers), axes_of(layer, self.viewer.layers)
        name, method, smoothness = layer.name, self.method.value, self.smoothness.value
        with_field = self.field.value

        def work(progress: Progress) -> list[LayerData]:
            image, field = correct_bias(in_memory(volume, name), method, smoothness, progress)
            made = [volume_layer(image, f"{name} corrected", axes)]
            if with_field:
                made.append(volume_layer(field, f"{name} bias field", axes))
                made[-1][1].update(colormap="viridis", opacity=0.6)
            return made

        def done(made: list[LayerData]) -> Steps:
            for each, role in zip(made, ("", "field"), strict=False):
                self.show_result(each, layer, layer, role)
                yield
            self.state.show_message(f'Hide and show "{name} corrected" to compare.')

        self.state.run("Correcting", work, done)

    def _reset_smoothness(self, method: str) -> None:
        self.smoothness.value = WHOLE_IMAGE_SMOOTHNESS_MM[method]
