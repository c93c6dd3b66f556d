"""PNG, JPEG and BMP."""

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
from napari_plaque.io.slides.colors import on_white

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


def as_shown(path: Path, image: Image.Image) -> Array:
    """Gray or RGB values at their full depth, and white where they are transparent."""
    is_clear, is_gray = image.has_transparency_data, Image.getmodebase(image.mode) == "L"
    if isinstance(image, PngImagePlugin.PngImageFile) and ";16" in str(image.tile[0].args):
        from imagecodecs import png_decode

        # Pillow keeps only 8 bits of a color.
        samples = np.atleast_3d(png_decode(path.read_bytes()))
    else:
        mode = ("L" if is_gray else "RGB") + "A" * is_clear
        samples = np.atleast_3d(np.array(image.convert(mode)))
    samples = on_white(samples) if samples.shape[2] in (2, 4) else samples
    return samples[..., 0] if samples.shape[2] == 1 else samples


def as_values(image: Image.Image) -> Array:
    """One number for each pixel: a color palette's index, else the brightness."""
    if image.mode == "P":
        colors = np.reshape(image.getpalette() or [], (-1, 3))
        return np.array(image if np.ptp(colors, axis=1).any() else image.convert("L"))
    if image.mode == "1":
        return np.array(image).astype(bool).astype(np.uint8)
    return np.array(image if len(image.getbands()) == 1 else image.convert("L"))


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    def slices() -> list[Array]:
        with open_bitmap(path) as image:
            return [as_values(image)]

    with open_bitmap(path) as image:
        shape = (1, image.height, image.width)
        grid = grid_from_steps(shape, np.diag(pixel_size(image)[::-1]))
    return [Entry("1", "", shape, grid, stream=slices)]
