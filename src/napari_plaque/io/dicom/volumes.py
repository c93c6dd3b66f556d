"""DICOM series, offered like the volumes of any other format."""

from functools import partial
from pathlib import Path

from napari_plaque.core.arrays import Array
from napari_plaque.core.progress import Progress
from napari_plaque.io.dicom.pixels import read_series, stream_series
from napari_plaque.io.dicom.series import Series, list_series
from napari_plaque.io.entries import Entry


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    return [
        Entry(
            *(one.key, one.shown_description, one.shape, one.grid, one.problem),
            load=partial(_load, one),
            stream=partial(stream_series, one),
        )
        for one in list_series(path, progress)
    ]


def list_files(path: Path) -> list[Path]:
    return sorted({file for series in list_series(path) for file in series.files})


def _load(series: Series, progress: Progress) -> Array:
    return read_series(series, progress).data
