"""The voxels of a listed series."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from pydicom import dcmread, uid
from pydicom.dataset import Dataset
from pydicom.pixels.decoders.base import get_decoder

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import reorder, upright
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.dicom.codecs import plugin_for
from napari_plaque.io.dicom.privacy import silence_pydicom
from napari_plaque.io.dicom.series import Series, Slice, damaged

THUMBNAIL_PIXELS = 96


def read_series(series: Series, progress: Progress = SILENT) -> Volume:
    """The volume: in the stored type, or as float32 if the files state a rescale."""
    grid = _grid(series)
    pictures = []
    for picture in _read_slices(series, series.slices):
        pictures.append(picture)
        progress.report(len(pictures) / len(series.slices), f"Reading series {series.key}")
    return Volume(np.stack(pictures), grid)


def stream_series(series: Series) -> Iterator[Array]:
    """The slices in order, with one file in memory at a time."""
    return _read_slices(series, series.slices)


def read_thumbnail(series: Series) -> Array:
    """The middle slice as uint8, upright and in its true proportions."""
    slices, rows, columns = series.shape
    middle = slices // 2
    plane = _grid(series).crop((slice(middle, middle + 1), slice(0, rows), slice(0, columns)))
    (picture,) = _read_slices(series, [series.slices[middle]])
    shown = reorder(Volume(picture[None], plane), upright(plane).directions)
    extent = shown.grid.spacing[1:] * shown.grid.shape[1:]
    size = np.maximum(1, np.round(THUMBNAIL_PIXELS * extent / extent.max())).astype(int)
    down, across = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(size, shown.grid.shape[1:], strict=True)
    )
    small = np.nan_to_num(shown.data[0][np.ix_(down, across)].astype(float))
    low, high = np.percentile(small, (0.5, 99.5))
    return np.asarray(255 * ((small - low) / (high - low or 1)).clip(0, 1)).astype(np.uint8)


def _grid(series: Series) -> Grid:
    if series.grid is None:
        raise PlaqueError(series.problem)
    return series.grid


def _read_slices(series: Series, slices: Sequence[Slice]) -> Iterator[Array]:
    silence_pydicom()
    for (path, name), in_file in groupby(slices, lambda part: (part.path, part.name)):
        try:
            dataset = dcmread(path, force=True)
            for part in in_file:
                picture = _decode(dataset, part.frame).reshape(series.shape[1:])
                if (part.slope, part.intercept) != (1, 0):
                    picture = (picture * part.slope + part.intercept).astype(np.float32)
                yield picture
        # pydicom's errors quote header values and whole paths, so none is passed on.
        except NotImplementedError:
            raise PlaqueError(
                f"{series.title} is stored in a way that cannot be decoded, as in {name}. "
                "Export it again without compression."
            ) from None
        except Exception:
            raise PlaqueError(f"{series.title} {damaged(name)}") from None


def _decode(dataset: Dataset, frame: int) -> Array:
    # A file without the preamble states no syntax; its pixels are plain in any case.
    syntax = dataset.file_meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    dataset.file_meta.TransferSyntaxUID = syntax
    if "ModalityLUTSequence" in dataset:
        raise NotImplementedError
    picture, _ = get_decoder(syntax).as_array(
        dataset, index=frame, decoding_plugin=plugin_for(syntax)
    )
    return picture.astype(picture.dtype.newbyteorder("="), copy=False)
