"""Image files as layers, in the right place and at the right size."""

import math
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.label_names import match_tissue
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import DEFAULT_TISSUES, VESSEL_COLORS, VESSEL_PARTS, tissue_colors
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files.open_files import FILES, file_fingerprint
from napari_plaque.gui.layers.geometry import LayerData, WorldAxes, place
from napari_plaque.gui.layers.paint_layer import label_style
from napari_plaque.gui.layers.pixel_space import OFFSET
from napari_plaque.io.qupath import bounds_offset
from napari_plaque.io.slides.pictures import Picture, is_picture, open_picture
from napari_plaque.io.suffixes import FORMATS, TIFF_SUFFIXES, suffix_of
from napari_plaque.io.volumes import (
    Entry,
    UnknownPixelSize,
    list_volumes,
    read_labels,
    read_volume,
)
from napari_plaque.io.volumes.segments import read_segments
from napari_plaque.io.volumes.stacks import Stack, is_stack_folder, open_stack
from napari_plaque.pipeline.display import gray_window

# In the metadata of labels from a file: their checksum, as they were read.
AS_READ = "napari-plaque checksum"

_LABEL_WORDS = r"vessel|wall|lumen|truth|tissue|corrections|reviewed|mask|roi|labels?|seg\w*"
MOST_LABELS = 32
_MAX_LAYERS = 8
_LAZY_VOXELS = 256**3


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
    if stack := _only_stack(path, series):
        return [_stack_layer(path, stack, name, spacing)]
    entries = list_volumes(path, progress.part(0, 0.2))
    if _is_color_picture(path, entries):
        return [_picture_from(path, name)]
    if (path.is_file() or read_segments(path)) and (
        labels := _labels_from(path, entries, axes, series, spacing)
    ):
        return [labels]
    chosen = [entry for entry in entries if series in (None, entry.key)]
    if len(chosen) > (1 if path.is_dir() else _MAX_LAYERS):
        raise SeveralVolumes(path, entries)
    layers = []
    for entry, part in progress.part(0.2, 1).each(chosen):
        title = name if len(entries) == 1 else f"{name} {entry.description or entry.key}"
        can_wait = suffix_of(path) in TIFF_SUFFIXES or is_stack_folder(path)
        if can_wait and (path.is_dir() or math.prod(entry.shape) > _LAZY_VOXELS):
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


def name_colors(names: Mapping[int, str]) -> dict[int, str]:
    """A tissue or a part of the vessel has its usual color, whatever its number."""
    colors = tissue_colors(names)
    for known, usual in (
        (DEFAULT_TISSUES, tissue_colors(DEFAULT_TISSUES)),
        (VESSEL_PARTS, VESSEL_COLORS),
    ):
        for label, name in names.items():
            colors[label] = usual.get(match_tissue(name, known) or 0, colors[label])
    return colors


def _picture_from(path: Path, name: str) -> LayerData:
    picture = open_picture(path)
    data, arguments, kind = picture_layer(picture, name)
    metadata = {
        OFFSET: bounds_offset(path),
        FILES: {file_fingerprint(path)},
    }
    return data, arguments | {"metadata": metadata}, kind


def _is_color_picture(path: Path, entries: Sequence[Entry]) -> bool:
    """NRRD and MetaImage store red, green and blue as three channels of one slice."""
    is_flat = all(entry.shape[0] == 1 and "channel" in entry.description for entry in entries)
    if (
        len(entries) != 3
        or not is_flat
        or FORMATS.get(suffix_of(path)) not in ("volumes.nrrd", "volumes.metaimage")
    ):
        return False
    return bool(read_volume(path, entries[0].key, spacing=(1, 1, 1)).data.dtype == np.uint8)


def _labels_from(
    path: Path,
    entries: Sequence[Entry],
    axes: WorldAxes | None,
    series: str | None,
    spacing: Sequence[float] | None,
) -> LayerData | None:
    """A name is only a hint: "vessel_wall_T1" may be an image, and "wall" a huge stack."""
    suffix, found = suffix_of(path), None
    is_lazy = suffix in TIFF_SUFFIXES and math.prod(entries[0].shape) > _LAZY_VOXELS
    if read_segments(path):
        found = read_labels(path, series, spacing=spacing)
    elif re.search(rf"(^|[\W_])({_LABEL_WORDS})($|[\W_])", path.name.lower()) and not is_lazy:
        # Any other fault shows again when it is read as an image.
        with suppress(PlaqueError):
            read = read_labels(path, series, spacing=spacing)
            found = read if len(np.unique(read.volume.data)) <= MOST_LABELS else None
    if found is None:
        return None
    layer = volume_layer(found.volume, image_name(path), axes, found.names)
    layer[1]["metadata"][AS_READ] = checksum(layer[0])
    return layer


def _only_stack(path: Path, series: str | None) -> Stack | None:
    """Spares listing thousands of slices twice. Any fault shows again when they are listed."""
    with suppress(PlaqueError):
        return open_stack(path, series) if is_stack_folder(path) else None
    return None


def _stack_layer(path: Path, stack: Stack, name: str, spacing: Sequence[float] | None) -> LayerData:
    """Too large to turn, it is shown along its own axes."""
    if stack.grid is None and spacing is None:
        raise UnknownPixelSize(f"{path} does not say how large its voxels are.")
    grid = stack.grid or Grid.axial(stack.levels[0].shape, spacing or (), anatomical=False)
    is_pyramid = len(stack.levels) > 1
    arguments = WorldAxes(grid.directions, grid.anatomical).placement(grid, grid)
    arguments |= {"contrast_limits": stack.display_range, "multiscale": is_pyramid, "rgb": False}
    return stack.levels if is_pyramid else stack.levels[0], {"name": name, **arguments}, "image"
