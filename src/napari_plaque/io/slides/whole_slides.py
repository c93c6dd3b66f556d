"""The formats of slide scanners, through OpenSlide."""

from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import numpy as np
import openslide

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.io.lazy import DiskArray
from napari_plaque.io.slides.colors import on_white
from napari_plaque.io.slides.tiff_files import open_tiff
from napari_plaque.io.suffixes import OPENSLIDE_SUFFIXES, suffix_of

# Of a Leica slide, the largest region opens, as `qupath.bounds_offset` expects.
_LEFT_TO_TIFFFILE = (None, "generic-tiff", "leica")


def is_whole_slide(path: Path) -> bool:
    """Whether it is for OpenSlide, not for tifffile."""
    vendor = openslide.OpenSlide.detect_format(path)
    # Ventana's tiles overlap, and only OpenSlide joins them.
    if suffix_of(path) in OPENSLIDE_SUFFIXES or vendor == "ventana":
        return True
    if vendor in _LEFT_TO_TIFFFILE:
        return False
    # tifffile knows more compressions, and keeps more than 8 bits.
    with open_tiff(path) as tiff, suppress(openslide.OpenSlideError), openslide.OpenSlide(path):
        return bool(tiff.pages.first.dtype == np.uint8 and tiff.pages.first.samplesperpixel == 3)
    return False


def open_whole_slide(path: Path) -> tuple[list[DiskArray], tuple[float, float]]:
    """The levels of the box around what was scanned, which is what QuPath shows; and mm a pixel."""
    try:
        # A .vsi file is a TIFF of thumbnails, which must not pass for the slide.
        if openslide.OpenSlide.detect_format(path) in (None, "generic-tiff"):
            raise openslide.OpenSlideError
        slide = openslide.OpenSlide(path)
    except openslide.OpenSlideError as error:
        raise PlaqueError(
            f"{path} cannot be opened here: it is a kind of slide that OpenSlide does not read, is "
            "cut short, or lacks its data folder. Open it in QuPath and choose File > Export "
            "images > OME-TIFF, or convert it to OME-TIFF with bfconvert."
        ) from error

    def number(name: str, default: float = 0) -> float:
        return float(slide.properties.get(f"openslide.{name}", default))

    corner = np.array([number("bounds-x"), number("bounds-y")])
    share = np.ones(2)
    if number("bounds-width"):
        share = np.divide([number("bounds-width"), number("bounds-height")], slide.dimensions)

    def level(index: int) -> DiskArray:
        columns, rows = np.rint(share * slide.level_dimensions[index]).astype(int).tolist()

        def fetch(window: tuple[slice, ...]) -> Array:
            ys, xs = range(rows)[window[0]], range(columns)[window[1]]
            x, y = corner + np.multiply((xs.start, ys.start), slide.level_downsamples[index])
            size = max(0, xs.stop - xs.start), max(0, ys.stop - ys.start)
            region = np.asarray(slide.read_region((round(x), round(y)), index, size))
            return on_white(region)[:: ys.step, :: xs.step, window[2]]

        return DiskArray(path, (rows, columns, 3), np.dtype(np.uint8), fetch)

    levels = [level(index) for index in range(slide.level_count)]
    return levels, (number("mpp-y") / 1000, number("mpp-x") / 1000)


def list_entries(path: Path, progress: Progress) -> NoReturn:
    raise PlaqueError(f"{path} is a slide, not a volume. It can be converted to OME-TIFF only.")
