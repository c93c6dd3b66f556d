"""Read and write points in whichever format the file has."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike
from napari_plaque.io.annotations.point_tables import (
    bigwarp_pairs,
    is_pair,
    is_point_header,
    table_points,
)
from napari_plaque.io.annotations.points import Landmarks
from napari_plaque.io.annotations.slicer_markups import (
    fcsv_points,
    is_fcsv_header,
    read_markups,
    write_markups,
)
from napari_plaque.io.entries import reading
from napari_plaque.io.tables import read_table, write_table

__all__ = ["LANDMARK_SUFFIXES", "Landmarks", "read_landmarks", "write_points"]

LANDMARK_SUFFIXES = (".csv", ".tsv", ".txt", ".fcsv", ".json", ".roi", ".zip")


def read_landmarks(path: PathLike, *, image_axes: bool = False) -> Landmarks:
    """The points in a file; there is at least one.

    Args:
        path: The file.
        image_axes: Accept BigWarp's 3D pairs, which lie along each image's axes, not in the
            patient.
    """
    path = Path(path)
    with reading(path):
        landmarks = _read(path)
    if not len(landmarks.points):
        raise PlaqueError(f"{path} holds no points that are placed and active. Add some.")
    if not np.isfinite(landmarks.points).all():
        raise PlaqueError(f"{path} has a coordinate that is not a number. Save the points again.")
    if landmarks.partners is not None and landmarks.points.shape[1] == 3 and not image_axes:
        raise PlaqueError(
            f"{path} holds 3D BigWarp landmarks, which do not say where they lie in the patient. "
            "Place the points in napari or 3D Slicer."
        )
    return landmarks


def write_points(
    points: ArrayLike,
    names: Sequence[str] | None,
    path: PathLike,
    *,
    partners: ArrayLike | None = None,
) -> None:
    """Write points as .csv, or those in the patient also as Slicer's .mrk.json.

    Args:
        points: (n, 2) pixels or (n, 3) patient mm.
        names: One for each point, or None.
        path: The new file.
        partners: Go into a table's columns moving_x and moving_y.
    """
    path = Path(path)
    places = np.asarray(points, dtype=float)
    if places.ndim != 2 or places.shape[1] not in (2, 3):
        raise ValueError(f"Points must have shape (n, 2) or (n, 3), not {places.shape}.")
    names = [""] * len(places) if names is None else names
    if path.suffix.lower() == ".csv":
        axes = [*"xyz"[: places.shape[1]]]
        if partners is not None:
            places = np.hstack([places, partners])
            axes += [f"moving_{axis}" for axis in axes]
        rows = [(*point, name) for point, name in zip(places.tolist(), names, strict=True)]
        columns = [*axes, *["name"] * any(names)]
        write_table(path, columns, (row[: len(columns)] for row in rows))
    elif path.name.lower().endswith(".mrk.json") and places.shape[1] == 3:
        write_markups(places, names, path)
    else:
        raise PlaqueError(
            f"Cannot write these points as {path.name}. "
            "End the name in .csv or, for points in a volume, in .mrk.json."
        )


def _read(path: Path) -> Landmarks:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return read_markups(path)
    if suffix in (".roi", ".zip"):
        from napari_plaque.io.annotations.imagej_rois import read_roi_points

        return read_roi_points(path)
    if (table := read_table(path, is_fcsv_header)) is not None:
        return fcsv_points(table)
    # An .fcsv file whose own header is lost must not pass for a table in LPS.
    if suffix == ".fcsv":
        raise PlaqueError('the line "# columns = id,x,y,z" is missing. Save it from 3D Slicer.')
    if (table := read_table(path, is_point_header)) is not None:
        return table_points(table)
    if (table := read_table(path, is_pair)) is not None:
        return bigwarp_pairs(table)
    raise PlaqueError(
        "no row names the columns x and y. Put x,y (pixels) or x,y,z (patient mm, LPS) "
        "above the points, and save the table as CSV."
    )
