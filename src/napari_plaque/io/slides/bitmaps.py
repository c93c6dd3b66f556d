"""PNG, JPEG and BMP, with pixels as they are stored: an EXIF rotation is not applied."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.io.entries import Entry, reading, spell_shape
from napari_plaque.io.image_geometry import grid_from_steps, mm_from_dpi

MAX_PIXELS = 1_000_000_000

# Not `Image.open`: its size limit, shared by the whole process, is below that of a scanned section.
_READERS: dict[bytes, Callable[[BinaryIO], Image.Image]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}


@contextmanager
def open_bitmap(path: Path) -> Iterator[Image.Image]:
    with reading(path), path.open("rb") as file:
        reader = _READERS[file.read(2)]
        file.seek(0)
        image = reader(file)
        if image.width * image.height > MAX_PIXELS:
            raise PlaqueError(
                f"{path} has {spell_shape(image.size[::-1])} pixels; the limit for its format is "
                f"{MAX_PIXELS:,}. Export it as a pyramidal OME-TIFF."
            )
        yield image


def pixel_size(image: Image.Image) -> tuple[float, float]:
    """Millimeters between rows and between columns; 0 where the file does not say."""
    across, down = image.info.get("dpi", (0, 0))
    return mm_from_dpi(float(down)), mm_from_dpi(float(across))


def as_shown(image: Image.Image) -> Array:
    """Gray or RGB values. What is transparent becomes white, like the glass of a slide."""
    if image.mode.startswith(("I", "F")):
        return np.array(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image.convert(mode))


def as_values(image: Image.Image) -> Array:
    """One number for each pixel: a color palette's index, else the brightness."""
    if image.mode == "P":
        colors = np.reshape(image.getpalette() or [], (-1, 3))
        return np.array(image if np.ptp(colors, axis=1).any() else image.convert("L"))
    if image.mode == "1":
        return np.array(image).astype(bool).astype(np.uint8)
    return np.array(image if len(image.getbands()) == 1 else image.convert("L"))


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    def load(progress: Progress) -> Array:
        with open_bitmap(path) as image:
            return as_values(image)[np.newaxis]

    with open_bitmap(path) as image:
        shape = (1, image.height, image.width)
        grid = grid_from_steps(shape, np.diag(pixel_size(image)[::-1]))
    return [Entry("1", "", shape, grid, load=load)]


def list_files(path: Path) -> list[Path]:
    return [path]
