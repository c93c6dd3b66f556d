"""DICOM SEG and RTSTRUCT files as one volume of labels.

highdicom's reader of SEG fails on files in public archives that do not index their segments.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
from pydicom import dcmread, uid
from pydicom.dataset import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info, read_partial
from pydicom.pixels.utils import pixel_array

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.polygons import fill_ring
from napari_plaque.core.progress import Progress
from napari_plaque.io.dicom.codecs import plugin_for
from napari_plaque.io.dicom.frames import frames_of, number
from napari_plaque.io.dicom.header import read_headers
from napari_plaque.io.dicom.privacy import quiet_pydicom
from napari_plaque.io.dicom.series import series_in
from napari_plaque.io.dicom.stacks import grid_of
from napari_plaque.io.entries import Entry, check_size
from napari_plaque.io.volumes.segments import Segment, merge_layers

# The grid, and an array on it for each segment's number.
_Layers: TypeAlias = tuple[Grid, dict[int, Array]]

_LABEL_MAP_STORAGE = "1.2.840.10008.5.1.4.1.1.66.7"
_CLASSES = (uid.SegmentationStorage, _LABEL_MAP_STORAGE, uid.RTStructureSetStorage)
# Files round positions: by this share of a slice, or by this length where none is known.
_ON_SLICE = 0.1
_SAME_PLANE_MM = 0.05
# Contours whose image is not at hand are filled on this many pixels across.
_OWN_PIXELS = 512


def list_files(path: Path) -> list[Path]:
    """The mask, which may lie alone in a folder; empty if it is none."""
    files = list(islice(_visible(path), 2)) if path.is_dir() else [path]
    with suppress(Exception), quiet_pydicom():
        (file,) = files
        try:
            stated = read_file_meta_info(file).MediaStorageSOPClassUID
        except InvalidDicomError:
            # Some planning systems write no preamble.
            with file.open("rb") as opened:
                stated = read_partial(opened, lambda tag, *_: tag > 0x80016, force=True).SOPClassUID
        return files if stated in _CLASSES else []
    return []


@quiet_pydicom()
def read_segments(path: Path) -> list[Segment]:
    files = list_files(path)
    names = _names(dcmread(files[0], stop_before_pixels=True, force=True)) if files else {}
    return [Segment(name, 0, value) for value, name in enumerate(names.values(), 1)]


@quiet_pydicom()
def list_entries(path: Path, progress: Progress, images: Sequence[Grid] = ()) -> list[Entry]:
    """`images` are those that it may have been drawn on, if its own series is not beside it."""
    (file,) = list_files(path)
    dataset = dcmread(file, force=True)
    # The thickest slices that fit: on thinner ones, every other slice would stay empty.
    images = sorted(images, key=lambda grid: (-round(grid.spacing[0], 2), grid.pixel_area))
    images = [*_source_series(file, dataset), *images]
    fill = _from_frames if dataset.Modality == "SEG" else _from_contours
    grid, layers = fill(file, dataset, images)
    names = _names(dataset)
    segments = [Segment(name, index, index + 1) for index, name in enumerate(names.values())]
    arrays = [layers[key] * np.uint8(value) for value, key in enumerate(names, 1)]
    labels, _ = merge_layers(path, arrays, segments)
    return [Entry("1", "", grid.shape, grid, stream=lambda: labels)]


def _names(dataset: Dataset) -> dict[int, str]:
    if dataset.Modality == "SEG":
        segments = dataset.SegmentSequence
        return {one.SegmentNumber: one.SegmentLabel for one in segments if one.SegmentNumber}
    names = {int(roi.ROINumber): roi.get("ROIName", "") for roi in dataset.StructureSetROISequence}
    return {key: names[key] for key in _contours(dataset)}


def _contours(dataset: Dataset) -> dict[int, list[Dataset]]:
    """Points and open lines enclose nothing."""
    found = {
        int(roi.ReferencedROINumber): [
            contour
            for contour in roi.get("ContourSequence", ())
            if contour.ContourGeometricType.startswith("CLOSED")
            and contour.NumberOfContourPoints > 2
        ]
        for roi in dataset.get("ROIContourSequence", ())
    }
    if not any(found.values()):
        raise PlaqueError("It holds no closed contour. Export the structures that were drawn.")
    return {key: contours for key, contours in found.items() if contours}


def _from_frames(file: Path, dataset: Dataset, images: Sequence[Grid]) -> _Layers:
    (header,) = read_headers([file])
    frames = frames_of(header)
    try:
        plane = grid_of(frames[:1])
    except PlaqueError:
        raise PlaqueError("Its frames have no position. Export it with its image.") from None
    places = np.array([frame.position for frame in frames])
    # Empty frames are left out, so the gaps between the others may span several slices.
    steps = [
        number(header.attributes | header.frames[0], "SpacingBetweenSlices"),
        *(grid.spacing[0] for grid in images if _lies_on(places, grid, parallel_to=plane)),
        frames[0].slice_spacing,
    ]
    grid = _stack_through(places, plane, steps)
    indices = grid.map_patient_to_indices(places)
    if np.abs(indices[:, 1:]).max() > _ON_SLICE:
        raise PlaqueError("Its frames are shifted against each other. Export it as NIfTI or NRRD.")
    syntax = uid.UID(header.text("TransferSyntaxUID"))
    pictures = pixel_array(dataset, decoding_plugin=plugin_for(syntax)).reshape(-1, *grid.shape[1:])
    check_size(file, grid.shape)
    layers = {key: np.zeros(grid.shape, bool) for key in _names(dataset)}
    # A fractional segment counts where it is more likely than not.
    least = int(dataset.get("MaximumFractionalValue", 1)) / 2
    for picture, own, index in zip(pictures, header.frames, indices[:, 0].round(), strict=True):
        if dataset.SegmentationType == "LABELMAP":
            for key, layer in layers.items():
                layer[int(index)] |= picture == key
        else:
            key = int(number(header.attributes | own, "ReferencedSegmentNumber") or 0)
            layers[key][int(index)] |= picture > least
    return grid, layers


def _from_contours(file: Path, dataset: Dataset, images: Sequence[Grid]) -> _Layers:
    rings = [
        (key, np.array(contour.ContourData, float).reshape(-1, 3))
        for key, contours in _contours(dataset).items()
        for contour in contours
    ]
    points = np.concatenate([ring for _, ring in rings])
    grid = next((image for image in images if _lies_on(points, image)), None)
    grid = grid or _stack_through(points, _plane_around([ring for _, ring in rings]), [])
    check_size(file, grid.shape)
    layers = {key: np.zeros(grid.shape, bool) for key in dict(rings)}
    for key, ring in rings:
        indices = grid.map_patient_to_indices(ring)
        layers[key][round(indices[0, 0])] ^= fill_ring(indices[:, 1:], grid.shape[1:])
    return grid, layers


def _lies_on(points: Floats, grid: Grid, parallel_to: Grid | None = None) -> bool:
    """Whether every point lies in one of the grid's slices."""
    depths = grid.map_patient_to_indices(points)[:, 0]
    is_inside = 0 <= depths.round().min() <= depths.round().max() < grid.shape[0]
    is_parallel = abs((parallel_to or grid).directions[:, 0] @ grid.directions[:, 0]) > 0.999
    return bool(is_inside and is_parallel and np.abs(depths - depths.round()).max() < _ON_SLICE)


