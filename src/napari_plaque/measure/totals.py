"""One artery's row, from the rows of its slices."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from napari_plaque.core.settings import Settings
from napari_plaque.core.tissues import slug
from napari_plaque.measure.branching import Branching
from napari_plaque.measure.grades import GradeInputs, suggest_plaque_rads
from napari_plaque.measure.slice_geometry import SliceGeometry
from napari_plaque.measure.slices import MeasuredSlice, ReaderInput
from napari_plaque.measure.values import Values

_EXTREMES: dict[str, Callable[..., float | None]] = {
    "max_thickness_mm": max,
    "max_thickness_corrected_mm": max,
    "eccentricity": max,
    "nwi": max,
    "lipid_arc_deg": max,
    "slant_deg": max,
    "min_cap_mm": min,
    "min_cap_corrected_mm": min,
    "lumen_area_mm2": min,
    "lumen_width_mm": min,
}


def measure_totals(
    slices: Sequence[MeasuredSlice],
    branching: Branching,
    geometry: SliceGeometry,
    settings: Settings,
    reader: ReaderInput,
) -> Values:
    """Volumes hold every branch. Extremes and grades leave out the external carotid."""
    whole = [each for each in slices if not each.wall.is_cut]
    main = [each for each in whole if each.is_main]
    count = len({each.index for each in whole})
    values = Values(
        slices=count,
        length_mm=count * geometry.slice_distance,
        bifurcation_slice=branching.bifurcation,
    )
    values.flags += branching.flags
    if not whole:
        values.lack("no slice can be measured")
    _add_volumes(values, whole, settings, geometry.slice_distance)
    _add_bridged(values, whole, reader, geometry.slice_distance)
    if not geometry.grid.has_thickness:
        for column in [name for name in values if name.endswith("_mm3") or name == "length_mm"]:
            del values[column]
        values.lack("the image's file gives no slice thickness")
    for name, pick in _EXTREMES.items():
        column = name if name.startswith(("min_", "max_")) else f"{pick.__name__}_{name}"
        values[column] = pick(_present(main, name), default=None)
    if means := _present(main, "mean_thickness_mm"):
        values["mean_thickness_mm"] = float(np.mean(means))
        values["max_thickness_slice"] = _slice_with(main, "max_thickness_mm", values)
    values["min_cap_slice"] = _slice_with(main, "min_cap_mm", values)
    values["below_resolution"] = _below_resolution(main, values)
    _add_grade(values, main, settings, reader)
    overall, _ = suggest_plaque_rads(_worst(whole), reader.findings, settings.measure)
    is_worse = (overall or 0) > (values["plaque_rads_suggested"] or 0)
    values.flag(f"with the external carotid, the rule would give Plaque-RADS {overall}", is_worse)
    return values


def _present(slices: Iterable[MeasuredSlice], column: str) -> list[float]:
    return [value for each in slices if (value := each.values.get(column)) is not None]


def _slice_with(slices: Sequence[MeasuredSlice], column: str, values: Values) -> int | None:
    having = (each for each in slices if column in each.values)
    return next((each.index for each in having if each.values[column] == values[column]), None)


def _below_resolution(main: Sequence[MeasuredSlice], values: Values) -> str | None:
    """An extreme is as resolved as the slice that it comes from."""
    columns = {"min_cap_mm": "min_cap_mm", "max_thickness_mm": "max_thickness_mm"}
    columns["lumen_width_mm"] = "min_lumen_width_mm"
    small = {
        column: None
        for name, column in columns.items()
        for each in main
        if name in (each.values["below_resolution"] or "") and each.values[name] == values[column]
    }
    return " ".join(small) or None


def _add_volumes(
    values: Values, slices: Sequence[MeasuredSlice], settings: Settings, step: float
) -> None:
    def add(column: str, part: str, among: Sequence[MeasuredSlice] = slices) -> None:
        if areas := _present(among, f"{part}_area_mm2"):
            values[column] = sum(areas) * step

    labelled = [each for each in slices if each.values.get("wall_area_mm2")]
    for part in ("lumen", "wall", "vessel", "unlabelled", "artifact"):
        add(f"{part}_volume_mm3", part)
    for branch in ("common", "internal", "external"):
        for part in ("lumen", "wall"):
            add(f"{branch}_{part}_volume_mm3", part, [s for s in slices if s.branch == branch])
    if both := [each for each in slices if "nwi" in each.values]:
        values["nwi"] = sum(_present(both, "wall_area_mm2")) / sum(
            _present(both, "vessel_area_mm2")
        )
    if 0 < 2 * len({each.index for each in both}) < len({each.index for each in labelled}):
        for column in [name for name in values if re.search("(lumen|vessel)_volume|^nwi$", name)]:
            del values[column]
        values.lack("most slices have no lumen")
    if len(_present(labelled, "mprage_hemorrhage_area_mm2")) == len(labelled):
        add("mprage_hemorrhage_volume_mm3", "mprage_hemorrhage")
    tissues = [slug(name) for name in settings.tissues.values()]
    labelled = [s for s in labelled if any(f"{name}_area_mm2" in s.values for name in tissues)]
    total = sum(sum(_present(labelled, f"{name}_area_mm2")) for name in tissues) * step
    for name in (*tissues, "total_core"):
        # A tissue that was looked for on some slices only has no total.
        if labelled and len(_present(labelled, f"{name}_area_mm2")) == len(labelled):
            add(f"{name}_volume_mm3", name)
            if name in tissues:
                values[f"{name}_percent"] = 100 * values[f"{name}_volume_mm3"] / total


def _add_bridged(
    values: Values, slices: Sequence[MeasuredSlice], reader: ReaderInput, step: float
) -> None:
    areas: dict[int, float] = defaultdict(float)
    for each in slices:
        if "wall_area_mm2" in each.values:
            areas[each.index] += each.values["wall_area_mm2"]
    if areas:
        span = np.setdiff1d(
            np.arange(min(areas), max(areas) + 1), [*reader.excluded, *reader.unseen]
        )
        filled = np.interp(span, list(areas), list(areas.values()))
        values["bridged_wall_volume_mm3"] = float(filled.sum()) * step


def _add_grade(
    values: Values, main: Sequence[MeasuredSlice], settings: Settings, reader: ReaderInput
) -> None:
    suggested, rule = suggest_plaque_rads(_worst(main), reader.findings, settings.measure)
    if rule.startswith("hemorrhage") and not _present(main, "hemorrhage_area_mm2"):
        rule += ", by the MPRAGE threshold"
    values.update(
        reader.findings,
        plaque_rads=reader.plaque_rads or suggested,
        plaque_rads_by="reader" if reader.plaque_rads else suggested and "rule",
        plaque_rads_suggested=suggested,
        plaque_rads_rule=rule,
    )


def _worst(slices: Sequence[MeasuredSlice]) -> GradeInputs:
    seen = [each.grade_inputs for each in slices]
    largest = (
        max((value for each in seen if (value := each[at]) is not None), default=None)
        for at in range(len(GradeInputs._fields))
    )
    return GradeInputs(*largest)
