"""The order of sections and the distances between them, as their names tell."""

import re
from collections.abc import Mapping

import numpy as np

from napari_plaque.core.errors import PlaqueError

_HOUR, _SIXTY = r"(?:[01]\d|2[0-3])", r"[0-5]\d"
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:[0-2]\d|3[01])"
_DATE = (
    rf"{_YEAR}[-_.]?{_MONTH}[-_.]?{_DAY}|{_DAY}[-_.]?{_DAY}[-_.]?{_YEAR}"
    rf"|\d\d{_MONTH}{_DAY}(?=[ _T-]{_HOUR}{_SIXTY})"
)
_CLOCK = rf"(?:{_HOUR}|\d(?=\D))[-_.:h ]?{_SIXTY}(?:[-_.:m ]?{_SIXTY})?"
_STAMP = re.compile(
    rf"(?<!\d)(?:(?:{_DATE})(?:(?:[ _T-]*|\sat\s){_CLOCK})?"
    rf"|(?:{_HOUR}|\d)(?:[:h]{_SIXTY}(?:[:m]{_SIXTY})?|\.{_SIXTY}\.{_SIXTY})"
    rf"|{_CLOCK}(?= ?[ap]m))(?!\d)",
    re.IGNORECASE,
)
# 1435 and 14_35 may be a time, or a case and a cut. Cuts such as 0035 are too common to doubt.
_MAY_BE_TIME = [
    re.compile(rf"(?<![^\W_])(?!00\d\d$)(?P<minute>{_HOUR}(?P<mark>[-_. ]?){_SIXTY}){seconds}$")
    for seconds in (rf"(?P=mark){_SIXTY}", "")
]
# After these, or with nothing before it, a number is no hour.
_BEFORE_A_NUMBER = re.compile(
    r"(^|(?<![a-z])(case|pat(ient)?|subject|specimen|block|cea|sec(tion)?|cut|[ps]))[\W_]*$", re.I
)


def cutting_order(name: str) -> list[list[str | int]]:
    """A key for sorting, in which 9 comes before 10 and the time of scanning counts last."""
    parts = (re.split(r"(\d+)", text.lower()) for text in (_STAMP.sub("", name), name))
    return [[int(part) if at % 2 else part for at, part in enumerate(each)] for each in parts]


def cut_positions(
    names: list[str], spacing_mm: float, given: Mapping[str, float]
) -> dict[str, float]:
    """Numbered names count cuts. Sections without a given position follow those that have one.

    >>> cut_positions(["p7_03", "p7_05", "p7_06"], 1.0, {"p7_05": 9.0})
    {'p7_03': 7.0, 'p7_05': 9.0, 'p7_06': 10.0}
    """
    if strange := set(given) - set(names):
        raise PlaqueError(f'positions_mm names "{min(strange)}", but no section has that name.')
    cuts = list(range(len(names))) if len(given) == len(names) else _cut_numbers(names)
    even = spacing_mm * np.array(cuts, dtype=float)
    known = [index for index, name in enumerate(names) if name in given]
    if known:
        even += np.interp(even, even[known], [given[names[i]] - even[i] for i in known])
    return dict(zip(names, even.tolist(), strict=True))


def _cut_numbers(names: list[str]) -> list[int]:
    """The last number that rises from name to name, leaving out dates and times."""
    plain = [_STAMP.sub("", name) for name in names]
    for form in _MAY_BE_TIME:
        endings = [found for name in plain if (found := form.search(name))]
        if len(endings) == len(names):
            break
    else:
        return _counter(plain)
    starts = [found.string[: found.start()] for found in endings]
    has_seconds = form is _MAY_BE_TIME[0] and len({found["minute"] for found in endings}) > 1
    # A cut's number would be all that tells the names apart.
    if len(set(starts)) > 1 or has_seconds or all(found["mark"] == "." for found in endings):
        return _counter(starts)
    steps = np.diff(cuts := _counter(plain))
    if _BEFORE_A_NUMBER.search(starts[0]) and 2 * (steps == 1).sum() >= len(steps):
        return cuts
    if (steps == 1).all():
        return list(range(len(names)))
    raise PlaqueError(
        f'The end of "{names[-1]}" could be the time of scanning or the number of the cut. '
        "End each section's name in a word and its cut, as in cut3, or give every section's "
        "place under positions_mm in case.toml."
    )


def _counter(names: list[str]) -> list[int]:
    numbers = zip(*(map(int, re.findall(r"\d+", name)) for name in names), strict=False)
    rising = [list(each) for each in numbers if (np.diff(each) > 0).all()]
    return rising[-1] if rising else list(range(len(names)))
