"""The voxels of a listed series."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from typing import BinaryIO, cast

import numpy as np
from PIL import Image
from pydicom import dcmread, uid
from pydicom.dataset import Dataset
from pydicom.pixels.utils import iter_pixels

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import reorder, upright
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.dicom.codecs import plugin_for
from napari_plaque.io.dicom.files import FileOpener
from napari_plaque.io.dicom.frames import Frame
from napari_plaque.io.dicom.header import Header
from napari_plaque.io.dicom.privacy import quiet_pydicom, shown_name
from napari_plaque.io.dicom.series import Series, damaged

THUMBNAIL_PIXELS = 96


def read_series(series: Series, progress: Progress = SILENT) -> Volume:
    """The volume: in the stored type, or as float32 if the files state a rescale."""
    grid = _grid(series)
    pictures = []
    for picture in stream_series(series):
        pictures.append(picture)
        progress.report(len(pictures) / len(series.slices), f"Reading series {series.key}")
    return Volume(np.stack(pictures), grid)


def read_thumbnail(series: Series) -> Array:
    """The middle slice as uint8, upright and in its true proportions."""
    slices, rows, columns = series.shape
    middle = slices // 2
    plane = _grid(series).crop((slice(middle, middle + 1), slice(0, rows), slice(0, columns)))
    (picture,) = stream_series(series, [series.slices[middle]])
    shown = reorder(Volume(picture[None], plane), upright(plane).directions)
    extent = shown.grid.spacing[1:] * shown.grid.shape[1:]
    size = np.maximum(1, np.round(THUMBNAIL_PIXELS * extent / extent.max())).astype(int)
    image = Image.fromarray(np.nan_to_num(shown.data[0].astype(np.float32)))
    small = np.array(image.resize(size[::-1].tolist(), Image.Resampling.NEAREST), float)
    low, high = np.percentile(small, (0.5, 99.5))
    return np.asarray(255 * ((small - low) / (high - low or 1)).clip(0, 1)).astype(np.uint8)


def _grid(series: Series) -> Grid:
    if series.grid is None:
        raise PlaqueError(series.problem)
    return series.grid


def stream_series(series: Series, only: Sequence[Frame] = ()) -> Iterator[Array]:
    """The slices in order, or `only` these, with one in memory at a time."""
    with closing(FileOpener()) as opener, quiet_pydicom():
        for header, in_file in groupby(only or series.slices, lambda part: part.header):
            parts = list(in_file)
            try:
                pictures = _decode_frames(header, [part.index for part in parts], opener)
                for part, picture in zip(parts, pictures, strict=True):
                    if (part.slope, part.intercept) != (1, 0):
                        picture = (picture * part.slope + part.intercept).astype(np.float32)
                    yield picture.reshape(series.shape[1:])
            # pydicom's errors quote header values and whole paths, so none is passed on.
            except NotImplementedError:
                raise PlaqueError(
                    f"{series.title} is stored in a way that cannot be decoded, as in "
                    f"{shown_name(header)}. Export it again without compression."
                ) from None
            except MemoryError:
                raise
            except Exception:
                raise PlaqueError(f"{series.title} {damaged(header)}") from None


def _decode_frames(header: Header, frames: list[int], opener: FileOpener) -> Iterator[Array]:
    # A file without the preamble states no syntax; its pixels are plain in any case.
    syntax = uid.UID(header.text("TransferSyntaxUID") or uid.ImplicitVRLittleEndian)
    with opener.open(header.path) as opened:
        file, dataset = cast(BinaryIO, opened), Dataset()
        # Only a deflated file cannot be read frame by frame.
        if is_deflated := syntax == uid.DeflatedExplicitVRLittleEndian:
            dataset = dcmread(file)
        for picture in iter_pixels(
            dataset if is_deflated else file,
            ds_out=dataset,
            indices=frames,
            decoding_plugin=plugin_for(syntax),
            transfer_syntax_uid=syntax,
        ):
            if "ModalityLUTSequence" in dataset:
                raise NotImplementedError
            yield picture.astype(picture.dtype.newbyteorder("="), copy=False)
