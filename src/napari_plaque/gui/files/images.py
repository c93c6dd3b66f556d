"""Image files as layers, in the right place and at the right size."""

import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.label_names import name_colors
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.core.volume import Volume
from napari_plaque.gui.layers.editable import label_style
from napari_plaque.gui.layers.geometry import OFFSET, LayerData, WorldAxes, place
from napari_plaque.io.dicom.contrasts import propose_contrasts
from napari_plaque.io.dicom.privacy import opaque
from napari_plaque.io.dicom.series import Series, list_series
from napari_plaque.io.qupath import bounds_offset
from napari_plaque.io.slides.pictures import Picture, is_picture, open_picture
from napari_plaque.io.suffixes import TIFF_SUFFIXES, suffix_of
from napari_plaque.io.volumes import Entry, UnknownPixelSize, list_volumes, read_volume
from napari_plaque.io.volumes.slice_names import is_stack_folder
from napari_plaque.io.volumes.stacks import Stack, open_stack
from napari_plaque.pipeline.display import gray_window
from napari_plaque.store.folders import children
from napari_plaque.study.exchange.dropped import (
    LAZY_VOXELS,
    is_color_picture,
    labels_in,
    only_stack,
)

# In the metadata of labels from a file: their checksum, as they were read.
AS_READ = "napari-plaque checksum"

_MAX_LAYERS = 8

# In a layer's metadata: fingerprints of its files, from which no name can be told.
FILES = "napari-plaque files"


class SeveralVolumes(PlaqueError):
    """The source holds too many volumes to open them all."""

    def __init__(self, path: Path, entries: Sequence[Entry]) -> None:
        super().__init__(f"{path} holds {len(entries)} volumes. Choose one.")
        self.entries = entries


def image_layers(
    path: Path,
    axes: WorldAxes | None,
    series: str | None = None,
    spacing: Sequence[float] | None = None,
    progress: Progress = SILENT,
) -> list[LayerData]:
    name = image_name(path)
    if is_picture(path):
        return [_picture_from(path, name)]
    if stack := only_stack(path, series):
        return [_stack_layer(path, stack, name, spacing)]
    entries = list_volumes(path, progress.part(0, 0.2))
    if is_color_picture(path, entries):
        return [_picture_from(path, name)]
    if labels := labels_in(path, entries, series, spacing):
        made = volume_layer(labels.volume, name, axes, labels.names)
        made[1]["metadata"][AS_READ] = checksum(made[0])
        return [made]
    chosen = [entry for entry in entries if series in (None, entry.key)]
    if len(chosen) > (1 if path.is_dir() else _MAX_LAYERS):
        raise SeveralVolumes(path, entries)
    layers = []
    for entry, part in progress.part(0.2, 1).each(chosen):
        title = name if len(entries) == 1 else f"{name} {entry.description or entry.key}"
        can_wait = suffix_of(path) in TIFF_SUFFIXES or is_stack_folder(path)
        if can_wait and (path.is_dir() or math.prod(entry.shape) > LAZY_VOXELS):
            layers.append(_stack_layer(path, open_stack(path, entry.key), title, spacing))
        else:
            volume = read_volume(path, entry.key, part, spacing=spacing)
            axes = axes or WorldAxes.of(volume.grid)
            layers.append(volume_layer(volume, title, axes))
    return layers


def image_name(path: Path) -> str:
    return path.name.removesuffix(path.name[len(path.name) - len(suffix_of(path)) :])


def checksum(labels: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(labels).data)


def volume_layer(
    volume: Volume, name: str, axes: WorldAxes | None, names: Mapping[int, str] | None = None
) -> LayerData:
    """With `names`, which may be empty, the volume holds labels."""
    data, arguments = place(volume, axes, is_labels=names is not None)
    if names is None:
        style = {"contrast_limits": gray_window(data), "rgb": False, "interpolation2d": "linear"}
        return data, {"name": name, **style, **arguments}, "image"
    names = names or {"vessel": VESSEL_PARTS}.get(name.lower(), {})
    style = label_style(names, name_colors(names)) if names else {}
    return data, {"name": name, **style, **arguments}, "labels"


def picture_layer(picture: Picture, name: str) -> LayerData:
    """A picture of unknown pixel size stays in pixels."""
    arguments: dict[str, Any] = {"name": name, "rgb": picture.rgb}
    if picture.pixel_mm:
        arguments |= {"scale": picture.pixel_mm, "units": ("mm", "mm")}
    if not picture.rgb:
        arguments["contrast_limits"] = gray_window(picture.levels[-1])
    is_pyramid = len(picture.levels) > 1
    data = picture.levels if is_pyramid else picture.levels[0]
    return data, {**arguments, "multiscale": is_pyramid}, "image"


def _picture_from(path: Path, name: str) -> LayerData:
    picture = open_picture(path)
    data, arguments, kind = picture_layer(picture, name)
    metadata = {OFFSET: bounds_offset(path), FILES: {file_fingerprint(path)}}
    return data, arguments | {"metadata": metadata}, kind


def _stack_layer(path: Path, stack: Stack, name: str, spacing: Sequence[float] | None) -> LayerData:
    """Too large to turn, it is shown along its own axes."""
    if stack.grid is None and spacing is None:
        raise UnknownPixelSize(f"{path} does not say how large its voxels are.")
    grid = stack.grid or Grid.axial(stack.levels[0].shape, spacing or (), anatomical=False)
    is_pyramid = len(stack.levels) > 1
    arguments = WorldAxes(grid.directions, grid.anatomical).placement(grid, grid)
    arguments |= {"contrast_limits": stack.display_range, "multiscale": is_pyramid, "rgb": False}
    return stack.levels if is_pyramid else stack.levels[0], {"name": name, **arguments}, "image"


class SeveralSeries(PlaqueError):
    """An export, from which the user has to choose."""

    def __init__(self, path: Path, series: Sequence[Series]) -> None:
        super().__init__(f"{path} holds {len(series)} DICOM series. Use Import to choose.")
        self.series = series


def dicom_layers(path: Path, axes: WorldAxes | None, progress: Progress) -> list[LayerData]:
    """One slice stands for its whole series, if that lies in a folder with no subfolders."""
    found = list_series(path, progress.part(0, 0.3))
    is_slice = path.is_file() and len(found) == 1 and found[0].shape[0] == 1
    if is_slice and not any(each.is_dir() for each in children(path.parent)):
        beside = list_series(path.parent, progress.part(0.3, 0.5))
        found = [each for each in beside if path in each.files] or found
    if len(found) > 1:
        raise SeveralSeries(path, found)
    return [series_layer(found[0], axes, progress.part(0.5, 1))]


def series_layer(series: Series, axes: WorldAxes | None, progress: Progress) -> LayerData:
    # pydicom is slow to import, and most files are not DICOM.
    from napari_plaque.io.dicom.pixels import read_series

    # A layer's name is stored with it, and a description may name the patient.
    name = next(iter(propose_contrasts([series])), f"series {series.key}")
    layer = volume_layer(read_series(series, progress), name, axes)
    layer[1]["metadata"][FILES] = frozenset(map(file_fingerprint, series.files))
    return layer


def file_fingerprint(path: Path) -> str:
    return opaque(str(path.absolute()), str(path.stat().st_mtime_ns))


def is_shown(path: Path, metadata: Iterable[Mapping[str, Any]]) -> bool:
    file_key = path.is_file() and file_fingerprint(path)
    return any(file_key in each.get(FILES, ()) for each in metadata)
