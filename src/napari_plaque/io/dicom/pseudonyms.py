"""A name for a patient that holds within one study and says nothing outside it."""

import hashlib
import re

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.dicom.header import Header, read_header
from napari_plaque.io.dicom.privacy import REMOVED
from napari_plaque.io.dicom.series import Series, damaged, scrubber_of

PSEUDONYM = r"p-[0-9a-f]{12}"


def pseudonym(series: Series, key: bytes) -> str | None:
    """None if the headers no longer tell patients apart, as when all are called "Anonymous"."""
    header = _first_header(series)
    number, name, born = (
        re.sub(r"[\s^=]+", "", header.text(keyword)).casefold()
        for keyword in ("PatientID", "PatientName", "PatientBirthDate")
    )
    # Names are spelled differently from visit to visit, so one counts only where the ID cannot.
    identity = f"{number}\\{'' if re.search('[1-9]', number) else name}\\{born}"
    if not re.search("[1-9]", identity):
        return None
    # Slow on purpose: trying every ID and birth date stays out of reach even with the key.
    return "p-" + hashlib.scrypt(identity.encode(), salt=key, n=2**14, r=8, p=1, dklen=6).hex()


def names_patient(text: str, series: Series) -> bool:
    """Whether the text holds a name, ID or date from this series' header."""
    return REMOVED in scrubber_of([_first_header(series)])(text)


def _first_header(series: Series) -> Header:
    first = series.slices[0]
    try:
        header = read_header(first.path)
    except OSError:
        header = None
    if header is None:
        raise PlaqueError(f"{series.title} {damaged(first.name)}")
    return header
