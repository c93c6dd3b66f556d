"""Delimited tables: read as people save them, written so that Excel and R agree."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from napari_plaque.core.files import write_text

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file. None and NaN are empty; text that Excel would run gets a leading '."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_cell_text, row) for row in (columns, *rows))
    text = buffer.getvalue()
    # Excel needs the byte order mark to see UTF-8; it trips some scripts, so ASCII goes without.
    write_text(path, text if text.isascii() else "\ufeff" + text)


def _cell_text(value: object) -> str:
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    text = str(value)
    if isinstance(value, float | np.floating) or _NUMBER.fullmatch(text):
        return text
    return "'" + text if text.startswith(_FORMULA_STARTS) else text
