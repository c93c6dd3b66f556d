"""3D Slicer's points: .fcsv and .mrk.json."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import write_text
from napari_plaque.io.annotations.points import RAS_TO_LPS, Landmarks
from napari_plaque.io.image_geometry import mm_per
from napari_plaque.io.small_files import read_text
from napari_plaque.io.tables import MAX_TABLE_MB, Row, Table

# Slicer reads the format's version from this address, and does not fetch it.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.0.json#"
)
_SIGNS_TO_LPS = {"RAS": RAS_TO_LPS, "0": RAS_TO_LPS, "LPS": (1, 1, 1), "1": (1, 1, 1)}
# Newer .fcsv files say, in a column that the header does not name, whether a point is placed.
_STATUS_COLUMN, _PLACED = 14, ("", "2")


def is_fcsv_header(row: Row) -> bool:
    return row.keys[:4] == ["columns_id", "x", "y", "z"]


def fcsv_points(table: Table) -> Landmarks:
    title = "\n".join(" ".join(row.cells) for row in table.title)
    system = re.search(r"CoordinateSystem *= *(\w+)", title, re.IGNORECASE)
    label = table.column("label") or 0
    rows = [row for row in table.rows if row[_STATUS_COLUMN] in _PLACED]
    return Landmarks(
        table.numbers([1, 2, 3], rows) * _signs(system[1] if system else ""),
        tuple(row[label] for row in rows),
        left_out=tuple(row[label] for row in table.rows if row[_STATUS_COLUMN] not in _PLACED),
    )


def read_markups(path: Path) -> Landmarks:
    content = json.loads(read_text(path, MAX_TABLE_MB))
    if "markups" not in content:
        raise PlaqueError("it holds no 3D Slicer markups. Save the point list as .mrk.json.")
    points, names, left_out = [], [], []
    for markup in content["markups"]:
        unit = markup.get("coordinateUnits", "mm")
        length = mm_per(unit if isinstance(unit, str) else unit[0])
        if length is None:
            raise PlaqueError("the points' unit is not a length. Save them in millimeters.")
        to_lps = _signs(markup.get("coordinateSystem", "LPS")) * length
        for point in markup.get("controlPoints", []):
            name = str(point.get("label", ""))
            if point.get("positionStatus", "defined") == "defined" and "position" in point:
                points.append(np.array(point["position"], dtype=float).reshape(3) * to_lps)
                names.append(name)
            else:
                left_out.append(name)
    return Landmarks(np.reshape(points, (-1, 3)), tuple(names), left_out=tuple(left_out))


def write_markups(points: Floats, names: Sequence[str], path: Path) -> None:
    controls = [
        {"id": str(number), "label": name, "position": point, "positionStatus": "defined"}
        for number, (name, point) in enumerate(zip(names, points.tolist(), strict=True), 1)
    ]
    for control, point in zip(controls, points, strict=True):
        if not np.isfinite(point).all():
            del control["position"]
            control["positionStatus"] = "undefined"
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": controls}
    write_text(path, json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2))


def _signs(system: str) -> Floats:
    if system.upper() not in _SIGNS_TO_LPS:
        raise PlaqueError(
            "the coordinate system is not given as LPS or RAS, so left and right are not known. "
            "Save the points again from 3D Slicer."
        )
    return np.array(_SIGNS_TO_LPS[system.upper()], dtype=float)
