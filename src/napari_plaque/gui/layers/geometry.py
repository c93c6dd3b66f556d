"""Between volumes in the patient and layers in the viewer.

napari paints the wrong slice through a tilted affine. So the viewer's world has the axes of one
stack, layers get a scale and a translation only, and each remembers the way back to the patient.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from napari.layers import Image, Labels, Layer, Shapes

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import SAME_PLACE_VOXELS, Grid, map_points
from napari_plaque.core.orientation import reorder, upright
from napari_plaque.core.resample import resample, resample_labels
from napari_plaque.core.volume import Volume
from napari_plaque.gui import compat
from napari_plaque.io.entries import check_size
from napari_plaque.io.slides.pictures import Picture
from napari_plaque.pipeline.exam import Exam

LayerData: TypeAlias = tuple[Any, dict[str, Any], str]
GEOMETRY = "napari-plaque"
# In the metadata of a layer that the plugin fills and stores by itself: the layer's own id.
OWN = "napari-plaque own"
# In the metadata of a picture, and of annotations that were read from a file.
OFFSET, PIXEL_SPACE = "napari-plaque bounds offset", "napari-plaque pixel space"
AXES = ("slice", "row", "column")


@dataclass(frozen=True, eq=False)
class WorldAxes:
    """The patient directions of the viewer's three axes, as columns."""

    directions: Floats
    anatomical: bool

    @classmethod
    def of(cls, grid: Grid) -> "WorldAxes":
        return cls(upright(grid).directions, grid.anatomical)

    @property
    def world_to_patient(self) -> Floats:
        affine = np.eye(4)
        affine[:3, :3] = self.directions
        return affine

    def fit(self, volume: Volume, is_labels: bool) -> Volume:
        """The volume with axes along the viewer's; resampled only if it is tilted against them."""
        volume = reorder(volume, self.directions)
        grid = volume.grid
        tilt = np.abs(grid.directions - self.directions).max(axis=0) @ np.multiply(
            grid.shape, grid.spacing
        )
        if tilt <= SAME_PLACE_VOXELS * grid.spacing.min():
            return volume
        corners = map_points(np.linalg.solve(self.world_to_patient, grid.affine), grid.corners)
        slices, rows, columns = np.ceil(np.ptp(corners, axis=0) / grid.spacing).astype(int)
        to_world = np.diag([*grid.spacing, 1])
        to_world[:3, 3] = corners.mean(axis=0) - (np.array([slices, rows, columns]) - 1) / 2 * (
            grid.spacing
        )
        box = Grid((slices, rows, columns), self.world_to_patient @ to_world, grid.anatomical)
        return Volume(resample_labels(volume, box) if is_labels else resample(volume, box), box)

    def placement(
        self, shown: Grid, stored: Grid, original: Volume | None = None
    ) -> dict[str, Any]:
        """Layer arguments for data on `shown`, which is saved as `stored`."""
        return {
            "scale": tuple(shown.spacing),
            "translate": tuple(np.linalg.solve(self.directions, shown.affine[:3, 3])),
            "units": ("mm",) * 3,
            "axis_labels": AXES,
            "metadata": {GEOMETRY: LayerGeometry(self, shown, stored, original)},
        }


class LayerGeometry(NamedTuple):
    """`original` holds a file's own voxels where the layer shows resampled ones."""

    axes: WorldAxes
    shown: Grid
    stored: Grid
    original: Volume | None

    def inherited(self) -> "LayerGeometry":
        """For a layer that was made on this one."""
        return self._replace(original=None)


# For layers from elsewhere: lengths hold, but nothing says how the patient lay.
PLAIN = WorldAxes(np.eye(3)[::-1], anatomical=False)


def claim(layer: Layer) -> Layer:
    layer.metadata[OWN] = layer.unique_id
    return layer


def is_own(layer: Layer) -> bool:
    """A copy of such a layer has its metadata, but is the user's."""
    return bool(layer.metadata.get(OWN) == layer.unique_id)


def on_case(exam: Exam) -> dict[str, Any]:
    """Layer arguments for data in the voxels of the upright grid."""
    return WorldAxes.of(exam.grid).placement(exam.grid, exam.stored_grid)


