"""DICOM as layers. Exports are often named after the patient, so no file name is passed on."""

from collections.abc import Sequence
from pathlib import Path

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.gui.files.images import volume_layer
from napari_plaque.gui.files.open_files import FILES, file_fingerprint
from napari_plaque.gui.layers.geometry import LayerData, WorldAxes
from napari_plaque.io.dicom.contrasts import propose_contrasts
from napari_plaque.io.dicom.series import Series, list_series
from napari_plaque.store.folders import children


class SeveralSeries(PlaqueError):
    """An export, from which the user has to choose."""

    def __init__(self, path: Path, series: Sequence[Series]) -> None:
        super().__init__(f"{path} holds {len(series)} DICOM series. Use Import to choose.")
        self.series = series


def dicom_layers(path: Path, axes: WorldAxes | None, progress: Progress) -> list[LayerData]:
    """One slice stands for its whole series, if that lies in a folder with no subfolders."""
    found = list_series(path, progress.part(0, 0.3))
    is_slice = path.is_file() and len(found) == 1 and found[0].shape[0] == 1
    if is_slice and not any(each.is_dir() for each in children(path.parent)):
        beside = list_series(path.parent, progress.part(0.3, 0.5))
        found = [each for each in beside if path in each.files] or found
    if len(found) > 1:
        raise SeveralSeries(path, found)
    return [series_layer(found[0], axes, progress.part(0.5, 1))]


def series_layer(series: Series, axes: WorldAxes | None, progress: Progress) -> LayerData:
    # pydicom is slow to import, and most files are not DICOM.
    from napari_plaque.io.dicom.pixels import read_series

    # A layer's name is stored with it, and a description may name the patient.
    name = next(iter(propose_contrasts([series])), f"series {series.key}")
    layer = volume_layer(read_series(series, progress), name, axes)
    layer[1]["metadata"][FILES] = frozenset(map(file_fingerprint, series.files))
    return layer
