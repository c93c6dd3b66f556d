"""Delimited tables: read as people save them, written so that Excel and R agree."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import write_text
from napari_plaque.core.tissues import slug
from napari_plaque.io.entries import reading
from napari_plaque.io.small_files import read_text

MAX_TABLE_MB = 10
MAX_TITLE_ROWS = 100

_SEPARATORS = "\t;,| "
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Thousands are plain to see beside a decimal mark of the other kind, or when set off by spaces.
_THOUSANDS = re.compile(
    r"[+-]?[1-9]\d{0,2}(?:([.,])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+|([\s'’])\d{3}\b.*)"
)
_UNIT = re.compile(r"[-–]?|[(\[]?(px|pixels?|[cmuµμ]m)[)\]]?", re.IGNORECASE)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    """Trimmed cells, without the empty ones at the end. Lines count from 1."""

    line: int
    cells: Sequence[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def keys(self) -> list[str]:
        """The cells as column names: "X (mm)" is "x_mm"."""
        return [slug(cell) for cell in self.cells]


@dataclass(frozen=True)
class Table:
    """The rows that are not empty: `title` above the `header`, and `rows` below it."""

    path: Path
    separator: str
    title: Sequence[Row]
    header: Row
    rows: Sequence[Row]

    def column(self, *keys: str) -> int | None:
        """The column with the first of these names that the header has."""
        header = self.header.keys
        key = next((key for key in keys if key in header), None)
        if key is not None and header.count(key) > 1:
            raise self.error(self.header, f'two columns are named "{key}". Rename one.')
        return None if key is None else header.index(key)

    def check_widths(self, unnamed: int = 0) -> None:
        """Refuse rows whose cells have slipped, as a comma within a value makes them."""
        for row in self.rows:
            if len(row.cells) > len(self.header.cells) + unnamed:
                raise self.error(
                    row,
                    f"there are {len(row.cells)} values for {len(self.header.cells)} columns. "
                    "Name every column, and put values that hold the separator in quotes.",
                )

    def numbers(self, columns: Sequence[int], rows: Sequence[Row] | None = None) -> Floats:
        """These columns as an array, with a decimal point or a decimal comma throughout."""
        rows = self.rows if rows is None else rows
        cells = [(row, _plain(row[column])) for row in rows for column in columns]
        for row, cell in cells:
            if not _NUMBER.fullmatch(plain := cell.replace(",", ".")) or np.isinf(float(plain)):
                found = f'"{cell[:40]}" is not a plain number' if cell else "a number is missing"
                raise self.error(
                    row, f"{found}. Write it as in 1234.5, with no unit, or delete the row."
                )
        self._check_decimal_marks(cells)
        values = [float(cell.replace(",", ".")) for _, cell in cells]
        return np.reshape(values, (len(rows), len(columns)))

    def error(self, row: Row, cause: str) -> PlaqueError:
        return PlaqueError(f"{self.path}, line {row.line}: {cause}")

    def _check_decimal_marks(self, cells: Sequence[tuple[Row, str]]) -> None:
        usual, other = (",", ".") if self.separator == ";" else (".", ",")
        unusual = [(row, cell) for row, cell in cells if other in cell]
        if unusual and (
            any(usual in cell for _, cell in cells)
            or all(_MAY_BE_THOUSANDS.fullmatch(cell) for _, cell in unusual)
        ):
            row, cell = unusual[0]
            raise self.error(
                row,
                f'the "{other}" in {cell} could mark decimals or thousands. '
                f'Write "{usual}" before decimals, and nothing between thousands.',
            )


def read_table(path: Path, is_header: Callable[[Row], bool]) -> Table | None:
    """The table that begins at a row that `is_header` accepts, or None if there is none.

    The separator is whichever makes such a row: tab, semicolon, comma, bar or spaces.
    """
    text = read_text(path, MAX_TABLE_MB)
    for separator in _SEPARATORS:
        # Quotes that are right for one separator may be unbalanced for another.
        with suppress(csv.Error):
            top = islice(_rows(text, separator), MAX_TITLE_ROWS + 1)
            if (start := next((at for at, row in enumerate(top) if is_header(row)), -1)) >= 0:
                break
    else:
        return None
    with reading(path):
        rows = list(_rows(text, separator))
    header = rows[start]
    below = [row for row in rows[start:] if row.cells != header.cells and not _is_comment(row)]
    if below and all(map(_UNIT.fullmatch, below[0].cells)):
        units = below.pop(0)
        named = (f"{name} {units[at].strip('-–')}".strip() for at, name in enumerate(header.cells))
        header = Row(header.line, list(named))
    table = Table(path, separator, rows[:start], header, below)
    for row in below:
        # A stray quote swallows the rows after it.
        if any(separator in cell.partition("\n")[2] for cell in row.cells):
            raise table.error(row, "a quote is not closed. Remove it.")
    return table


def _rows(text: str, separator: str) -> Iterator[Row]:
    if "\n" in text:
        # Slicer on Unix appends columns after the carriage return of a file from Windows.
        text = text.replace("\r" + separator, separator)
    lines = io.StringIO(text, newline=None)
    source = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    line = 1
    for record in reader:
        cells = [_unguarded(cell.replace("\xa0", " ").strip().strip("\0")) for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells)
        line = reader.line_num + 1


def _is_comment(row: Row) -> bool:
    """A point named "#3" is not one."""
    return row[0].startswith(("#", "```")) and (len(row.cells) == 1 or row[0] == "#")


def _plain(number: str) -> str:
    number = number.replace("−", "-")
    grouped = _THOUSANDS.fullmatch(number)
    return number.replace(grouped[1] or grouped[2], "") if grouped else number


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file. None and NaN are empty; text that Excel would run gets a leading '."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(cell_text, row) for row in (columns, *rows))
    text = buffer.getvalue()
    # Excel needs the byte order mark to see UTF-8; it trips some scripts, so ASCII goes without.
    write_text(path, text if text.isascii() else "\ufeff" + text)


def cell_text(value: object) -> str:
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return ""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    text = str(value)
    if isinstance(value, float | np.floating) or _NUMBER.fullmatch(text):
        return text
    return "'" + text if text.startswith(_FORMULA_STARTS) else text
