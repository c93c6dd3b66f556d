"""Propose which series is which contrast. The user has the last word."""

import re
from collections.abc import Mapping, Sequence
from operator import attrgetter
from types import MappingProxyType

import numpy as np

from napari_plaque.core.contrasts import KNOWN_CONTRASTS, contrast_name
from napari_plaque.io.dicom.image_types import DIXON_WORDS, mentions
from napari_plaque.io.dicom.privacy import HIDDEN
from napari_plaque.io.dicom.series import Series

_OTHER_SCANS = (
    r"flair|dark ?fluid|stir|tirm|dwi|dti|diff(usion)?|adc|swi|swan|qsm|[a-z]*map(ping)?|perf[a-z]*"
    r"|dce|dyn(amic)?|cine|pca?|ce ?mra|twist|tricks|bolus"
)
# The first that fits decides: "t1_mprage" is no T1.
_NAMES = {
    "TOF": r"tof|time of flight|inflow|m?[23]di",
    "MPRAGE": r"mp ?rage|mpr|bravo|ir f?spgr|ir tfe",
    "GRE": r"gre|f?spgr|flash|ffe|fl[23]d|vibe|t2 ?(star|\*(?!\*))",
    "T1": r"t1(?!\d)(wi?)?(t?se|fse)?",
    "T2": r"t2(?!\d)(wi?)?(t?se|fse)?",
    "PD": r"pd(wi?)?(t?se|fse)?|proton",
}
_AGENT = r"gd|gad[a-z]*|contrast|ce|km"
_BEFORE = rf"pre(?! ?sat) ?({_AGENT})?|native?|(non|no|without|w/?o|ohne) ?({_AGENT})"
_AFTER = rf"post ?({_AGENT})?|{_AGENT}|c ?\+|[a-z0-9]*\+ ?c|t1w?ce?|cet1w?"
_EITHER = r"pre\W*(and )?post"
_REPEATED = r"repeat(ed)?|rpt|redo|wdh"

# Usual limits of the weightings, in ms.
LONGEST_T1_REPETITION = 1200
LONGEST_SHORT_ECHO = 35
# Two scans of one protocol whose middles lie further apart show different anatomy.
SAME_REGION_MM = 15


def propose_contrasts(
    series: Sequence[Series], remembered: Mapping[str, str] = MappingProxyType({})
) -> dict[str, Series]:
    """A series for each contrast that is recognized; none if patients or exams are mixed.

    `remembered` maps contrasts to signatures, and wins over a guess wherever it fits a series.
    """
    if len({(one.patient, one.exam) for one in series if one.grid}) > 1:
        return {}
    by_signature = {signature(one, series): one for one in series} if remembered else {}
    chosen = {
        contrast_name(name): by_signature[known]
        for name, known in remembered.items()
        if known in by_signature
    }
    # Series that cannot be opened take part, or a T1 with a gap would give way to the CET1.
    scans = _plain_scans(series)
    guesses = {one: _contrast(one, scans) for one in scans if one not in chosen.values()}
    for name in KNOWN_CONTRASTS:
        fitting = [one for one, guess in guesses.items() if guess == name and one.grid]
        if fitting and name not in chosen:
            chosen[name] = max(fitting, key=lambda one: _preference(one, name))
    return {name: one for name, one in chosen.items() if one.grid}


