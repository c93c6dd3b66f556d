"""Which files the layers hold already. napari hands over dropped files one by one."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from napari_plaque.io.dicom.privacy import opaque

# In a layer's metadata: fingerprints of its files, from which no name can be told.
FILES = "napari-plaque files"


def file_fingerprint(path: Path) -> str:
    return opaque(str(path.absolute()), str(path.stat().st_mtime_ns))


def is_shown(path: Path, metadata: Iterable[Mapping[str, Any]]) -> bool:
    file_key = path.is_file() and file_fingerprint(path)
    return any(file_key in each.get(FILES, ()) for each in metadata)