def inherit_geometry(layer: Layer, layers: Sequence[Layer]) -> None:
    """A layer made on an image keeps that image's geometry, also once the image is gone."""
    if geometry := geometry_of(layer, layers):
        layer.metadata.setdefault(GEOMETRY, geometry)
    base = base_of(layer, layers) if isinstance(layer, Shapes) else None
    if geometry and base is not None and is_twin(layer, base):
        compat.convert_at_shape(layer, shape_of(base))


def axes_in(layers: Iterable[Layer]) -> WorldAxes | None:
    """The axes of the topmost layer that has one, a visible one first."""
    placed = [layer for layer in layers if GEOMETRY in layer.metadata]
    placed.sort(key=lambda layer: layer.visible)
    return placed[-1].metadata[GEOMETRY].axes if placed else None


def geometry_of(layer: Layer, layers: Iterable[Layer]) -> LayerGeometry | None:
    """Its own, or that of the image on which it was made."""
    if own := layer.metadata.get(GEOMETRY):
        return cast(LayerGeometry, own)
    base = base_of(layer, layers := list(layers))
    geometry = None if base is None else geometry_of(base, layers)
    return geometry and geometry.inherited()


def place(volume: Volume, axes: WorldAxes | None, is_labels: bool) -> tuple[Any, dict[str, Any]]:
    """Data and arguments for a new layer."""
    # An image of unknown orientation gets no left and right from its neighbors.
    axes = replace(axes or WorldAxes.of(volume.grid), anatomical=volume.grid.anatomical)
    shown = axes.fit(volume, is_labels)
    is_resampled = not reorder(volume, axes.directions).grid.matches(shown.grid)
    data = np.array(shown.data) if is_labels else shown.data
    return data, axes.placement(shown.grid, volume.grid, volume if is_resampled else None)


def data_to_patient(meta: Mapping[str, Any], axes: WorldAxes | None) -> tuple[Floats, WorldAxes]:
    """The 4 × 4 affine of a layer's state as it lies now. A flat layer is one slice."""
    name, ndim = meta["name"], len(meta["scale"])
    if ndim > 3:
        raise PlaqueError(f'"{name}" has {ndim} axes. Split it into volumes first.')
    if not has_size(meta["scale"], meta["units"]):
        raise PlaqueError(
            f'"{name}" does not say how large its voxels are. Open its file with napari-plaque, '
            "or set the layer's scale in mm."
        )
    geometry = meta["metadata"].get(GEOMETRY)
    axes = geometry.axes if geometry else axes or PLAIN
    return axes.world_to_patient @ data_to_world(meta), axes


def to_volume(data: Any, meta: Mapping[str, Any], kind: str, axes: WorldAxes | None) -> Volume:
    """A layer's voxels in the patient; on the grid of its file, unless the user has moved it."""
    if meta.get("rgb"):
        raise PlaqueError(f'"{meta["name"]}" is a color picture. Choose a gray image.')
    affine, axes = data_to_patient(meta, axes)
    voxels = data[0] if meta.get("multiscale") else data
    geometry: LayerGeometry | None = meta["metadata"].get(GEOMETRY)
    has_thickness = voxels.ndim == 3 and (geometry is None or geometry.stored.has_thickness)
    voxels = voxels[None] if voxels.ndim == 2 else voxels
    volume = Volume(voxels, Grid(voxels.shape, affine, axes.anatomical, has_thickness))
    if geometry is None or not volume.grid.matches(geometry.shown):
        return volume
    if kind == "labels":
        return _as_stored_labels(volume, geometry)
    if geometry.original is not None:
        return geometry.original
    turned = reorder(volume, geometry.stored.directions)
    return replace(turned, grid=geometry.stored) if turned.grid.matches(geometry.stored) else volume


def volume_of(layer: Layer, layers: Iterable[Layer]) -> Volume:
    """Labels are copied, so that a worker can read them while the user paints."""
    data, meta, kind = layer.as_layer_data_tuple()
    meta["metadata"] = {GEOMETRY: geometry_of(layer, layers)}
    is_editable = kind == "labels" and not layer.multiscale
    return to_volume(np.array(data) if is_editable else data, meta, kind, None)


def in_memory(volume: Volume, name: str) -> Volume:
    """Read a lazy stack, unless it is too large. That takes a worker."""
    check_size(Path(name), volume.grid.shape)
    return replace(volume, data=np.asarray(volume.data))


def axes_of(layer: Layer, layers: Iterable[Layer]) -> WorldAxes:
    """The axes in which a result lies on top of this layer."""
    geometry = geometry_of(layer, layers)
    return geometry.axes if geometry else PLAIN


