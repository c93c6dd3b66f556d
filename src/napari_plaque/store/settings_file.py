"""case.toml and study.toml."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from napari_plaque.core.errors import PlaqueError, explain
from napari_plaque.core.files import write_text
from napari_plaque.core.settings import Settings, parse_settings

STARTER = "starter"
MAX_SETTINGS_BYTES = 2**20


def read_settings(path: Path | None) -> Settings:
    """A model's path comes back absolute: it is written relative to the file that names it."""
    if path is None:
        return Settings()
    try:
        values = tomllib.loads(_read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PlaqueError(
            f'{path} is not valid TOML: {error}. Write each setting as name = "value", '
            "with straight quotes, a decimal point, and / in paths."
        ) from None
    if type(written := values.get("format")) is int and written > Settings().format:
        raise PlaqueError(f"{path} was written by a newer napari-plaque. Update to open it.")
    settings = parse_settings(values, str(path))
    if settings.images and path.name.lower() == "study.toml":
        raise PlaqueError(f"{path}: [images] names the files of one case. Move it to case.toml.")
    if settings.model and settings.model.lower() != STARTER:
        model = path.parent / os.path.expanduser(settings.model)  # noqa: PTH111
        return settings.model_copy(update={"model": str(model.absolute())})
    return settings


def update_settings(
    path: Path, values: Mapping[str, Any], *, replacing: Collection[str] = ()
) -> None:
    """Set keys and add to tables, keeping the rest of the file and its comments.

    The tables named in `replacing` also lose the keys that `values` does not give them.
    """
    import tomlkit

    read_settings(path if path.is_file() else None)
    document = tomlkit.parse(_read_text(path) if path.is_file() else "")
    spelled = {key.lower(): key for key in document}
    for key, value in values.items():
        if isinstance(value, Mapping):
            table = document.setdefault(spelled.get(key, key), {})
            for old in set(table) - set(value) if key in replacing else ():
                del table[old]
            table.update(value)
        else:
            document[spelled.get(key, key)] = value
    write_text(path, tomlkit.dumps(document))


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise PlaqueError(f"{path} is over 1 MB, which is too large for a settings file.")
        text = path.read_text(encoding="utf-8-sig")
        # Text copied from a web page has no-break spaces, which look like any other.
        return re.sub(r"(?m)^[^\"'\n]+", lambda start: start[0].replace("\xa0", " "), text)
    except UnicodeDecodeError:
        raise PlaqueError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise PlaqueError(explain(error)) from error
