"""Suggested grades, each with the rule that fired. Neither scale defines numbers for all of it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias, get_args

from napari_plaque.core.settings import Measure

AhaType: TypeAlias = Literal["I-II", "III", "IV-V", "VI", "VII", "VIII"]
Finding: TypeAlias = Literal["not assessed", "absent", "present"]
AHA_TYPES: tuple[AhaType, ...] = get_args(AhaType)
FINDINGS: tuple[Finding, ...] = get_args(Finding)
LARGE_PLAQUE_MM = 3.0


class GradeInputs(NamedTuple):
    """The thickest wall in mm, and areas in mm². None is not assessed."""

    thickness: float | None
    hemorrhage: float | None
    core: float | None
    calcification: float | None


def suggest_aha_type(seen: GradeInputs, limits: Measure) -> tuple[AhaType | None, str]:
    """The modified AHA type of one slice.

    >>> suggest_aha_type(GradeInputs(4.0, None, 6.5, 0.0), Measure())
    ('IV-V', 'core of 1 mm2 or more; hemorrhage not assessed')
    """
    by_tissue: dict[str, AhaType] = {"hemorrhage": "VI", "core": "IV-V", "calcification": "VII"}
    unseen: list[str] = []
    for tissue, grade in by_tissue.items():
        if (area := getattr(seen, tissue)) is None:
            unseen.append(tissue)
        elif area >= limits.least_area_mm2:
            return grade, _rule(f"{tissue} of {limits.least_area_mm2:g} mm2 or more", unseen)
    if seen.core is None or seen.thickness is None:
        return None, f"{'core' if seen.core is None else 'thickness'} not assessed"
    by_size: tuple[AhaType, ...] = ("I-II", "III", "VIII")
    size, rule = _size(seen.thickness, limits)
    return by_size[size], _rule(f"{rule}, without core, hemorrhage or calcification", unseen)


def suggest_plaque_rads(
    seen: GradeInputs, findings: Mapping[str, Finding], limits: Measure
) -> tuple[int | None, str]:
    """The main Plaque-RADS grade, from an artery's largest values on any slice."""
    if (seen.hemorrhage or 0) >= limits.least_area_mm2:
        return 4, f"hemorrhage of {limits.least_area_mm2:g} mm2 or more on a slice"
    for name in ("rupture", "thrombus"):
        if findings[name] == "present":
            return 4, f"{name} found by the reader"
    unseen = ["hemorrhage"] * (seen.hemorrhage is None)
    unseen += [name for name, finding in findings.items() if finding == "not assessed"]
    if findings["ulcer"] == "present":
        return 3, _rule("ulcer found by the reader", unseen)
    if seen.thickness is None:
        return None, "thickness not assessed"
    size, rule = _size(seen.thickness, limits)
    if size == 0 and max(seen.core or 0, seen.calcification or 0) >= limits.least_area_mm2:
        size, rule = 1, f"core or calcification in a {rule}"
    return size + 1, _rule(rule, unseen)


def _size(thickness: float, limits: Measure) -> tuple[int, str]:
    if thickness >= LARGE_PLAQUE_MM:
        return 2, f"wall of {LARGE_PLAQUE_MM:g} mm or more"
    if thickness >= limits.plaque_mm:
        return 1, f"wall from {limits.plaque_mm:g} to {LARGE_PLAQUE_MM:g} mm"
    return 0, f"wall under {limits.plaque_mm:g} mm"


def _rule(fired: str, unseen: list[str]) -> str:
    return f"{fired}; {', '.join(unseen)} not assessed" if unseen else fired