def picture_of(layer: Layer) -> Picture:
    return to_picture(*layer.as_layer_data_tuple()[:2])


def to_picture(data: Any, meta: Mapping[str, Any]) -> Picture:
    levels = list(data) if meta["multiscale"] else [data]
    pairs = zip(meta["scale"], meta["units"], strict=True)
    rows, columns = (float(abs(scale)) * (millimeters(unit) or 1) for scale, unit in pairs)
    size = (rows, columns) if has_size(meta["scale"], meta["units"]) else None
    return Picture([each[..., :3] for each in levels] if meta["rgb"] else levels, size, meta["rgb"])


def _as_stored_labels(shown: Volume, geometry: LayerGeometry) -> Volume:
    """Of labels that were resampled to be shown, only what has been painted is resampled back."""
    labels, original = resample_labels(shown, geometry.stored), geometry.original
    if original is not None and original.data.dtype == shown.data.dtype:
        changed = shown.data != resample_labels(original, shown.grid)
        is_painted = resample_labels(replace(shown, data=changed.view(np.uint8)), geometry.stored)
        labels = np.where(is_painted, labels, original.data)
    return Volume(labels, geometry.stored)


def has_size(scale: Iterable[float], units: Iterable[Any]) -> bool:
    """A scale that someone has set counts as mm. napari's default of one pixel is no size."""
    return has_units(units) or set(scale) != {1}


def has_units(units: Iterable[Any]) -> bool:
    return None not in map(millimeters, units)


def millimeters(unit: Any) -> float | None:
    if isinstance(unit, str):
        return 1.0 if unit == "mm" else None
    return float((1 * unit).to("mm").magnitude) if unit.is_compatible_with("mm") else None


def place_of(layer: Layer) -> dict[str, Any]:
    """The arguments that put another layer's data coordinates on this one's."""
    place = {key: getattr(layer, key) for key in ("scale", "translate", "rotate", "shear", "units")}
    return place | {"affine": layer.affine.affine_matrix}


def data_to_world(place: Mapping[str, Any], in_mm: bool = True) -> Floats:
    """A 4 × 4 affine, from a layer's state or arguments. A flat layer is one slice."""
    ndim = len(place["scale"])
    parts = {key: place[key] for key in ("scale", "translate", "rotate", "shear") if key in place}
    own = place.get("affine", np.eye(ndim + 1)) @ compat.composed_affine(ndim, **parts)
    if in_mm:
        own = np.diag([*(millimeters(unit) or 1 for unit in place["units"]), 1]) @ own
    whole = np.eye(4)
    whole[-ndim - 1 :, -ndim - 1 :] = own
    return whole


def top_image(layers: Iterable[Layer]) -> Image | None:
    """The topmost, a visible one first."""
    images = sorted((e for e in layers if isinstance(e, Image)), key=lambda each: each.visible)
    return images[-1] if images else None


def base_of(layer: Layer, layers: Iterable[Layer]) -> Layer | None:
    """What a layer was made on: one below it that lies just as it does.

    Failing that, points, shapes and labels with units belong to the image that shows.
    """
    below = list(takewhile(lambda each: each is not layer, layers))
    twins = [each for each in below if isinstance(each, Image | Labels) and is_twin(layer, each)]
    twins.sort(key=lambda each: (layer.name.startswith(f"{each.name} - "), each.visible))
    if twins:
        return twins[-1]
    is_apart = isinstance(layer, Image) or (
        isinstance(layer, Labels) and not has_units(layer.units)
    )
    return None if is_apart else top_image(each for each in below if each.ndim >= layer.ndim)


def shape_of(layer: Layer) -> tuple[int, ...]:
    return tuple(layer.data.shape[: layer.ndim])


def is_twin(layer: Layer, other: Layer) -> bool:
    return bool(
        layer.ndim == other.ndim
        and np.allclose(layer.scale, other.scale)
        and np.allclose(layer.translate, other.translate)
        and (not isinstance(layer, Image | Labels) or shape_of(layer) == shape_of(other))
    )


def set_changed(layer: Layer, **values: Any) -> None:
    """napari redraws on every assignment, also of the same value."""
    for name, value in values.items():
        if not np.array_equal(getattr(layer, name), value):
            setattr(layer, name, value)
