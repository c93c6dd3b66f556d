"""Rows of measures as short text."""

import csv
import io
from collections.abc import Sequence

from napari_plaque.io.tables import cell_text
from napari_plaque.measure.columns import Column
from napari_plaque.measure.values import Row

EMPTY = "–"
_DECIMALS = {"mm2": 1, "mm3": 0, "deg": 0, "percent": 0}


def spell(value: object, column: str = "") -> str:
    """A value with the decimals that its unit deserves. A trace must not read as none.

    >>> spell(12.345, "area_mm2"), spell(0.4567, "nwi"), spell(None), spell(0.2, "fibrous_percent")
    ('12.3', '0.46', '–', '<1')
    """
    if not isinstance(value, float):
        return EMPTY if value is None else str(value)
    decimals = _DECIMALS.get(column.rpartition("_")[2], 2)
    return "<1" if not decimals and 0 < value <= 0.5 else f"{value:z.{decimals}f}"


def is_unresolved(row: Row, column: Column) -> bool:
    return column.name in (row["below_resolution"] or "").split()


def explain(row: Row, column: Column) -> str:
    """The tooltip of one value."""
    if row[column.name] is None and row["empty_because"]:
        return f"{column.meaning}\nEmpty values in this row: {row['empty_because']}."
    return column.meaning + "\nThis lies below the resolution." * is_unresolved(row, column)


def remarks(row: Row) -> list[str]:
    texts = (("⚠", row["flags"]), ("Empty:", row["empty_because"]))
    return [f"{lead} {text}." for lead, text in texts if text]


def origin(row: Row) -> str:
    parts = (row["status"], "simulated" * row["simulated"])
    return " · ".join(filter(None, parts))


def for_clipboard(rows: Sequence[Row]) -> str:
    """The cells of the CSV file between tabs, so a name stays text in a spreadsheet."""
    lines = [[*rows[0]], *([*row.values()] for row in rows)]
    cells = (map(cell_text, line) for line in lines)
    csv.writer(text := io.StringIO(), "excel-tab", lineterminator="\n").writerows(cells)
    return text.getvalue()
