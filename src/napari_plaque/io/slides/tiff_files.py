"""The images inside a TIFF file, and their pixel size."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.entries import reading
from napari_plaque.io.image_geometry import mm_from_dpi, mm_per
from napari_plaque.io.lazy import DiskArray
from napari_plaque.io.slides.colors import from_cmyk, from_ycbcr, on_white, white_of

_SIDE_PICTURE = re.compile(r"\b(label|macro|overview|thumbnail|map)\b", re.IGNORECASE)
_SIGN_OF_LOSS = re.compile(r"missing|corrupt|invalid|failed to read", re.IGNORECASE)
_VENDOR_TAG = re.compile(r"TiffTag \d{5}")
_INCHES_PER_UNIT: dict[int, float] = {2: 1.0, 3: 1 / 2.54, 4: 1 / 25.4, 5: 1 / 25400}
_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_JPEG_2000 = (33003, 33004, 33005, 34712)
_OVERVIEW_PIXEL_RATIO = 2

_ONE_READER = Lock()
_complaints: ContextVar[list[logging.LogRecord]] = ContextVar("complaints")


def _divert(record: logging.LogRecord) -> bool:
    """Keep what tifffile logs about our files off the terminal; let other callers' through."""
    complaints = _complaints.get(None)
    if complaints is not None:
        complaints.append(record)
    return complaints is None


logging.getLogger("tifffile").addFilter(_divert)


