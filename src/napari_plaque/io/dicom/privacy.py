"""Keep patient details off the screen. What is stored never holds a header's text at all."""

import hashlib
import re
import secrets
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import SequenceMatcher
from itertools import permutations
from typing import TYPE_CHECKING

from anyascii import anyascii

from napari_plaque.core.threads import SharedSetting, silent_logger

if TYPE_CHECKING:
    from napari_plaque.io.dicom.header import Header

HIDDEN = "***"
_SALT = secrets.token_bytes(16)
_WORD = r"[^\W\d_]+"
# The share of letters that two spellings of a name have in common.
_ALIKE = 0.8


@contextmanager
def _silence() -> Iterator[None]:
    # `catch_warnings` would also undo the filters that other threads add meanwhile.
    warnings.filterwarnings("ignore", module=r"(pydicom)(\.|$)")
    ours = warnings.filters[0]
    try:
        with silent_logger("pydicom"):
            yield
    finally:
        with suppress(ValueError):
            warnings.filters.remove(ours)  # type: ignore[attr-defined]


# pydicom's warnings and log lines quote header values.
quiet_pydicom = SharedSetting(_silence)


def opaque(*values: str) -> str:
    """Equal for equal values within this process, and of no use for guessing them."""
    return hashlib.blake2b(repr(values).encode(), key=_SALT, digest_size=8).hexdigest()


def hide_patient(text: str, header: "Header") -> str:
    """Blank the name, IDs and dates as the header spells them, which differ between patients."""
    words = re.split(r"[\W_]+", header.text("PatientName"))
    words += [header.text("PatientID"), header.text("AccessionNumber")]
    # A short name also occurs inside harmless words, so it counts only on its own.
    patterns = [
        re.escape(word) if len(word) > 3 else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
        for word in sorted(words, key=len, reverse=True)
        if len(word) > 1
    ]
    for keyword in ("PatientBirthDate", "StudyDate"):
        if (year := header.text(keyword)[:4]).isdigit():
            patterns += [
                rf"{year}([-./_]?\d\d){{2}}",
                rf"(?<!\d)((\d\d?[-./_]){{2}}|\d{{4}}){year}",
            ]
    return re.sub("|".join(patterns), HIDDEN, text, flags=re.IGNORECASE) if patterns else text


def hide_spellings(text: str, header: "Header") -> str:
    """Also blank what resembles the name. That can hit a harmless word, so it is for show only."""
    parts = [_latin(part) for part in re.findall(_WORD, _composed(header.text("PatientName")))]
    names = {*parts, *map("".join, permutations(parts, 2))}

    def shown(found: re.Match[str]) -> str:
        word = _latin(found[0])
        is_name = (word in names and not (len(found[0]) == 1 and found[0].isascii())) or any(
            name in word or word in name or SequenceMatcher(None, word, name).ratio() >= _ALIKE
            for name in parts
            if min(len(name), len(word)) > 3
        )
        return HIDDEN if is_name else found[0]

    return hide_patient(re.sub(_WORD, shown, _composed(text)), header)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _latin(word: str) -> str:
    """In plain letters, the same for the usual ways to write an umlaut, or -ov, -ow and -off.

    >>> [_latin(word) for word in ("Müller", "MUELLER", "Åse", "Aase", "小东")]
    ['muller', 'muller', 'ase', 'ase', 'xiaodong']
    """
    plain = re.sub(r"(?<=[aou])e|(?<=a)a|\W", "", anyascii(word).lower())
    return re.sub(r"(?<=[eo])(ff|w)", "v", plain)


def shown_name(header: "Header") -> str:
    """The file's name for a message: its numbers, and only the words that scanners use."""
    name = hide_patient(header.path.name, header)
    word = r"(?<![^\W\d_])(?!(?:[a-z]|im[ag]?|image|mr|ct|dcm|zip)(?![^\W\d_]))[^\W\d_]+"
    return re.sub(word, HIDDEN, name, flags=re.IGNORECASE)
