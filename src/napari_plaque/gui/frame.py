"""Between volumes in the patient and layers in the viewer.

napari paints the wrong slice through a tilted affine. So the viewer's world is the frame of one
stack, layers get a scale and a translation only, and each remembers the way back to the patient.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import SAME_PLACE_VOXELS, Grid, map_points
from napari_plaque.core.orientation import reorder, upright
from napari_plaque.core.resample import resample, resample_labels
from napari_plaque.core.volume import Volume
from napari_plaque.io.pictures import Picture

KEY = "napari-plaque"
AXES = ("slice", "row", "column")


@dataclass(frozen=True, eq=False)
class Frame:
    """The patient directions of the viewer's three axes, as columns."""

    directions: Floats
    anatomical: bool

    @classmethod
    def of(cls, grid: Grid) -> "Frame":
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
            "metadata": {KEY: Origin(self, shown, stored, original)},
        }


class Origin(NamedTuple):
    """`original` holds an image's own voxels where the layer shows resampled ones."""

    frame: Frame
    shown: Grid
    stored: Grid
    original: Volume | None


# For layers from elsewhere: lengths hold, but nothing says how the patient lay.
PLAIN = Frame(np.eye(3)[::-1], anatomical=False)


def frame_in(layers: Iterable[Layer]) -> Frame | None:
    """The frame of the topmost layer that has one, a visible one first."""
    placed = [layer for layer in layers if KEY in layer.metadata]
    placed.sort(key=lambda layer: layer.visible)
    return placed[-1].metadata[KEY].frame if placed else None


def place(volume: Volume, frame: Frame | None, is_labels: bool) -> tuple[Any, dict[str, Any]]:
    """Data and arguments for a new layer."""
    frame = frame or Frame.of(volume.grid)
    shown = frame.fit(volume, is_labels)
    is_resampled = not reorder(volume, frame.directions).grid.matches(shown.grid)
    original = volume if is_resampled and not is_labels else None
    data = np.array(shown.data) if is_labels else shown.data
    return data, frame.placement(shown.grid, volume.grid, original)


def data_to_patient(state: Mapping[str, Any], frame: Frame | None) -> tuple[Floats, Frame]:
    """The 4 × 4 affine of a layer's state as it lies now. A flat layer is one slice."""
    name, ndim = state["name"], len(state["scale"])
    if ndim > 3:
        raise PlaqueError(f'"{name}" has {ndim} axes. Split it into volumes first.')
    mm = [_millimeters(unit) for unit in state["units"]]
    if not has_size(state["scale"], state["units"]):
        raise PlaqueError(
            f'"{name}" does not say how large its voxels are. Open its file with napari-plaque, '
            "or set the layer's scale in mm."
        )
    own = CompositeAffine(
        *(state[key] for key in ("scale", "translate")),
        rotate=state["rotate"],
        shear=state["shear"],
    )
    to_world = np.eye(4)
    to_world[-ndim - 1 :, -ndim - 1 :] = (
        np.diag([*(size or 1 for size in mm), 1]) @ state["affine"] @ own.affine_matrix
    )
    origin = state["metadata"].get(KEY)
    frame = origin.frame if origin else frame or PLAIN
    return frame.world_to_patient @ to_world, frame


def to_volume(data: Any, state: Mapping[str, Any], kind: str, frame: Frame | None) -> Volume:
    """A layer's voxels in the patient; on the grid of its file, unless the user has moved it."""
    if state.get("rgb"):
        raise PlaqueError(f'"{state["name"]}" is a color picture. Choose a gray image.')
    affine, frame = data_to_patient(state, frame)
    voxels = data[0] if state.get("multiscale") else data
    voxels = voxels[None] if voxels.ndim == 2 else voxels
    volume = Volume(voxels, Grid(voxels.shape, affine, frame.anatomical))
    origin: Origin | None = state["metadata"].get(KEY)
    if origin is None or not volume.grid.matches(origin.shown):
        return volume
    if origin.original is not None:
        return origin.original
    if kind == "labels":
        return Volume(resample_labels(volume, origin.stored), origin.stored)
    turned = reorder(volume, origin.stored.directions)
    return replace(turned, grid=origin.stored) if turned.grid.matches(origin.stored) else volume


def volume_of(layer: Layer, layers: Iterable[Layer]) -> Volume:
    """Labels are copied, so that a worker can read them while the user paints."""
    data, state, kind = layer.as_layer_data_tuple()
    return to_volume(np.array(data) if kind == "labels" else data, state, kind, frame_in(layers))


def frame_of(layer: Layer, layers: Iterable[Layer]) -> Frame:
    """The frame in which a result lies on top of this layer."""
    return frame_in([layer]) or frame_in(layers) or PLAIN


def picture_of(layer: Layer) -> Picture:
    return to_picture(*layer.as_layer_data_tuple()[:2])


def to_picture(data: Any, state: Mapping[str, Any]) -> Picture:
    levels = list(data) if state["multiscale"] else [data]
    pairs = zip(state["scale"], state["units"], strict=True)
    rows, columns = (float(abs(scale)) * (_millimeters(unit) or 1) for scale, unit in pairs)
    size = (rows, columns) if has_size(state["scale"], state["units"]) else None
    return Picture(
        [each[..., :3] for each in levels] if state["rgb"] else levels, size, state["rgb"]
    )


def has_size(scale: Iterable[float], units: Iterable[Any]) -> bool:
    """A scale that someone has set counts as mm. napari's default of one pixel is no size."""
    return None not in map(_millimeters, units) or set(scale) != {1}


def _millimeters(unit: Any) -> float | None:
    return float((1 * unit).to("mm").magnitude) if unit.is_compatible_with("mm") else None
