"""The known MRI contrasts and the ways people spell them."""

import re
from unicodedata import normalize

_SPELLINGS = {
    "T1": r"(pre(gd|gad|contrast)?)?t1(w|weighted)?(se|fse|tse)?(pre(gd|gad|contrast)?)?",
    "T2": r"t2(w|weighted)?(se|fse|tse)?",
    "PD": r"(pd|protondensity)(w|weighted)?(se|fse|tse)?",
    "TOF": r"(3d)?(tof|timeofflight)(3d|mra)?",
    "CET1": (
        r"(ce|gd|post(gd|gad|contrast)?)t1(w|weighted)?"
        r"|t1(w|weighted)?(c|ce|gd|gad|post(gd|gad|contrast)?)"
    ),
    "MPRAGE": r"(3d)?(t1w?)?mprage",
    "GRE": r"(3d)?(t1w?)?gre",
}
KNOWN_CONTRASTS = tuple(_SPELLINGS)


def contrast_name(name: str) -> str:
    """The standard name of a known contrast; any other name as it is.

    >>> [contrast_name(name) for name in ("t1w", "CE-T1", "T1_post", "T2*", "Flair")]
    ['T1', 'CET1', 'CET1', 'T2*', 'Flair']
    """
    bare = _bare(name)
    matching = (known for known, pattern in _SPELLINGS.items() if re.fullmatch(pattern, bare))
    return next(matching, name.strip())


def contrast_key(name: str) -> str:
    """Equal for two spellings of one contrast, known or not."""
    return _bare(contrast_name(name))


def _bare(name: str) -> str:
    # macOS stores an accent in a file's name as a character of its own.
    return re.sub(r"[\s_.+-]+", "", normalize("NFC", name).casefold())
