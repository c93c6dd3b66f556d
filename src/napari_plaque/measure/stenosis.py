"""Stenosis and remodeling against the slice that the reader calls normal."""

from collections.abc import Sequence

import numpy as np

from napari_plaque.measure.branching import Branching
from napari_plaque.measure.slices import MeasuredSlice
from napari_plaque.measure.values import Values

# Healthy lumens differ in width by this many percent from slice to slice.
USUAL_LOSS = 15.0
# A reference lies in the plaque if its wall is this much thicker than the branch's thinnest.
USUAL_THICKENING_MM = 1.0


def compare_with_reference(
    slices: Sequence[MeasuredSlice], reference: int | None, branching: Branching
) -> Values:
    """Adds each slice's own ratios to it, and returns those of the artery."""
    main = [each for each in slices if each.is_main]
    normal = next((each for each in main if each.index == reference), None)
    values = Values(reference_slice=reference)
    if normal is None or not normal.values.get("lumen_area_mm2"):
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
    if _thickness(lesion := max(main, key=_thickness)):
        values["remodeling_index"] = lesion.values["remodeling_index"]
        values.flag("the reference slice is the thickest", lesion is normal)
        values.flag("remodeling compares two branches", lesion.branch != normal.branch)
    whole = [each for each in main if not each.wall.is_cut]
    before = [each for each in whole if (each.index - normal.index) * (branching.distal or 0) <= 0]
    beyond = [each for each in whole if each not in before]
    if why := _why_no_nascet(normal, before, beyond):
        values.lack(why)
        return values
    values["nascet_percent"] = max(_losses(before))
    values["area_stenosis_percent"] = max(
        _loss(each, normal, "lumen_area", "mm2") or 0.0 for each in before
    )
    values.flag("the reference slice is taken to be distal", branching.distal is None)
    values.flag("the lumen narrows beyond the reference slice", max(_losses(beyond)) > USUAL_LOSS)
    return values


def _why_no_nascet(
    normal: MeasuredSlice, before: Sequence[MeasuredSlice], beyond: Sequence[MeasuredSlice]
) -> str | None:
    every = [*before, *beyond]
    if any(each.wall.is_occluded for each in every):
        return "the artery is occluded, which NASCET does not grade"
    if any(each.values["stenosis_percent"] is None for each in every):
        return "a slice has no lumen: occluded, or not drawn"
    if normal.branch == "common":
        return "NASCET needs a reference distal to the lesion, in the internal carotid"
    if max(_losses(beyond)) > max(USUAL_LOSS, *_losses(before)):
        return "NASCET needs a reference distal to the narrowest slice"
    usual = min(filter(None, map(_thickness, every)), default=np.inf)
    is_thick = _thickness(normal) > usual + USUAL_THICKENING_MM
    is_narrowest = not max(_losses(before)) and min(_losses(every)) < -USUAL_LOSS
    if min(_losses(beyond)) < -2 * USUAL_LOSS or (is_thick and is_narrowest):
        return "NASCET needs a normal reference, and this one lies in the stenosis"
    return None


def _losses(slices: Sequence[MeasuredSlice]) -> list[float]:
    return [0.0, *(each.values["stenosis_percent"] for each in slices)]


def _thickness(each: MeasuredSlice) -> float:
    return each.grade_inputs.thickness or 0.0


def _ratio(each: MeasuredSlice, normal: MeasuredSlice, quantity: str, unit: str) -> float | None:
    value, usual = each.values.best(quantity, unit), normal.values.best(quantity, unit)
    return value / usual if value is not None and usual else None


def _loss(each: MeasuredSlice, normal: MeasuredSlice, quantity: str, unit: str) -> float | None:
    ratio = _ratio(each, normal, quantity, unit)
    return None if ratio is None else 100 * (1 - ratio)
