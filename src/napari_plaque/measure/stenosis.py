"""Stenosis and remodeling against the slice that the reader calls normal."""

from collections.abc import Sequence

from napari_plaque.measure.branching import Branching
from napari_plaque.measure.slices import MeasuredSlice
from napari_plaque.measure.values import Values


def compare_with_reference(
    slices: Sequence[MeasuredSlice], reference: int | None, course: Branching
) -> Values:
    """Adds each slice's own ratios to it, and returns those of the artery."""
    main = [each for each in slices if each.is_main]
    normal = next((each for each in main if each.index == reference), None)
    values = Values(reference_slice=reference)
    if normal is None or normal.values.get("vessel_area_mm2") is None:
        reason = (
            "no reference slice" if reference is None else "the reference slice is not measured"
        )
        for lacking in (values, *(each.values for each in slices)):
            lacking.lack(reason)
        return values
    for each in slices:
        if each.is_main:
            each.values["remodeling_index"] = _ratio(each, normal, "vessel_area", "mm2")
            each.values["stenosis_percent"] = _loss(each, normal, "lumen_width", "mm")
        else:
            each.values.lack("the reference slice is of another branch")
    lesion = max(main, key=lambda each: each.values.best("max_thickness", "mm") or 0)
    values["remodeling_index"] = lesion.values["remodeling_index"]
    values.flag("the reference slice is the thickest", lesion is normal)
    values.flag("remodeling compares two branches", lesion.branch != normal.branch)
    narrowest = max(main, key=lambda each: each.values["stenosis_percent"] or 0)
    is_past = (narrowest.index - normal.index) * (course.distal or 0) > 0
    if normal.branch == "common" or (
        is_past and (lesion.index - normal.index) * (course.distal or 0) > 0
    ):
        values.lack("NASCET needs a reference distal to the lesion, in the internal carotid")
    elif any(each.values["stenosis_percent"] is None for each in main if not each.wall.is_cut):
        values.lack("a slice has no lumen: occluded, or not drawn")
    else:
        before = [each for each in main if (each.index - normal.index) * (course.distal or 0) <= 0]
        values["nascet_percent"] = max(each.values["stenosis_percent"] or 0.0 for each in before)
        values["area_stenosis_percent"] = max(
            _loss(each, normal, "lumen_area", "mm2") or 0.0 for each in before
        )
        values.flag("the reference slice is taken to be distal", course.distal is None)
    return values


def _ratio(each: MeasuredSlice, normal: MeasuredSlice, quantity: str, unit: str) -> float | None:
    value, usual = each.values.best(quantity, unit), normal.values.best(quantity, unit)
    return value / usual if value is not None and usual else None


def _loss(each: MeasuredSlice, normal: MeasuredSlice, quantity: str, unit: str) -> float | None:
    ratio = _ratio(each, normal, quantity, unit)
    return None if ratio is None else 100 * (1 - ratio)
