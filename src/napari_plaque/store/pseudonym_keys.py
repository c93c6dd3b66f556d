"""A study's pseudonym key. It lives with the user, so that sharing the study does not share it."""

import hashlib
import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import atomic_write, writing
from napari_plaque.core.settings import Settings
from napari_plaque.io.dicom.pseudonyms import PSEUDONYM, series_hash
from napari_plaque.io.entries import reading
from napari_plaque.store.folders import children, find_file, is_case
from napari_plaque.store.settings_file import read_settings, update_settings

# Version 0.1 kept the key in the study, under this name.
RELEASED_KEY = ".pseudonym-key"
_FORMAT = "napari-plaque pseudonym key 1"


def key_folder() -> Path:
    chosen = os.environ.get("PLAQUE_KEY_DIR")
    return Path(chosen).absolute() if chosen else user_data_path("napari-plaque") / "keys"


def find_key(study: Path) -> bytes | None:
    """The study's key if this user has it. Nothing is written."""
    name = _key_name(study)
    path = _key_file(name) if name else study / RELEASED_KEY
    return _read(path) if path.exists() else None


def study_key(study: Path) -> tuple[bytes, list[str]]:
    """The key, and notes for the user. A new study gets one, and one in the study is moved out."""
    with writing(key_folder()):
        key_folder().mkdir(0o700, parents=True, exist_ok=True)
        # Two imports at once must not each make a key.
        with FileLock(key_folder() / ".lock"):
            notes = _move_out(study) if (study / RELEASED_KEY).exists() else []
            if key := find_key(study):
                return key, notes
            if _has_had_key(study):
                raise PlaqueError(
                    f"The pseudonym key of {study} is missing, so a patient's visits would not "
                    "match. Whoever imported its cases can give it to you with `napari-plaque key "
                    "STUDY --to FILE`. Take it in with `napari-plaque key STUDY --from FILE`, or "
                    "under Advanced in the Import widget."
                )
            _keep(key := secrets.token_bytes(32), study)
            return key, notes


def move_released_key(study: Path) -> list[str]:
    """For any work on a study, so that it can be shared without another import. Returns notes."""
    with suppress(OSError, PlaqueError):
        # On a shared drive, a reader must not take the key from the one who imports.
        if (study / RELEASED_KEY).stat().st_uid == (0 if sys.platform == "win32" else os.getuid()):
            return study_key(study)[1]
    return []


def _move_out(study: Path) -> list[str]:
    """Version 0.1 also kept the descriptions of series, which may name a patient."""
    inside, settings = study / RELEASED_KEY, _settings_file(study)
    kept = _keep(key := _read(inside), None if _key_name(study) else study)
    if table := read_settings(settings).series:
        hashed = {name: series_hash(text, find_key(study) or key) for name, text in table.items()}
        update_settings(settings, {"series": hashed}, replacing={"series"})
    with writing(inside):
        inside.unlink()
    return [f"The pseudonym key was moved out of the study, to {kept}. Back it up."]


def export_key(study: str | Path, to: str | Path | None = None) -> Path:
    """Copy a study's pseudonym key, as a backup or for a colleague who imports into the study.

    Args:
        study: The study's folder.
        to: A new file outside the study. Without it, the key's own file is returned.
    """
    study = _checked(study)
    if not (_has_had_key(study) or (study / RELEASED_KEY).exists()):
        raise PlaqueError(f"{study} has no pseudonym key. The first import makes one.")
    key, _ = study_key(study)
    if to is None:
        return _key_file(_name_of(key))
    if Path(to).resolve().is_relative_to(study.resolve()):
        raise PlaqueError("The key would be shared with the study. Choose a place outside it.")
    if Path(to).exists():
        raise PlaqueError(f"{to} exists already. Choose a new file's name.")
    return _write(key, Path(to))


def import_key(study: str | Path, source: str | Path | None) -> Path:
    """Keep a study's pseudonym key for this user, and return where.

    Args:
        study: The study's folder.
        source: The file that `export_key` wrote. None makes a new key in place of one that is
            lost for good: patients who are imported from then on get new pseudonyms.
    """
    study = _checked(study)
    present = find_key(study)
    if source is None:
        if present:
            raise PlaqueError(f"The key of {study} is not lost, and is never replaced.")
        return _keep(secrets.token_bytes(32), study)
    key = _read(Path(source))
    if (present and present != key) or _key_name(study) not in (None, _name_of(key)):
        raise PlaqueError(f"{source} is the key of another study than {study}.")
    return _keep(key, study)


def subjects_of(study: Path) -> set[str | None]:
    return {settings.subject for settings in _case_settings(study)}


def is_pseudonym(subject: str | None) -> bool:
    return bool(re.fullmatch(PSEUDONYM, subject or ""))


def _has_had_key(study: Path) -> bool:
    cases = _case_settings(study)
    return bool(_key_name(study)) or any(one.exam or is_pseudonym(one.subject) for one in cases)


def _case_settings(study: Path) -> Iterator[Settings]:
    for folder in children(study):
        with suppress(PlaqueError):
            yield read_settings(find_file(folder, "case.toml"))


def _checked(study: str | Path) -> Path:
    if not Path(study).is_dir() or is_case(Path(study)):
        raise PlaqueError(f"{study} is no study. Give the folder that holds the cases.")
    return Path(study)


def _settings_file(study: Path) -> Path:
    return find_file(study, "study.toml") or study / "study.toml"


def _key_name(study: Path) -> str | None:
    return read_settings(find_file(study, "study.toml")).key_name


def _name_of(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:16]


def _key_file(name: str) -> Path:
    return key_folder() / f"{name}.key"


def _keep(key: bytes, study: Path | None) -> Path:
    path = _write(key, _key_file(_name_of(key)))
    if study and _key_name(study) != _name_of(key):
        update_settings(_settings_file(study), {"key_name": _name_of(key)})
    return path


def _write(key: bytes, path: Path) -> Path:
    with atomic_write(path) as draft:
        draft.touch(0o600)
        draft.write_text(f"{_FORMAT}\n{key.hex()}\n", "utf-8")
    return path


def _read(path: Path) -> bytes:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        found = re.fullmatch(rf"{_FORMAT}\s+([0-9a-f]{{64}})\s*", file.read(1000))
    if not found:
        raise PlaqueError(f"{path} is damaged, or no pseudonym key. Restore it from a backup.")
    return bytes.fromhex(found[1])
