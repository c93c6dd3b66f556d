"""Register any two layers: contrasts of one visit, volumes, or pictures at any angle."""

from typing import Any

import napari
import numpy as np
from magicgui.widgets import ComboBox, FloatSpinBox, PushButton
from napari.layers import Image, Labels, Layer, Points

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files.annotations import PixelSpace, pixel_space_of, points_for_file
from napari_plaque.gui.files.images import picture_layer, volume_layer
from napari_plaque.gui.layers.geometry import (
    PIXEL_SPACE,
    LayerData,
    axes_of,
    in_memory,
    picture_of,
    place_of,
    shape_of,
    volume_of,
)
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.tools.tool import Tool
from napari_plaque.io.slides.pictures import Picture
from napari_plaque.pipeline.flags import spell_slices
from napari_plaque.study.registering.files import save_registration
from napari_plaque.study.registering.registration import Registration, register_images
from napari_plaque.study.whole_images import align_image

_METHODS = {
    "auto": "auto",
    "rigid": "rigid",
    "affine": "affine",
    "deformable": "deformable",
    "shift per slice": "shift",
    "shift by edges (Liu)": "edges",
}


class Register(Tool):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.result: Registration | None = None
        self.fixed, self.moving = (
            self.layer_choice(label, tip, lambda layer: isinstance(layer, Image))
            for label, tip in (("Fixed", "The image that stays."), ("Moving", "The image to move."))
        )
        self.method = ComboBox(
            label="Transform",
            choices=[*_METHODS.items()],
            tooltip="Auto is rigid for two scans and deformable for pictures. "
            "Shifts suit MRI contrasts of one visit. Pictures may lie at any angle.",
        )
        self.vessel = self.layer_choice(
            "Vessel mask",
            "For shifts: align each artery on its own. Edges need it.",
            lambda layer: isinstance(layer, Labels),
            optional=True,
        )
        self.landmarks = [
            self.layer_choice(
                f"{side} landmarks",
                "Optional points, in the same order in both layers.",
                lambda layer: isinstance(layer, Points),
                optional=True,
            )
            for side in ("Fixed", "Moving")
        ]
        self.stiffness = FloatSpinBox(
            label="Stiffness",
            value=1,
            min=0.01,
            max=100,
            step=0.5,
            tooltip="For deformable fits: larger bends less.",
        )
        self.save = PushButton(
            text="Save the transform…",
            enabled=False,
            tooltip="Write a rigid, affine or deformable fit for SimpleITK and 3D Slicer.",
        )
        self.save.clicked.connect(self._save)
        self.arrange(
            (self.fixed, self.moving, self.method),
            (self.vessel, *self.landmarks, self.stiffness, self.save),
            "Register",
            "Add the moving image, resampled onto the fixed one.",
        )
        self._tell_apart()
        self.viewer.layers.events.inserted.connect(self._tell_apart)

    def start(self) -> None:
        fixed, moving = self.fixed.value, self.moving.value
        if fixed is None or fixed is moving:
            raise PlaqueError("Choose two different images.")
        if self.method.value in ("shift", "edges"):
            self._shift(fixed, moving)
        else:
            self._fit(fixed, moving)

    def _shift(self, fixed: Layer, moving: Layer) -> None:
        layers, mask, method = self.viewer.layers, self.vessel.value, self.method.value
        chosen = [fixed, moving] if mask is None else [fixed, moving, mask]
        self.ensure_sizes(chosen)
        first, second, *vessel = (volume_of(layer, layers) for layer in chosen)
        axes, name = axes_of(fixed, layers), f"{moving.name} aligned"
        fixed_name = fixed.name

        def work(progress: Progress) -> tuple[LayerData, str]:
            images = in_memory(first, fixed_name), in_memory(second, name)
            found = align_image(*images, method, next(iter(vessel), None), progress)
            doubt = (
                f" Check {spell_slices(found.doubtful_slices)}." if found.doubtful_slices else ""
            )
            remark = f"Moved by up to {found.largest_move_mm:.1f} mm.{doubt}"
            return volume_layer(found.image, name, axes), remark

        self.state.run("Aligning", work, lambda made: self._show(fixed, moving, *made, None))

    def _fit(self, fixed: Layer, moving: Layer) -> None:
        layers, kind, stiffness = self.viewer.layers, self.method.value, self.stiffness.value
        self.ensure_sizes([each for each in (fixed, moving) if each.ndim > 2])
        first, second = (
            picture_of(layer) if layer.ndim == 2 else volume_of(layer, layers)
            for layer in (fixed, moving)
        )
        pairs, names = self._pairs(fixed, moving), (fixed.name, moving.name)
        axes, place = axes_of(fixed, layers), place_of(fixed)
        shape = shape_of(fixed)[-2:]
        if fixed.ndim > 2:
            place = {key: place[key][-2:] for key in ("scale", "translate", "units")}

        def work(progress: Progress) -> tuple[LayerData, str, Registration]:
            found = register_images(
                first,
                second,
                kind,
                pairs,
                stiffness=stiffness,
                names=names,
                progress=progress.part(0, 0.8),
            )
            image, name = found.registered(progress.part(0.8, 1)), f"{names[1]} aligned"
            if isinstance(image, Volume):
                made = volume_layer(image, name, axes)
            else:
                made = picture_layer(image, name)
                made[1].update(_stretched(place, shape, image))
            remark = (
                " ".join(found.quality.doubts) or "Hide and show the new layer to check the fit."
            )
            return made, "The moving image is mirrored. " * found.quality.mirrored + remark, found

        self.state.run("Registering", work, lambda made: self._show(fixed, moving, *made))

    def _pairs(self, fixed: Layer, moving: Layer) -> tuple[Floats, Floats] | None:
        chosen = [each.value for each in self.landmarks]
        if None in chosen:
            if chosen != [None, None]:
                raise PlaqueError("Choose landmarks for both images, or for neither.")
            return None
        is_flat = all(each.ndim == 2 or shape_of(each)[0] == 1 for each in (fixed, moving))
        first, second = (
            self._places(points, image, is_flat)
            for points, image in zip(chosen, (fixed, moving), strict=True)
        )
        return first, second

    def _places(self, points: Layer, image: Layer, is_flat: bool) -> Floats:
        """Points from a file count pixels, wherever they show; drawn ones count as they lie."""
        meta, layers = points.as_layer_data_tuple()[1], self.viewer.layers
        if not is_flat:
            return points_for_file(points.data, meta, pixel_space_of(points, layers))
        space: PixelSpace = points.metadata.get(PIXEL_SPACE) or PixelSpace.of(image)
        return space.to_pixels(points.data, meta)[:, :0:-1]

    def _show(
        self, fixed: Layer, moving: Layer, made: LayerData, remark: str, result: Registration | None
    ) -> None:
        self.result, self.save.enabled = result, result is not None
        self.show_result(made, moving, fixed)
        moving.visible = False
        (self.state.show_error if result and result.quality.doubtful else self.state.show_message)(
            remark
        )

    def _save(self) -> None:
        result = self.result
        if result and (out := dialogs.ask_new_path(self.native, "Name a folder", "registration")):
            self.state.run(
                "Saving",
                lambda progress: save_registration(result, out, progress),
                lambda _: self.state.show_message(f"Saved in {out}."),
            )

    def _tell_apart(self) -> None:
        if self.fixed.value is self.moving.value and len(self.moving.choices) > 1:
            self.moving.value = next(
                each for each in self.moving.choices if each is not self.fixed.value
            )


def _stretched(place: dict[str, Any], shape: tuple[int, ...], picture: Picture) -> dict[str, Any]:
    """Where a picture lies that covers the fixed layer with fewer pixels, or as many."""
    scale = place["scale"] * np.divide(shape, picture.levels[0].shape[:2])
    return place | {"scale": scale, "translate": place["translate"] + (scale - place["scale"]) / 2}
