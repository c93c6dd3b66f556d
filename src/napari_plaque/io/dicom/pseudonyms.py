"""What a study may store of a patient and an exam: values that say nothing without its key."""

import hashlib
import hmac
import re
from collections.abc import Container
from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from napari_plaque.io.dicom.header import Header

PSEUDONYM = r"p-[0-9a-f]{12}"
# What anonymizers write in place of a name or an ID.
_PLACEHOLDER = (
    r"([\W_0x]|anon[a-z]*|unknown|none?|name|na|id|patient|subject|volunteer|test|removed"
    r"|deidentified|(john|jane)?doe(john|jane)?)*+"
)


def pseudonym(header: "Header", key: bytes, in_use: Container[str | None] = ()) -> str | None:
    """None if the header does not tell patients apart, as when all are called "Anonymous".

    Without a number, it takes both a name and a birth date. One of the two will do for a
    pseudonym that the study has `in_use` already.
    """
    number, name, born = (
        re.sub(r"[\s^=]+", "", header.text(keyword)).casefold()
        for keyword in ("PatientID", "PatientName", "PatientBirthDate")
    )
    # Names are spelled differently from visit to visit, so one counts only where the ID cannot.
    label = f"{number}\\{'' if re.search('[1-9]', number) else name}"
    is_named = not re.fullmatch(_PLACEHOLDER, label)
    # Anonymizers cut a birth date down to its year, or set all to one New Year's Day.
    is_dated = _date(born) is not None and not born.endswith("0101")
    if not (is_named or is_dated):
        return None
    # Slow on purpose: trying every ID and birth date stays out of reach even with the key.
    digest = hashlib.scrypt(f"{label}\\{born}".encode(), salt=key, n=2**14, r=8, p=1, dklen=6)
    found = f"p-{digest.hex()}"
    is_certain = re.search("[1-9]", label) or (is_named and is_dated)
    return found if is_certain or found in in_use else None


def _keyed_hash(key: bytes, *values: str) -> str:
    return hmac.digest(key, "\\".join(values).encode(), "sha256")[:8].hex()


def exam_hash(header: "Header", key: bytes) -> str:
    return _keyed_hash(key, *map(header.text, ("PatientID", "StudyInstanceUID", "StudyDate")))


def frame_hash(header: "Header", key: bytes) -> str:
    return _keyed_hash(key, "frame", header.text("FrameOfReferenceUID"))


def series_hash(text: str, key: bytes) -> str:
    """A description may name the patient, and without the key a name could be tried out."""
    return text if text.startswith("hash:") else "hash:" + _keyed_hash(key, "series", text)


def shifted_day(header: "Header", key: bytes, subject: str) -> int | None:
    """The exam's date, counted from a day before 1900 that is secret for each subject."""
    offset = int(_keyed_hash(key, "day", subject), 16) % 100_000
    stated = _date(header.text("StudyDate"))
    return (stated - date(1900, 1, 1)).days + offset if stated else None


def _date(text: str) -> date | None:
    try:
        stated = date.fromisoformat(re.sub(r"\D", "", text))
    except ValueError:
        return None
    return stated if date(1900, 1, 1) < stated < date(2200, 1, 1) else None
