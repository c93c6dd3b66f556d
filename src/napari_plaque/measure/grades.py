"""Suggested grades, each with the rule that fired. Neither scale defines numbers for all of it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

from napari_plaque.core.settings import Measure

AhaType: TypeAlias = Literal["I-II", "III", "IV-V", "VI", "VII", "VIII"]
Finding: TypeAlias = Literal["not assessed", "absent", "present"]
AHA_TYPES: tuple[AhaType, ...] = get_args(AhaType)
FINDINGS: tuple[Finding, ...] = get_args(Finding)
LARGE_PLAQUE_MM = 3.0
# A wall that is barely thick enough is plaque only over this much of its contour: the grid and the
# bifurcation each thicken a healthy one in spots.
PLAQUE_SPAN_MM, BARELY_MM = 5.0, 0.5


class GradeInputs(NamedTuple):
    """The thickest wall in mm, and areas in mm². None is not assessed.

    `sustained` is the thickness that the wall keeps over `PLAQUE_SPAN_MM`.
    """

    thickness: float | None
    hemorrhage: float | None
    core: float | None
    calcification: float | None
    sustained: float | None = None


def suggest_aha_type(
    seen: GradeInputs, limits: Measure, found: Sequence[str] = ()
) -> tuple[AhaType | None, str]:
    """The modified AHA type of one slice. `found` are the reader's findings in its plaque.

    >>> suggest_aha_type(GradeInputs(4.0, None, 6.5, 0.0), Measure())
    ('IV-V', 'core of 1 mm2 or more; hemorrhage not assessed')
    """
    if found:
        return "VI", f"{' and '.join(found)} found by the reader"
    by_tissue: dict[str, AhaType] = {"hemorrhage": "VI", "core": "IV-V", "calcification": "VII"}
    unseen: list[str] = []
    for tissue, grade in by_tissue.items():
        if (area := getattr(seen, tissue)) is None:
            unseen.append(tissue)
        elif area >= limits.least_area_mm2:
            return grade, _rule(f"{tissue} {_floor(limits)}", unseen)
    if seen.core is None or seen.thickness is None:
        return None, f"{'core' if seen.core is None else 'thickness'} not assessed"
    by_size: tuple[AhaType, ...] = ("I-II", "III", "VIII")
    size, rule = _size(seen.thickness, seen.sustained, limits)
    rule += f", without core, hemorrhage or calcification {_floor(limits)}"
    return by_size[size], _rule(rule, unseen)


def suggest_plaque_rads(
    seen: GradeInputs, findings: Mapping[str, Finding], limits: Measure
) -> tuple[int | None, str]:
    """The main Plaque-RADS grade, from an artery's largest values on any slice."""
    if (seen.hemorrhage or 0) >= limits.least_area_mm2:
        return 4, f"hemorrhage {_floor(limits)} on a slice"
    for name in ("rupture", "thrombus"):
        if findings[name] == "present":
            return 4, f"{name} found by the reader"
    unseen = ["hemorrhage"] * (seen.hemorrhage is None)
    unseen += [name for name, finding in findings.items() if finding == "not assessed"]
    if findings["ulcer"] == "present":
        return 3, _rule("ulcer found by the reader", unseen)
    if seen.thickness is None:
        return None, "thickness not assessed"
    size, rule = _size(seen.thickness, seen.sustained, limits)
    if size == 0 and max(seen.core or 0, seen.calcification or 0) >= limits.least_area_mm2:
        size, rule = 1, f"core or calcification {_floor(limits)} in a {rule}"
    return size + 1, _rule(rule, unseen)


def is_plaque(seen: GradeInputs, limits: Measure) -> bool:
    return _size(seen.thickness or 0, seen.sustained, limits)[0] > 0


def _size(thickness: float, sustained: float | None, limits: Measure) -> tuple[int, str]:
    if thickness >= LARGE_PLAQUE_MM:
        return 2, f"wall of {LARGE_PLAQUE_MM:g} mm or more"
    if (sustained or thickness) < limits.plaque_mm <= thickness < limits.plaque_mm + BARELY_MM:
        return 0, f"wall that reaches {limits.plaque_mm:g} mm over less than {PLAQUE_SPAN_MM:g} mm"
    if thickness >= limits.plaque_mm:
        return 1, f"wall from {limits.plaque_mm:g} to {LARGE_PLAQUE_MM:g} mm"
    return 0, f"wall under {limits.plaque_mm:g} mm"


def _floor(limits: Measure) -> str:
    return f"of {limits.least_area_mm2:g} mm2 or more"


def _rule(fired: str, unseen: list[str]) -> str:
    return f"{fired}; {', '.join(unseen)} not assessed" if unseen else fired
