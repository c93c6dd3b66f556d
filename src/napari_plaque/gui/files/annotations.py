"""Outline and landmark files as Shapes and Points on their own image, and back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import napari
import numpy as np
import shapely
from napari.layers import Image, Layer

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.label_names import colors_of_names
from napari_plaque.core.orientation import is_resliced, stored_index
from napari_plaque.gui.files.images import FILES, file_fingerprint, image_layers, image_name
from napari_plaque.gui.layers.editable import outline_of
from napari_plaque.gui.layers.geometry import (
    GEOMETRY,
    OFFSET,
    PIXEL_SPACE,
    LayerData,
    LayerGeometry,
    WorldAxes,
    base_of,
    data_to_patient,
    data_to_world,
    has_size,
    has_units,
    place_of,
    shape_of,
    top_image,
)
from napari_plaque.io.annotations.drawings import keyhole_area, keyhole_ring
from napari_plaque.io.landmarks import LANDMARK_SUFFIXES, Landmarks, read_landmarks
from napari_plaque.io.outlines import OUTLINE_SUFFIXES, Outline, read_outlines
from napari_plaque.io.slides.pictures import is_picture
from napari_plaque.store.folders import children

_POINT_MM = 2.0

_IN_PIXELS = {"scale": (1.0, 1.0), "units": ("pixel", "pixel")}


@dataclass(frozen=True, eq=False)
class PixelSpace:
    """`place` holds layer arguments. `offset` is QuPath's. Pixels are (slice, y, x) of the file."""

    place: Mapping[str, Any] = field(default_factory=_IN_PIXELS.copy)
    slices: int = 1
    geometry: LayerGeometry | None = None
    offset: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, image: Layer | None) -> "PixelSpace":
        if image is None or image.ndim > 3:
            return cls()
        geometry = image.metadata.get(GEOMETRY) if image.ndim == 3 else None
        slices = shape_of(image)[0] if image.ndim == 3 else 1
        if geometry and is_resliced(geometry.stored):
            slices = geometry.stored.shape[0]
        return cls(place_of(image), slices, geometry, image.metadata.get(OFFSET, (0.0, 0.0)))

    @classmethod
    def of_new(cls, picture: Mapping[str, Any]) -> "PixelSpace":
        """From the arguments for a picture's layer."""
        place = {key: picture.get(key, usual) for key, usual in _IN_PIXELS.items()}
        return cls(place, offset=picture["metadata"][OFFSET])

    @property
    def ndim(self) -> int:
        return len(self.place["scale"])

    @property
    def has_size(self) -> bool:
        return has_size(self.place["scale"], self.place["units"])

    @property
    def has_units(self) -> bool:
        return has_units(self.place["units"])

    @property
    def arguments(self) -> dict[str, Any]:
        """For a layer whose data come from `to_data`."""
        geometry = {GEOMETRY: self.geometry.inherited()} if self.geometry else {}
        return {**self.place, "metadata": {PIXEL_SPACE: self, **geometry}}

    def to_data(self, xy: Floats, index: int | None) -> Floats:
        """Annotations that name no slice lie on the middle one."""
        index = self.slices // 2 if index is None else index
        data = map_points(self._pixels_to_data, np.insert(xy[:, ::-1], 0, index, axis=1))
        return data[:, -self.ndim :]

    def to_pixels(self, data: Floats, meta: Mapping[str, Any]) -> Floats:
        """From the data of a Points or Shapes layer, however that lies."""
        in_mm = has_units(meta["units"]) and self.has_units
        to_world, points = data_to_world(self.place, in_mm), np.zeros((len(data), 3))
        points[:, -data.shape[1] :] = data
        world = map_points(data_to_world(meta, in_mm), points)
        if data.shape[1] < self.ndim:
            world[:, 0] = to_world[0, 3] + to_world[0, 0] * (self.slices // 2)
        return map_points(np.linalg.inv(to_world @ self._pixels_to_data), world)

    @property
    def _pixels_to_data(self) -> Floats:
        if self.geometry is None:
            return np.eye(4)
        stored, to_stored = self.geometry.stored, np.eye(4)
        to_stored[:3, :3] = np.column_stack([stored_index(stored, *e) for e in np.eye(3)[::-1]])
        return np.asarray(stored.indices_to(self.geometry.shown) @ to_stored)


def annotation_name(path: Path) -> str:
    return path.stem.removesuffix(".mrk")


def outline_layer(path: Path, space: PixelSpace, on_left_out: Callable[[str], None]) -> LayerData:
    is_qupath = path.suffix.lower() in (".geojson", ".json")
    offset = space.offset if is_qupath else (0.0, 0.0)
    outlines = read_outlines(path, offset=offset, on_left_out=on_left_out)
    if not outlines:
        raise PlaqueError(f"{path} holds no outline that encloses an area.")
    planes = {each.slice for each in outlines}
    if space.ndim == 2 and len(planes - {None}) > 1:
        raise PlaqueError(f"{path} has outlines on several slices. Open their stack first.")
    if space.slices > 1 and None in planes:
        on_left_out(f"{path.name} has outlines that name no slice. They are on the middle one.")
    parts = [(each, part) for each in outlines for part in shapely.get_parts(each.shape)]
    names = [each.name for each, _ in parts]
    colors = colors_of_names(names)
    polygons = [
        _on_one_slice(space.to_data(keyhole_ring(part), each.slice if space.slices > 1 else 0))
        for each, part in parts
    ]
    arguments = {
        "name": f"{annotation_name(path)} outlines",
        "shape_type": "polygon",
        "features": {"name": names},
        "face_color": [colors[name] for name in names],
        "edge_color": "transparent",
        "edge_width": 0,
        "opacity": 0.45,
    }
    return polygons, arguments | space.arguments, "shapes"


def pixel_points_layer(
    points: Floats, names: Sequence[str], name: str, space: PixelSpace, color: str = "yellow"
) -> LayerData:
    size = max(3.0, np.ptp(points, axis=0).max() / 60)
    arguments = {"name": name, "features": {"name": list(names)}, "face_color": color, "size": size}
    return space.to_data(points, None), arguments | space.arguments, "points"


def patient_points_layer(landmarks: Landmarks, name: str, space: PixelSpace) -> LayerData:
    """In the voxels of the volume that shows, so that each appears on its nearest slice."""
    if space.geometry:
        axes, place = space.geometry.axes, space.arguments
    else:
        grid = Grid.axial((1, 1, 1), (1, 1, 1))
        axes = WorldAxes.of(grid)
        place = axes.placement(grid, grid)
    to_data = np.linalg.inv(axes.world_to_patient @ data_to_world(place))
    style = {"face_color": "yellow", "size": _POINT_MM / abs(place["scale"][-1])}
    arguments = {"name": name, "features": {"name": list(landmarks.names)}, **style, **place}
    return map_points(to_data, landmarks.points), arguments, "points"


def points_for_file(data: Floats, meta: Mapping[str, Any], space: PixelSpace) -> Floats:
    """Patient (x, y, z) in mm for a volume; pixels (x, y) for a picture."""
    if data.shape[1] == 2:
        return space.to_pixels(data, meta)[:, :0:-1]
    # Points with no unit of their own are drawn in that of their image.
    if space.has_size and not PixelSpace(meta).has_size:
        meta = {**meta, "units": space.place["units"] if space.has_units else ("mm",) * 3}
    return map_points(data_to_patient(meta, space.geometry and space.geometry.axes)[0], data)


def outlines_for_file(
    data: Sequence[Floats], meta: Mapping[str, Any], space: PixelSpace
) -> list[Outline]:
    """In the pixels of the image's file. Shapes of a stack keep the number of their slice."""
    if meta["ndim"] > 3:
        raise PlaqueError(f'"{meta["name"]}" has {meta["ndim"]} axes. Draw on one volume.')
    names = meta["features"].get("name", [""] * len(data))
    outlines = []
    for vertices, kind, name in zip(data, meta["shape_type"], names, strict=True):
        if kind in ("line", "path"):
            raise PlaqueError(f'"{meta["name"]}" has a {kind}, which encloses no area. Delete it.')
        flat = outline_of(vertices, kind)
        is_stacked = vertices.shape[1] == 3
        ring = space.to_pixels(np.insert(flat, 0, vertices[0, 0], 1) if is_stacked else flat, meta)
        if is_stacked and max(np.ptp(vertices[:, 0]), np.ptp(ring[:, 0])) > 1:
            raise PlaqueError(
                f'"{meta["name"]}" has a shape that crosses the slices of its image. '
                "Delete it, or convert the layer to labels and save those."
            )
        index = round(ring[:, 0].mean()) if is_stacked else None
        outlines.append(
            Outline(name if isinstance(name, str) else "", keyhole_area(ring[:, :0:-1]), index)
        )
    return outlines


def _on_one_slice(vertices: Floats) -> Floats:
    """napari draws a shape only if all its vertices have the same slice."""
    if vertices.shape[1] == 3:
        vertices[:, 0] = round(vertices[:, 0].mean())
    return vertices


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


def pixel_space_of(annotations: Layer, layers: Iterable[Layer]) -> PixelSpace:
    """The image that these points or shapes belong to; with none, their own coordinates count."""
    if PIXEL_SPACE in annotations.metadata:
        return cast(PixelSpace, annotations.metadata[PIXEL_SPACE])
    if (image := base_of(annotations, layers)) is not None and image.ndim <= 3:
        return PixelSpace.of(image)
    return PixelSpace(place_of(annotations), geometry=annotations.metadata.get(GEOMETRY))
