"""Rows of measures as short text."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_plaque.io.tables import write_table
from napari_plaque.measure.columns import Column
from napari_plaque.measure.values import Row

EMPTY = "–"
_DECIMALS = {"mm²": 1, "mm³": 0, "%": 0, "°": 0}


def spell(row: Row, column: Column) -> str:
    value = row[column.name]
    if not isinstance(value, float):
        return EMPTY if value is None else str(value)
    decimals = _DECIMALS.get(column.unit, 2)
    # A trace of a tissue must not read as none.
    if not decimals and 0 < abs(value) < 1:
        return f"{value:.1g}"
    return f"{value:.{decimals}f}"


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
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        write_table(path, [*rows[0]], ([*row.values()] for row in rows))
        cells = csv.reader(io.StringIO(path.read_text("utf-8-sig")))
    csv.writer(text := io.StringIO(), "excel-tab", lineterminator="\n").writerows(cells)
    return text.getvalue()
