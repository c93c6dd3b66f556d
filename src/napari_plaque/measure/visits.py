"""Visits of one artery, compared over the stretch that all of them cover."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from napari_plaque.measure.values import Row, Values


def common_coverage(visits: Sequence[Sequence[Row]], parts: Iterable[str]) -> list[Values]:
    """Each visit's volumes, and their change since the first. A visit is its rows of slices.csv.

    A slice stands for the stretch halfway to its neighbors, and counts as far as that stretch of
    its branch is measured in every visit, so the visits may differ in their slice distance.
    """
    has_walls = all(any(row["wall_area_mm2"] for row in rows) for rows in visits)
    needed = "wall_area_mm2" if has_walls else "lumen_area_mm2"
    measured = [[row for row in rows if row[needed] is not None] for rows in visits]
    if any(row["from_bifurcation_mm"] is None for rows in measured for row in rows):
        return [_lacking("a visit has no bifurcation") for _ in visits]
    stretches = [
        stretch
        for name in ("common", "internal", "external")
        for stretch in _shared(measured, name)
    ]
    if not stretches:
        return [_lacking("the visits cover no common stretch") for _ in visits]
    lengths = [stop - start for start, stop, _ in stretches]
    main = [stop - start for start, stop, rows in stretches if rows[0]["branch"] != "external"]
    extent = {
        "common_from_mm": min(start for start, _, _ in stretches),
        "common_to_mm": max(stop for _, stop, _ in stretches),
        "common_length_mm": float(sum(main)),
    }
    compared = [Values(**extent) for _ in visits]
    parts = list(parts)
    for visit, values in enumerate(compared):
        rows = [covering[visit] for _, _, covering in stretches]
        for part in parts:
            areas: list[Any] = [row.get(f"{part}_area_mm2") for row in rows]
            if None in areas:
                values.lack("some volumes are not measured on every common slice")
                continue
            volume = sum(area * length for area, length in zip(areas, lengths, strict=True))
            values[f"{part}_volume_mm3"] = volume
            if visit and (first := compared[0].get(f"{part}_volume_mm3")) is not None:
                values[f"{part}_change_mm3"] = volume - first
        partial = any(
            row.get("unlabelled_area_mm2") or row.get("artifact_area_mm2") for row in rows
        )
        values.flag("part of the wall is unlabelled or artifact", partial)
        if values.get("vessel_volume_mm3"):
            values["nwi"] = values["wall_volume_mm3"] / values["vessel_volume_mm3"]
        thickness = (row["max_thickness_mm"] for row in rows if row["branch"] != "external")
        values["max_thickness_mm"] = max(filter(None, thickness), default=None)
    return compared


def _shared(visits: Sequence[Sequence[Row]], branch: str) -> list[tuple[float, float, list[Row]]]:
    """Each stretch of a branch that every visit covers, with the row that covers it in each."""
    spans = [
        (visit, row, *_span(row))
        for visit, rows in enumerate(visits)
        for row in rows
        if row["branch"] == branch
    ]
    found: dict[tuple[float, float], dict[int, Row]] = defaultdict(dict)
    for start, stop in pairwise(sorted({end for span in spans for end in span[2:]})):
        for visit, row, low, high in spans:
            if low <= start and stop <= high:
                found[start, stop][visit] = row
    return [
        (*ends, list(rows.values())) for ends, rows in found.items() if len(rows) == len(visits)
    ]


def _lacking(reason: str) -> Values:
    values = Values()
    values.lack(reason)
    return values


def _span(row: Row) -> tuple[float, float]:
    middle, half = row["from_bifurcation_mm"], row["slice_distance_mm"] / 2
    return round(middle - half, 2), round(middle + half, 2)
