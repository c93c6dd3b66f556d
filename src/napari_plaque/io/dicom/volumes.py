"""DICOM series, offered like the volumes of any other format."""

from functools import partial
from pathlib import Path

from napari_plaque.core.progress import Progress
from napari_plaque.io.dicom.pixels import stream_series
from napari_plaque.io.dicom.privacy import opaque
from napari_plaque.io.dicom.series import list_series
from napari_plaque.io.entries import Entry


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    return [
        Entry(
            *(one.key, one.shown_description, one.shape, one.grid, one.problem),
            stream=partial(stream_series, one),
            exam=one.patient + one.exam,
            frame=opaque(one.header.text("FrameOfReferenceUID")),
        )
        for one in list_series(path, progress)
    ]


def list_files(path: Path) -> list[Path]:
    return sorted({file for series in list_series(path) for file in series.files})
