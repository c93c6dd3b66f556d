"""The known MRI contrasts and the ways people spell them."""

import re
from functools import lru_cache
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
# These keep the user's spelling, under which edits and tables know them.
_FURTHER_SPELLINGS = {
    "MERGE": r"(3d)?merge",
    "SNAP": r"(3d)?snap",
    "T1map": r"t1map(ping)?",
    "T2map": r"t2map(ping)?",
    "T2starmap": r"t2(s|star|\*)map(ping)?",
    "R2star": r"r2(s|star|\*)(map(ping)?)?",
}
FURTHER_CONTRASTS = tuple(_FURTHER_SPELLINGS)
# The names of sequences, which outrank a weighting: "t1_vibe" is no spin-echo T1.
_SEQUENCES = {
    "TOF": r"angio",
    "MPRAGE": r"bravo",
    "GRE": r"t2(s|star|\*)w?|m?e?gre|f?spgr|flash|ffe|fl[23]d|vibe|medic",
}
_WEIGHTINGS = {"T1", "T2", "PD"}
_AFTER_AGENT = r"\b(ce|gd|gad[a-z]*|post[a-z]*)\b|\+ ?c\b"
_BEFORE_AGENT = r"\b(pre(gd|gad|contrast)?(?! ?sat)|native?|(ce|no|non) (no|none|gd|ce))\b"
_NOT_A_SCAN = (
    r"[a-z]*mask|d?seg[a-z]*|labels?|roi|truth|lumen|tissue|prob[a-z]*|bias|field|ph|phase|real"
    r"|imag(inary)?|f|fat(?! ?sat)|opp|flair|stir|rho|mip|loc(alizer)?|scout|sub(?! \w)"
    r"|subtraction|old|backup|copy"
)


def contrast_name(name: str) -> str:
    """The standard name of a known contrast; any other name as it is.

    >>> [contrast_name(name) for name in ("t1w", "CE-T1", "T1_post", "T2*", "Flair")]
    ['T1', 'CET1', 'CET1', 'T2*', 'Flair']
    """
    return _spelled(name, _SPELLINGS) or name.strip()


@lru_cache(1024)
def contrast_key(name: str) -> str:
    """Equal for two spellings of one contrast, known or not."""
    return _bare(_any_contrast(name) or name)


@lru_cache(1024)
def contrast_in(name: str) -> str | None:
    """The contrast that a longer name tells, as scanners, converters and BIDS write it.

    >>> names = "sub-01_T1w", "t1_space_post", "t1_mprage_sag", "s7 T2 map", "T1_mask", "T1 on T2"
    >>> [contrast_in(name) for name in names]
    ['T1', 'CET1', 'MPRAGE', 'T2map', None, None]
    """
    # A BIDS label such as that of "ses-t2" is free text.
    name = re.sub(r"(^|_)(sub|ses)-[a-z\d]+(?=_)", " ", name.casefold())
    words = re.findall(r"\+|[^\W_]+\*?", name)
    text = " ".join(words)
    if re.search(rf"\b({_NOT_A_SCAN})\b", text):
        return None
    found = set()
    while words:
        runs = ((size, _any_contrast("".join(words[:size]))) for size in (3, 2, 1))
        size, contrast = next((run for run in runs if run[1]), (1, _spelled(words[0], _SEQUENCES)))
        found.add(contrast)
        words = words[size:]
    named = {contrast for contrast in found if contrast}
    for vaguer in (_WEIGHTINGS, {"GRE"}):
        named = named - vaguer or named
    if re.search(_AFTER_AGENT, text) and not re.search(_BEFORE_AGENT, text):
        # Enhancement would pass for hemorrhage in the others.
        named = {"CET1" if one == "T1" else one for one in named - {"MPRAGE", "GRE"}}
    return named.pop() if len(named) == 1 else None


def _any_contrast(name: str) -> str | None:
    return _spelled(name, _SPELLINGS) or _spelled(name, _FURTHER_SPELLINGS)


def _spelled(name: str, spellings: dict[str, str]) -> str | None:
    bare = _bare(name)
    return next((known for known, form in spellings.items() if re.fullmatch(form, bare)), None)


def _bare(name: str) -> str:
    # macOS stores an accent in a file's name as a character of its own.
    return re.sub(r"[\s_.+-]+", "", normalize("NFC", name).casefold())