def find_doubts(
    series: Sequence[Series], chosen: Mapping[str, Series], remembered: Mapping[str, str]
) -> dict[str, str]:
    """What would pass unnoticed: a swapped T1 and CET1, a fat image, or a part of a series."""
    scans = _plain_scans(series)
    after = [one for one in scans if _stated_gadolinium(one, scans)]
    known = {name for name, one in chosen.items() if remembered.get(name) == signature(one, series)}
    doubts = {}
    if (t1 := chosen.get("T1")) and not mentions(t1.description, f"{_BEFORE}|{_AFTER}"):
        earlier = [one for one in scans if one.order < t1.order and _weighting(one) == "T1"]
        if "T1" in known:
            earlier = [one for one in earlier if _is_same_scan(one, t1)]
        is_open = (earlier and not mentions(t1.description, _REPEATED)) or (
            t1.has_contrast_agent and "T1" not in known
        )
        # For a patient called Post, the word that tells is hidden.
        is_named = mentions(t1.header.text("SeriesDescription"), _AFTER)
        if is_named or (any(one.order <= t1.order for one in after) if after else is_open):
            doubts["T1"] = f"{t1.title} may have been acquired after gadolinium."
    cet1 = chosen.get("CET1")
    if cet1 and "CET1" not in known and not any(one.order <= cet1.order for one in after):
        doubts["CET1"] = (
            f"{cet1.title} may be a repeated T1: nothing says that gadolinium was given."
        )
    for name, one in chosen.items():
        if name in KNOWN_CONTRASTS and one.dixon not in ("", "water", "in-phase"):
            doubts[name] = f"{one.title} is the {one.dixon} image of a Dixon scan."
        rest = [part.key for part in other_parts(one, series) if _continues(part, one)]
        if rest and name not in known:
            doubts[name] = (
                f"{one.title} is only a part of its scan: the slices of {', '.join(rest)} do not "
                f"line up with it and would be left out. {doubts.get(name, '')}"
            ).strip()
    return doubts


def other_parts(series: Series, among: Sequence[Series]) -> list[Series]:
    """The other volumes under its series number and description."""
    scan = attrgetter("exam", "number", "description")
    return [one for one in among if one is not series and scan(one) == scan(series)]


def lost_contrasts(series: Sequence[Series], chosen: Mapping[str, Series]) -> dict[str, Series]:
    """The contrasts that are not proposed only because their series cannot be opened."""
    scans = _plain_scans(series)
    guesses = {_contrast(one, scans): one for one in scans if one.problem}
    return {name: one for name, one in guesses.items() if name and name not in chosen}


def signature(series: Series, among: Sequence[Series]) -> str:
    """What finds this series in another exam with the same protocol: "t1 tse, scan 2 of 2".

    The count is part of it because an extra repeat leaves open which scan was meant.
    """
    protocol = _protocol(series)
    repeats = sorted((one for one in among if _protocol(one) == protocol), key=lambda s: s.order)
    if len(repeats) < 2:
        return protocol
    place = [one.key for one in repeats].index(series.key) + 1
    return f"{protocol}, scan {place} of {len(repeats)}"


def _protocol(series: Series) -> str:
    words = series.description.replace(HIDDEN, " ").replace("_", " ").casefold().split()
    parts = [" ".join(words) or f"unnamed {series.sequence or series.modality}"]
    if series.component != "magnitude":
        parts.append(series.component)
    if series.is_derived:
        parts.append("derived")
    if series.part[1] > 1:
        parts.append(f"volume {series.part[0]}")
    return ", ".join(parts)


def _continues(part: Series, series: Series) -> bool:
    """Whether it shows more of the patient in the same kind of image."""
    kinds = {(one.kind, one.is_reformatted) for one in (part, series)}
    is_same_place = part.grid and series.grid and part.grid.matches(series.grid)
    return len(kinds) == 1 and not is_same_place


def _plain_scans(series: Sequence[Series]) -> list[Series]:
    """Of a Dixon scan the water image, or failing that the in-phase one."""

    def scan(one: Series) -> list[str]:
        words = re.split(r"[\W_]+", one.description.casefold())
        return [word for word in words if not mentions(word, f"{DIXON_WORDS}|phase|only")]

    scans = [one for one in series if _is_plain_scan(one)]
    with_water = [scan(one) for one in scans if one.dixon == "water"]
    return [one for one in scans if one.dixon != "in-phase" or scan(one) not in with_water]


