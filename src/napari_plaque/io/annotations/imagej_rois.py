"""ImageJ's .roi files, and the .zip files of its ROI Manager."""

import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import numpy as np
import shapely
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.annotations.drawings import (
    MAX_OUTLINE_MB,
    Drawing,
    Drawn,
    ellipse,
    enclosed,
    rectangle,
)
from napari_plaque.io.annotations.points import Landmarks, check_one_slice
from napari_plaque.io.small_files import check_megabytes, read_bytes

MAX_ROIS = 50_000

_LINES = (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE)
# The ROI Manager's own names: slice (in a stack), y, x, and a count if that is taken.
_AUTOMATIC_NAME = re.compile(r"(?:(\d{4,})-)?\d{4,}-\d{4,}(?:-\d{1,3})?")
# The steps of a composite's path: move, line, two kinds of curve, close.
_MOVE = 0
_POINTS_IN_STEP = {_MOVE: 1, 1: 1, 2: 2, 3: 3, 4: 0}


def read_roi_areas(path: Path) -> list[Drawn]:
    drawn: list[Drawn] = []
    for roi in _read_rois(path):
        if roi.roitype == ROI_TYPE.POINT:
            drawn += ["point"] * roi.n_coordinates
        elif roi.roitype in _LINES:
            drawn.append("line")
        elif roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
            drawn.append("caption")
        else:
            name = "" if _AUTOMATIC_NAME.fullmatch(roi.name) else roi.name.strip()
            drawn.append(Drawing(name or str(roi.group or ""), _shape(roi), _slice(roi)))
    return drawn


def read_roi_points(path: Path) -> Landmarks:
    """Unlike its areas, ImageJ's points count from the middle of the top left pixel."""
    points, names, left_out = [], [], []
    slices: set[int] = set()
    for roi in _read_rois(path):
        if roi.roitype != ROI_TYPE.POINT:
            left_out.append(roi.name or roi.roitype.name.lower())
            continue
        for number, point in enumerate(roi.coordinates(), 1):
            points.append(point)
            names.append(roi.name if roi.n_coordinates == 1 else f"{roi.name} {number}".strip())
        positions = roi.counter_positions
        if positions is not None and positions.any():
            slices.update(positions[positions > 0] - 1)
        elif (index := _slice(roi)) is not None:
            slices.add(index)
    check_one_slice(slices)
    return Landmarks(np.reshape(points, (-1, 2)).astype(float), tuple(names), None, tuple(left_out))


def _read_rois(path: Path) -> Iterator[ImagejRoi]:
    if path.suffix.lower() != ".zip":
        yield ImagejRoi.frombytes(read_bytes(path, MAX_OUTLINE_MB))
        return
    check_megabytes(path, path.stat().st_size, MAX_OUTLINE_MB)
    with ZipFile(path) as archive:
        # macOS adds a hidden twin of every file.
        members = [
            (member, name.stem)
            for member in archive.infolist()
            if (name := PurePosixPath(member.filename)).suffix.lower() == ".roi"
            and not name.name.startswith("._")
        ]
        if not members:
            raise PlaqueError("it holds neither DICOM files nor ImageJ ROIs. Unpack it first.")
        if len(members) > MAX_ROIS:
            raise PlaqueError(
                f"it holds {len(members):,} ImageJ ROIs. "
                f"Save at most {MAX_ROIS:,} with More > Save in the ROI Manager."
            )
        check_megabytes(path, sum(member.file_size for member, _ in members), MAX_OUTLINE_MB)
        for member, stem in members:
            with archive.open(member) as file:
                # Bounded, in case the archive understates the size.
                roi = ImagejRoi.frombytes(file.read(member.file_size))
            roi.name = roi.name or stem
            yield roi


def _slice(roi: ImagejRoi) -> int | None:
    named = _AUTOMATIC_NAME.fullmatch(roi.name)
    number = roi.z_position or roi.position or int(named[1] or 0 if named else 0)
    return number - 1 if number > 0 else None


def _shape(roi: ImagejRoi) -> shapely.Geometry:
    if roi.multi_coordinates is not None:
        rings = map(enclosed, _rings(roi.multi_coordinates))
        return reduce(shapely.symmetric_difference, rings, shapely.Polygon())
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        vertices = np.asarray(roi.coordinates(), dtype=float)
        return enclosed(_spline(vertices) if roi.options & ROI_OPTIONS.SPLINE_FIT else vertices)
    left, top, right, bottom = map(float, (roi.left, roi.top, roi.right, roi.bottom))
    if roi.subpixelrect:
        left, top, right, bottom = roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd
    if roi.roitype == ROI_TYPE.OVAL:
        return ellipse(left, top, right, bottom)
    if (arc := roi.rounded_rect_arc_size) <= 0:
        return rectangle(left, top, right, bottom)
    wide, high = min(arc, right - left), min(arc, bottom - top)
    corners = [
        ellipse(x, y, x + wide, y + high)
        for x in (left, right - wide)
        for y in (top, bottom - high)
    ]
    return shapely.GeometryCollection(corners).convex_hull


def _rings(path: Floats) -> list[list[Floats]]:
    """The closed strokes of a composite. roifile's own walk refuses curves."""
    rings: list[list[Floats]] = []
    at = 0
    while at < len(path):
        step, count = int(path[at]), _POINTS_IN_STEP[int(path[at])]
        points = path[at + 1 : at + 1 + 2 * count].reshape(count, 2)
        at += 1 + 2 * count
        if step == _MOVE:
            rings.append([])
        rings[-1].extend(_bezier([rings[-1][-1], *points]) if count > 1 else points)
    return rings


def _bezier(controls: list[Floats]) -> Floats:
    from scipy.interpolate import BPoly

    return np.asarray(BPoly(np.array(controls)[:, np.newaxis], [0, 1])(np.linspace(0, 1, 33)[1:]))


def _spline(knots: Floats) -> Floats:
    """After Fit Spline the file holds only the handles, and the curve runs through them."""
    from scipy.interpolate import CubicSpline

    if len(knots) < 3:
        return knots
    closed = np.vstack([knots, knots[0]])
    steps = np.sqrt(np.linalg.norm(np.diff(closed, axis=0), axis=1)).clip(0.001)
    along = np.append(0, steps.cumsum())
    curve = CubicSpline(along, closed, bc_type="periodic")
    return np.asarray(curve(np.linspace(0, along[-1], 16 * len(knots), endpoint=False)))
