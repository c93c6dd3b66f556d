"""Keep patient names, IDs and dates out of everything that leaves this package."""

import calendar
import hashlib
import logging
import re
import secrets
import unicodedata
import warnings
from collections.abc import Callable, Iterable

REMOVED = "***"
# Shorter names and IDs also occur inside harmless words, so they count only on their own.
SHORTEST_INSIDE_A_WORD = 4

_SALT = secrets.token_bytes(16)


def silence_pydicom() -> None:
    """Turn off pydicom's warnings and log lines, which quote header values.

    They stay off: both switches belong to the process, so turning them back on would expose
    a read that runs in another thread.
    """
    warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")
    logging.getLogger("pydicom").setLevel(logging.CRITICAL + 1)


def opaque(*values: str) -> str:
    """Equal for equal values within this process, and of no use for guessing them."""
    return hashlib.blake2b(repr(values).encode(), key=_SALT, digest_size=8).hexdigest()


def scrubber(
    names: Iterable[str], ids: Iterable[str], dates: Iterable[str]
) -> Callable[[str], str]:
    """A function that takes these names, IDs and DICOM dates out of a text.

    >>> scrub = scrubber(["Li^Maria"], ["40771"], ["20190304"])
    >>> scrub("T1 oblique LI_MARIA 4.3.2019 id40771")
    'T1 oblique ***_*** *** id***'
    """
    words = {word for name in names for word in re.split(r"[\W_]+", name)}
    words |= {part.strip() for text in ids for part in text.split("\\")}
    words |= {_without_accents(word) for word in words}
    longest_first = sorted((word for word in words if len(word) > 1), key=lambda word: -len(word))
    patterns = [pattern for date in set(dates) for pattern in _date_patterns(date)]
    if longest_first:
        run = f"(?:{'|'.join(map(re.escape, longest_first))}){{1,4}}"
        patterns.append(rf"(?<![^\W_]){run}(?![^\W_])")
    patterns += [re.escape(word) for word in longest_first if len(word) >= SHORTEST_INSIDE_A_WORD]
    if not patterns:
        return str
    identifying = re.compile("|".join(patterns), re.IGNORECASE)
    return lambda text: identifying.sub(REMOVED, unicodedata.normalize("NFC", text))


def _without_accents(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


def _date_patterns(date: str) -> list[str]:
    parts = re.match(r"(\d\d)(\d\d)\D?(0[1-9]|1[0-2])\D?(\d\d)", date)
    if parts is None:
        return []
    century, yy, mm, dd = parts.groups()
    year, day = f"(?:{century})?{yy}", f"0?{int(dd)}"
    month = f"(?:0?{int(mm)}|{calendar.month_abbr[int(mm)]}[a-z]*)"
    orders = ((year, month, day), (day, month, year), (month, day, year))
    spelled = "|".join("[-./_, ]{0,2}".join(order) for order in orders)
    return [f"{century}{yy}{mm}{dd}", rf"(?<!\d)(?:{spelled})(?!\d)"]