def _is_plain_scan(series: Series) -> bool:
    return (
        series.modality == "MR"
        and series.component == "magnitude"
        and series.sequence != "echo planar"
        and not (series.is_localizer or series.is_reformatted)
        and (series.dixon in ("water", "in-phase") if series.dixon else not series.is_derived)
        and not mentions(series.description, _OTHER_SCANS)
    )


def _contrast(series: Series, scans: list[Series]) -> str | None:
    weighting = _weighting(series)
    if weighting == "T1" and _is_after_gadolinium(series, scans):
        return "CET1"
    # Enhancement would pass for hemorrhage in these.
    if weighting in ("MPRAGE", "GRE") and _stated_gadolinium(series, scans):
        return None
    return weighting


def _named(series: Series) -> list[str]:
    return [name for name, pattern in _NAMES.items() if mentions(series.description, pattern)]


def _weighting(series: Series) -> str | None:
    named = _named(series)
    timed = _weighting_from_timing(series)
    is_dual_echo = named[:2] == ["T2", "PD"] or (series.part[1] > 1 and named in (["T2"], ["PD"]))
    if is_dual_echo and series.echo_time:
        return "PD" if series.echo_time <= LONGEST_SHORT_ECHO else "T2"
    return named[0] if named else timed


def _weighting_from_timing(series: Series) -> str | None:
    if not series.repetition_time or not series.echo_time:
        return None
    if series.sequence == "gradient echo":
        # TOF, contrast angiography and plain GRE have much the same timing.
        return "MPRAGE" if series.inversion_time else None
    if series.sequence != "spin echo":
        return None
    has_short_echo = series.echo_time <= LONGEST_SHORT_ECHO
    if series.repetition_time <= LONGEST_T1_REPETITION:
        return "T1" if has_short_echo else None
    # Black-blood scans state an inversion time too; only a FLAIR has one this long.
    if (series.inversion_time or 0) > 1500:
        return None
    return "PD" if has_short_echo else "T2"


def _stated_gadolinium(series: Series, scans: list[Series]) -> bool | None:
    """Whether the agent had been given, going by the description and the tag; None if open."""
    if not mentions(series.description, _EITHER):
        if mentions(series.description, _BEFORE):
            return False
        if mentions(series.description, _AFTER):
            return True
    # The tag means something only if it was empty earlier in the exam.
    if series.has_contrast_agent and any(
        not one.has_contrast_agent and one.order < series.order for one in scans
    ):
        return True
    return None


def _is_after_gadolinium(series: Series, scans: list[Series]) -> bool:
    stated = _stated_gadolinium(series, scans)
    if stated is not None:
        return stated
    after = [one for one in scans if _stated_gadolinium(one, scans)]
    if any(one.order < series.order for one in after):
        return True
    if after or mentions(series.description, _REPEATED):
        return False
    twins = [one.order for one in scans if _is_same_scan(one, series)]
    return min(twins) < series.order == max(twins)


def _is_same_scan(a: Series, b: Series) -> bool:
    is_same_protocol = _protocol(a) == _protocol(b) or mentions(a.description, _BEFORE)
    if not is_same_protocol or (_weighting(a), a.shape[1:]) != (_weighting(b), b.shape[1:]):
        return False
    if a.grid is None or b.grid is None:
        return True
    is_parallel = abs(a.grid.directions[:, 0] @ b.grid.directions[:, 0]) > 0.9
    return bool(is_parallel and np.linalg.norm(a.grid.center - b.grid.center) <= SAME_REGION_MM)


def _preference(series: Series, contrast: str) -> tuple[object, ...]:
    """Named over unnamed, a stack over a slice, axial, then the repeat over the spoiled scan."""
    is_axial = series.grid is not None and abs(series.grid.directions[2, 0]) > 0.7
    is_enhanced = contrast != "CET1" and mentions(series.description, _AFTER)
    return (
        bool(_named(series)),
        series.shape[0] > 1,
        not is_enhanced,
        is_axial,
        series.dixon == "water",
        -series.part[0],
        series.order,
    )
