"""Which image a dropped file of outlines or landmarks belongs on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import napari
from napari.layers import Image

from napari_plaque.core.errors import PlaqueError
from napari_plaque.gui.files.annotations import (
    annotation_name,
    outline_layer,
    patient_points_layer,
    pixel_points_layer,
)
from napari_plaque.gui.files.images import image_layers, image_name
from napari_plaque.gui.files.open_files import FILES, file_fingerprint
from napari_plaque.gui.layers.geometry import LayerData, top_image
from napari_plaque.gui.layers.pixel_space import PixelSpace
from napari_plaque.io.landmarks import LANDMARK_SUFFIXES, read_landmarks
from napari_plaque.io.outlines import OUTLINE_SUFFIXES
from napari_plaque.io.slides.pictures import is_picture
from napari_plaque.store.folders import children


class WhichPictures(PlaqueError):
    """A file of pairs does not say which picture is fixed and which moves."""


@dataclass(frozen=True)
class OpenImages:
    """What a worker may know of the viewer. `chosen` is the selected image, else the topmost."""

    pictures: Mapping[str, PixelSpace] = field(default_factory=dict)
    chosen: PixelSpace = field(default_factory=PixelSpace)
    volume: PixelSpace = field(default_factory=PixelSpace)
    by_file: Mapping[str, PixelSpace] = field(default_factory=dict)

    @classmethod
    def of(cls, viewer: napari.Viewer) -> "OpenImages":
        images = [each for each in viewer.layers if isinstance(each, Image)]
        images.sort(key=lambda each: each in viewer.layers.selection)
        pictures = {
            each.name: PixelSpace.of(each) for each in viewer.layers if _is_flat_image(each)
        }
        volume = top_image(each for each in images if each.ndim == 3)
        by_file = {
            file_key: PixelSpace.of(each)
            for each in filter(_is_flat_image, images)
            for file_key in each.metadata.get(FILES, ())
        }
        return cls(pictures, PixelSpace.of(top_image(images)), PixelSpace.of(volume), by_file)

    def pixel_space_for(self, path: Path) -> tuple[PixelSpace, list[LayerData]]:
        """The picture of the same name wins. If that is not open, its layer comes too."""
        name = annotation_name(path)
        for other in children(path.parent):
            if image_name(other) == name and is_picture(other):
                if shown := self.by_file.get(file_fingerprint(other)):
                    return shown, []
                layers = image_layers(other, None)
                return PixelSpace.of_new(layers[0][1]), layers
        return self.pictures.get(name, self.chosen), []


def annotation_layers(
    path: Path,
    images: OpenImages,
    remark: Callable[[str], None],
    pair: tuple[str, str] | None = None,
) -> list[LayerData]:
    """`pair` names the fixed and the moving picture, for a file of pairs."""
    suffix, failure = path.suffix.lower(), None
    space, picture = images.pixel_space_for(path)
    if suffix in OUTLINE_SUFFIXES and not path.name.lower().endswith(".mrk.json"):
        remarks: list[str] = []
        try:
            layer = outline_layer(path, space, remarks.append)
        except PlaqueError as error:
            # ImageJ and JSON files hold areas or points.
            if suffix not in LANDMARK_SUFFIXES:
                raise
            failure = error
        else:
            for text in remarks:
                remark(text)
            return [*picture, layer]
    try:
        found = read_landmarks(path)
    except PlaqueError as error:
        raise failure or error from None
    name = annotation_name(path)
    if found.points.shape[1] == 3:
        layers = [patient_points_layer(found, f"{name} points", images.volume)]
    elif found.partners is None:
        layers = [*picture, pixel_points_layer(found.points, found.names, f"{name} points", space)]
    else:
        if pair is None and len(images.pictures) > 1:
            raise WhichPictures(f"{path} holds pairs of points. Say which picture is which.")
        fixed, moving = (images.pictures[each] for each in pair) if pair else [images.chosen] * 2
        layers = [
            pixel_points_layer(found.points, found.names, f"{name} fixed", fixed),
            pixel_points_layer(found.partners, found.names, f"{name} moving", moving, "cyan"),
        ]
    if found.left_out:
        remark(f"Left out of {path.name}: {', '.join(found.left_out)}.")
    return layers


def _is_flat_image(layer: object) -> bool:
    return isinstance(layer, Image) and layer.ndim == 2