def _plane_around(rings: list[Floats]) -> Grid:
    """One slice of no thickness, parallel to the rings and wide enough for all of them."""
    axes = np.linalg.svd(np.concatenate([ring - ring.mean(0) for ring in rings]), False)[2]
    normal = axes[2] * np.sign(axes[2, np.abs(axes[2]).argmax()])
    across = np.eye(3)[np.argmax(np.abs(normal) < 0.7)]
    down = np.cross(normal, across) / np.linalg.norm(np.cross(normal, across))
    axes = np.array([normal, down, np.cross(down, normal)])
    places = np.concatenate(rings) @ axes.T
    pixel = np.ptp(places, axis=0)[1:].max() / _OWN_PIXELS
    affine = np.eye(4)
    affine[:3, :3] = axes.T * (1, pixel, pixel)
    affine[:3, 3] = (places.min(0) - (0, pixel / 2, pixel / 2)) @ axes
    return Grid((1, _OWN_PIXELS + 2, _OWN_PIXELS + 2), affine, has_thickness=False)


def _stack_through(points: Floats, plane: Grid, steps: Iterable[float | None]) -> Grid:
    """Slices like `plane` through all the points, the first of `steps` apart that fits them."""
    depths = np.sort((points - plane.affine[:3, 3]) @ plane.directions[:, 0])
    span, gaps = depths[-1] - depths[0], np.diff(depths)
    gaps = gaps[gaps > _SAME_PLANE_MM]
    for step in map(abs, filter(None, [*steps, gaps.min() if gaps.size else None])):
        count = round(span / step)
        even = span / count if count else step
        affine = plane.affine.copy()
        affine[:3, 0] = plane.directions[:, 0] * even
        affine[:3, 3] += plane.directions[:, 0] * depths[0]
        grid = Grid((count + 1, *plane.shape[1:]), affine)
        if abs(even / step - 1) < _ON_SLICE and _lies_on(points, grid):
            return grid
    if span < _SAME_PLANE_MM:
        return plane
    raise PlaqueError("Its slices are not parallel and evenly spaced. Export it as NIfTI or NRRD.")


def _source_series(file: Path, dataset: Dataset) -> Iterator[Grid]:
    """The series that it names, looked for in its folder and the folders in and beside that."""
    references = [*dataset.get("ReferencedSeriesSequence", ())] + [
        series
        for frame in dataset.get("ReferencedFrameOfReferenceSequence", ())
        for study in frame.get("RTReferencedStudySequence", ())
        for series in study.get("RTReferencedSeriesSequence", ())
    ]
    named = {series.get("SeriesInstanceUID") for series in references}
    home = file.absolute().parent
    for folder in dict.fromkeys([home, *_visible(home), *_visible(home.parent)]) if named else ():
        files = (path for path in _visible(folder) if path.is_file())
        first = list(islice(files, 3))
        exams = {header.text("StudyInstanceUID") for header in read_headers(first)}
        if dataset.get("StudyInstanceUID") in exams:
            for series in series_in([*first, *files]):
                if series.grid and series.header.text("SeriesInstanceUID") in named:
                    yield series.grid
                    return


def _visible(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from (path for path in folder.iterdir() if not path.name.startswith("."))
