"""The pseudonyms of a study's subjects."""

import re
import secrets
from contextlib import suppress
from pathlib import Path

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import writing
from napari_plaque.io.dicom.pseudonyms import PSEUDONYM, pseudonym
from napari_plaque.io.dicom.series import Series
from napari_plaque.io.entries import reading
from napari_plaque.store.folders import children, find_file
from napari_plaque.store.settings_file import read_settings

KEY_NAME = ".pseudonym-key"
_KEY_FORMAT = "napari-plaque pseudonym key 1"


def subject_of(series: Series, study: Path) -> str | None:
    """The same for every visit of one patient to this study. The first call makes its key."""
    path = study / KEY_NAME
    if not path.exists():
        with writing(path), suppress(FileExistsError):
            study.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(f"{_KEY_FORMAT}\n{secrets.token_hex(32)}\n")
    with reading(path):
        found = re.fullmatch(rf"{_KEY_FORMAT}\s+([0-9a-f]{{64}})\s*", path.read_text("utf-8"))
    if not found:
        raise PlaqueError(f"{path} is damaged. Restore it from a backup of the study.")
    return pseudonym(series, bytes.fromhex(found[1]))


def is_pseudonym(subject: str | None) -> bool:
    return bool(re.fullmatch(PSEUDONYM, subject or ""))


def has_lost_key(study: Path) -> bool:
    """Whether it has pseudonyms but not their key, as after a copy without hidden files."""
    if not (study / KEY_NAME).exists():
        for folder in children(study):
            with suppress(PlaqueError):
                if is_pseudonym(read_settings(find_file(folder, "case.toml")).subject):
                    return True
    return False
