"""Flat pictures, from a photograph to a whole slide."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from PIL import ExifTags
from tifffile import PHOTOMETRIC

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import atomic_write
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.entries import reading
from napari_plaque.io.lazy import DiskArray, Pixels
from napari_plaque.io.slides import bitmaps, exif
from napari_plaque.io.slides.tiff_files import TiffImage, list_images
from napari_plaque.io.slides.whole_slides import is_whole_slide, open_whole_slide
from napari_plaque.io.suffixes import BITMAP_SUFFIXES, OME_SUFFIXES, PICTURE_SUFFIXES, suffix_of
from napari_plaque.io.volumes import list_volumes, read_volume, tiff

# A viewer loads the smallest level whole.
_LARGEST_OVERVIEW = 4096
_CHUNK = 2048
_TILE = 512
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)


@dataclass(frozen=True, eq=False)
class Picture:
    """Levels of (rows, columns) or (rows, columns, 3), largest first.

    `pixel_mm` is between rows and between columns of the largest level, if the file says.
    `exif_turn` takes x, y as stored to x, y upright, if the file has an EXIF rotation;
    `is_turned` says that it has been applied.
    """

    levels: list[Pixels]
    pixel_mm: tuple[float, float] | None
    rgb: bool
    is_turned: bool = False
    exif_turn: Floats | None = None


def is_picture(path: Path) -> bool:
    """Whether this is one gray or color picture, not a stack. A damaged TIFF raises."""
    suffix = suffix_of(path)
    if path.name.startswith(".") or suffix not in PICTURE_SUFFIXES or not path.is_file():
        return False
    if suffix in BITMAP_SUFFIXES or is_whole_slide(path):
        return True
    image = list_images(path)[0]
    return _picture_axes(image) is not None and tiff.saved_grid(image) is None


def open_picture(path: str | Path, *, upright: bool | None = None) -> Picture:
    """TIFF and slides are read as they are looked at. A volume of one slice opens too.

    `upright` says whether to apply an EXIF rotation. By default it is applied, unless the outlines
    beside the file were drawn without it.
    """
    suffix, orientation = suffix_of(path := Path(path)), 1
    levels: list[Pixels]
    with reading(path):
        path.stat()
        if suffix in BITMAP_SUFFIXES:
            with bitmaps.open_bitmap(path) as image:
                levels, size = [bitmaps.as_shown(path, image)], bitmaps.pixel_size(image)
                orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        elif suffix not in PICTURE_SUFFIXES:
            levels, size = _open_slice(path)
        elif is_whole_slide(path):
            levels, size = open_whole_slide(path)
        else:
            levels, size, orientation = _open_tiff(path)
    chunks = (_CHUNK, _CHUNK, -1)
    levels = [at.lazy(chunks[: at.ndim]) if isinstance(at, DiskArray) else at for at in levels]
    turn = exif.to_turned(levels[0].shape, orientation) if orientation in exif.TURNS else None
    is_turned = turn is not None and (
        exif.was_shown_upright(path, levels[0], orientation) if upright is None else upright
    )
    if is_turned:
        levels = [exif.turned(level, orientation) for level in levels]
        size = (size[1], size[0]) if exif.TURNS[orientation][0] else size
    while max(levels[-1].shape) > _LARGEST_OVERVIEW:
        levels.append(levels[-1][::2, ::2])
    return Picture(levels, size if all(size) else None, levels[0].ndim == 3, is_turned, turn)


def write_picture(picture: Picture, path: Path, progress: Progress = SILENT) -> None:
    """Write every level as a tiled, lossless OME-TIFF."""
    if suffix_of(path) not in OME_SUFFIXES:
        raise PlaqueError(f"Cannot write {path}: end its name with .ome.tif.")
    largest, *smaller = picture.levels
    sizes = dict(zip("YX", picture.pixel_mm or (), strict=False))
    sample = np.asarray(picture.levels[-1][:_LARGEST_OVERVIEW, :_LARGEST_OVERVIEW])
    fields = tiff.ome_fields("YXS" if picture.rgb else "YX", sizes, sample)
    bounds = np.cumsum([0, *(level.size for level in picture.levels)])
    with atomic_write(path) as draft, tiff.ome_writer(draft, largest.nbytes) as writer:
        for index, level in enumerate(picture.levels):
            writer.write(
                _tiles(level, progress.part(*bounds[index : index + 2] / bounds[-1])),
                shape=level.shape,
                dtype=level.dtype,
                tile=(_TILE, _TILE),
                photometric="rgb" if picture.rgb else "minisblack",
                compression="zlib",
                compressionargs={"level": 1},
                subifds=None if index else len(smaller),
                subfiletype=int(index > 0),
                metadata=None if index else fields,
                # Tiles are gathered up to this many bytes between reports of progress.
                buffersize=2**23,
            )


def _tiles(level: Pixels, progress: Progress) -> Iterator[Array]:
    run = 16 * _TILE
    corners = list(product(range(0, level.shape[0], _TILE), range(0, level.shape[1], run)))
    for (top, left), _ in progress.each(corners):
        band = np.asarray(level[top : top + _TILE, left : left + run])
        yield from np.split(band, range(_TILE, band.shape[1], _TILE), axis=1)


def _picture_axes(image: TiffImage) -> str | None:
    further = {axis: size for axis, size in image.sizes.items() if axis not in "YX" and size > 1}
    if further in ({}, {"S": 2}, {"S": 3}, {"S": 4}):
        return "YXS"
    # Converters often store red, green and blue as three channels.
    return "YXC" if further == {"C": 3} and image.levels[0].dtype == np.uint8 else None


def _open_tiff(path: Path) -> tuple[list[Pixels], tuple[float, float], int]:
    image = list_images(path, is_picture=True)[0]
    axes = _picture_axes(image)
    if axes is None:
        raise _not_flat(path)
    if image.page.photometric in _LAB:
        raise PlaqueError(f"{path} has Lab colors. Save it as RGB.")
    levels = [image.as_shown(image.select(axes, {}, at)) for at in range(len(image.levels))]
    return levels, image.spacing[1:], image.page.tags.valueof(ExifTags.Base.Orientation, 1)


def _open_slice(path: Path) -> tuple[list[Pixels], tuple[float, float]]:
    entries = list_volumes(path)
    if len(entries) not in (1, 3) or entries[0].shape[0] > 1:
        raise _not_flat(path)
    # The spacing only lets a file without one be read; it is not passed on.
    planes = [read_volume(path, entry.key, spacing=(1, 1, 1)).data[0] for entry in entries]
    _, rows, columns = entries[0].grid.spacing.tolist() if entries[0].grid else (0, 0, 0)
    return [np.dstack(planes) if len(planes) == 3 else planes[0]], (rows, columns)


def _not_flat(path: Path) -> PlaqueError:
    return PlaqueError(
        f"{path} holds several slices, times or channels. Open it as a volume, "
        "or export one gray or RGB picture."
    )