@dataclass(frozen=True)
class TiffImage:
    """`axes` has a letter of tifffile's for each axis of the levels, which come largest first."""

    axes: str
    levels: list[DiskArray]
    # Millimeters between slices, rows and columns; 0 where the file does not say.
    spacing: tuple[float, float, float]
    description: str
    files: list[Path]
    # The first page, for its tags.
    page: Any
    # Whether decoding leaves YCbCr as it is.
    is_ycbcr: bool

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.axes, self.levels[0].shape, strict=True))

    def select(self, axes: str, place: dict[str, int], level: int = 0) -> DiskArray:
        """An array with just these axes, at `place` along the others. Absent ones have size 1."""
        source = self.levels[level]
        sizes = dict(zip(self.axes, source.shape, strict=True))
        kept = [axis for axis in self.axes if axis in axes]
        absent = [index for index, axis in enumerate(axes) if axis not in kept]

        def fetch(window: tuple[slice, ...]) -> Array:
            parts = dict(zip(axes, window, strict=True))
            block = source[tuple(parts.get(axis, place.get(axis, 0)) for axis in self.axes)]
            order = [kept.index(axis) for axis in axes if axis in kept]
            return np.expand_dims(block.transpose(order), absent)

        shape = tuple(sizes.get(axis, 1) for axis in axes)
        return DiskArray(source.path, shape, source.dtype, fetch)

    def as_shown(self, level: DiskArray) -> DiskArray:
        """Gray or RGB for a level of (rows, columns, samples)."""
        one_pixel = self._colors(np.zeros((1, 1, level.shape[2]), level.dtype))

        def fetch(window: tuple[slice, ...]) -> Array:
            colors = self._colors(level[window[:2]])
            return colors[..., window[2]] if colors.ndim == 3 else colors

        return DiskArray(level.path, level.shape[:2] + one_pixel.shape[2:], one_pixel.dtype, fetch)

    def _colors(self, samples: Array) -> Array:
        page, white = self.page, _white(self.page, samples.dtype)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            colors = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            colors = colors if np.ptp(colors, axis=1).any() else colors[:, 0]
            return np.asarray(colors.astype(np.uint8)[samples[..., 0]])
        if page.photometric == PHOTOMETRIC.SEPARATED:
            return from_cmyk(samples, white)
        count = 3 if samples.shape[2] > 2 else 1
        shown, extra = samples[..., :count], samples[..., count : count + 1]
        if self.is_ycbcr:
            shown = from_ycbcr(shown, white)
        elif page.photometric == PHOTOMETRIC.MINISWHITE and shown.dtype.kind == "u":
            shown = white - shown
        if extra.size and any(page.extrasamples[:1]):
            premultiplied = page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA
            shown = on_white(np.dstack([shown, extra]), white, premultiplied=premultiplied)
        if shown.dtype == np.uint8 and white < 255:
            shown = shown * (255 // white)
        return shown if count == 3 else shown[..., 0]


@contextmanager
def open_tiff(path: Path, **options: Any) -> Iterator[Any]:
    """tifffile only logs that a file is cut short, and goes on with zeros or fewer pages."""
    complaints: list[logging.LogRecord] = []
    token = _complaints.set(complaints)
    try:
        with reading(path), tifffile.TiffFile(path, **options) as tiff:
            yield tiff
            texts = (record.getMessage() for record in complaints)
            if any(_SIGN_OF_LOSS.search(text) and not _VENDOR_TAG.search(text) for text in texts):
                raise EOFError
    finally:
        _complaints.reset(token)


def list_images(path: Path, *, is_picture: bool = False) -> list[TiffImage]:
    """The main one first, and never a slide's label or its photograph, which show whose it is.

    The tiles that a file lacks are white in a picture, and otherwise 0.
    """
    with open_tiff(path) as tiff:
        every = tiff.series
        if (
            len(every) > 1
            and tiff.is_shaped
            and {one.shape for one in every} == {tiff.pages[0].shape}
        ):
            # A stack that was saved slice by slice claims to be so many separate pictures.
            with open_tiff(path, is_shaped=False) as plain:
                return [_describe(path, plain, 0, is_picture)]
        named = [at for at, one in enumerate(every) if not _SIDE_PICTURE.search(one.name)]
        sizes = {at: pixel_size(tiff, at)[2] for at in named or [0]}
        coarse = _OVERVIEW_PIXEL_RATIO * min(filter(None, sizes.values()), default=math.inf)
        order = sorted(sizes, key=lambda at: (sizes[at] > coarse, -math.prod(every[at].shape)))
        # Converters drop those names, so only gray OME images are trusted to be what they seem.
        trusted = [at for at in order if tiff.is_ome and not _may_be_photo(every[at])]
        return [_describe(path, tiff, at, is_picture) for at in dict.fromkeys([order[0], *trusted])]


def pixel_size(tiff: Any, index: int = 0) -> tuple[float, float, float]:
    """Millimeters between slices, rows and columns; 0 where the file does not say."""
    page = tiff.series[index].keyframe
    sizes = [0.0, 0.0, 0.0]
    if tiff.is_ome:
        pixels = _ome_image(tiff, index).findall("{*}Pixels")[0]
        sizes = [
            float(pixels.get(f"PhysicalSize{axis}", 0))
            * (mm_per(pixels.get(f"PhysicalSize{axis}Unit", "µm")) or 0)
            for axis in "ZYX"
        ]
    elif found := re.search(r"\|\s*MPP *= *([\d.,]+)", page.description):
        sizes[1:] = [float(found[1].replace(",", ".")) / 1000] * 2
    elif tiff.is_imagej and "unit" in tiff.imagej_metadata:
        sizes = _imagej_size(tiff.imagej_metadata, _resolution(page))
    elif inches := _INCHES_PER_UNIT.get(page.resolutionunit):
        sizes[1:] = [mm_from_dpi(count / inches) for count in _resolution(page)]
    slices, rows, columns = (size if 0 < size < math.inf else 0.0 for size in sizes)
    return slices, rows, columns


def _resolution(page: Any) -> list[float]:
    """Rows and columns per unit."""
    ratios = (page.tags.valueof(name, (0, 1)) for name in ("YResolution", "XResolution"))
    return [ratio[0] / ratio[1] if ratio[1] else 0 for ratio in ratios]


def _imagej_size(fields: dict[str, Any], resolution: list[float]) -> list[float]:
    units = [
        mm_per(str(fields.get(key, fields["unit"]))) or 0 for key in ("zunit", "yunit", "unit")
    ]
    sizes = [abs(fields.get("spacing", 0)) * units[0]]
    for unit, count in zip(units[1:], resolution, strict=True):
        size = unit / count if count else 0
        # Inches and centimeters are what ImageJ makes of a print resolution.
        sizes.append(mm_from_dpi(25.4 / size) if size and unit >= 10 else size)
    return sizes


def _ome_image(tiff: Any, index: int) -> ElementTree.Element:
    return ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image")[index]


def _may_be_photo(series: Any) -> bool:
    sizes = dict(zip(series.axes, series.shape, strict=True))
    return "S" in sizes or (sizes.get("C") == 3 and series.dtype == np.uint8)


def _describe(path: Path, tiff: Any, index: int, is_picture: bool) -> TiffImage:
    series = tiff.series[index]
    for level in series.levels:
        _check_whole(level)
    page = series.keyframe
    fill = _blank(page) if is_picture else 0
    return TiffImage(
        # Pages that a file does not explain are slices.
        axes=series.axes if "Z" in series.axes else re.sub("[IQ](?=YX)", "Z", series.axes),
        levels=[_open_level(path, tiff, series, at, fill) for at in range(len(series.levels))],
        spacing=pixel_size(tiff, index),
        description=_ome_image(tiff, index).findtext("{*}Description", "") if tiff.is_ome else "",
        files=[Path(part.parent.filehandle.path) for part in series] if series.is_multifile else [],
        page=page,
        is_ycbcr=_stays_ycbcr(page),
    )


def _white(page: Any, dtype: np.dtype[Any]) -> int:
    return white_of(dtype, page.bitspersample if isinstance(page.bitspersample, int) else None)


def _blank(page: Any) -> int:
    """The sample that shows as white."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return int(page.colormap.min(axis=0).argmax())
    is_ink = page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED)
    return 0 if is_ink else 1 if page.dtype == bool else _white(page, page.dtype)


def _stays_ycbcr(page: Any) -> bool:
    is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR or page.compression == 33003
    if not is_ycbcr or page.compression not in _JPEG_2000:
        return is_ycbcr and page.compression not in _JPEG
    # OpenJPEG converts a JP2 file, and a bare stream whose second component is subsampled.
    page.parent.filehandle.seek(page.dataoffsets[np.argmax(page.databytecounts)])
    start = page.parent.filehandle.read(48)
    return bool(start[:2] == b"\xff\x4f" and start[46] == 1)


def _check_whole(series: Any) -> None:
    if series.dataoffset is not None:
        ends = [(series.dataoffset + series.nbytes, series.keyframe)]
    else:
        ends = [(np.add(page.dataoffsets, page.databytecounts).max(), page) for page in series]
    if any(end > page.parent.filehandle.size for end, page in ends):
        raise EOFError


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _open_level(path: Path, tiff: Any, series: Any, at: int, fill: int) -> DiskArray:
    import zarr  # Slow to load, and PNG, JPEG and folders of slices do without it.

    level = series.levels[at]
    fields = tiff.imagej_metadata or {}
    # ImageJ stores signed and scaled values as unsigned ones, with a straight line to undo that.
    line = (fields.get("c1", 1), fields.get("c0", 0)) if fields.get("cf") == 0 else None
    dtype = np.dtype(np.float32 if line else np.uint8 if level.dtype == bool else level.dtype)
    store = series.aszarr(level=at, fillvalue=fill)
    pixels: Any = zarr.open(store, mode="r")
    version = _version(path)

    def fetch(window: tuple[slice, ...]) -> Array:
        if _version(path) != version:
            raise PlaqueError(f"{path} has changed since it was opened. Open it again.")
        # Closed after every read, or Windows would not let the file be moved or replaced.
        with _ONE_READER, closing(store):
            block = np.asarray(pixels[window], dtype)
        return block * line[0] + line[1] if line else block

    return DiskArray(path, level.shape, dtype, fetch)
