"""The names of label values, from ITK-SNAP label descriptions and 3D Slicer color tables."""

import re
from collections.abc import Iterator
from pathlib import Path

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike
from napari_plaque.io.small_files import read_text
from napari_plaque.io.tables import MAX_TABLE_MB, Table, read_table

LABEL_TABLE_SUFFIXES = (".label", ".ctbl")

_VALUE_COLUMNS = ("labelvalue", "label_value", "value", "index", "number", "id", "label")
# Value, red, green, blue, opacity, two switches, name.
_ITK_SNAP = re.compile(r'(\d{1,9})(?:\s+[\d.,]+){6}\s+"(.*)"')
# Value, name, red, green, blue, opacity.
_SLICER = re.compile(r"(\d{1,9})\s+(\S+)(?:\s+[\d.]+){4}")


def read_label_table(path: PathLike) -> dict[int, str]:
    """A name for each label value but 0, which is the background.

    Args:
        path: An ITK-SNAP or 3D Slicer table of labels.
    """
    path = Path(path)
    table = read_table(
        path,
        lambda row: "name" in row.keys and row[0] != "#" and bool({*row.keys} & {*_VALUE_COLUMNS}),
    )
    names: dict[int, str] = {}
    for line, value, name in _lines(path) if table is None else _rows(table):
        if names.setdefault(value, name) != name:
            raise PlaqueError(f"{path}, line {line}: label {value} has a second name. Delete one.")
    names = {value: name for value, name in names.items() if value and name}
    if not names:
        raise PlaqueError(
            f"{path} names no labels. Export the label descriptions from ITK-SNAP, "
            "or save a color table from 3D Slicer."
        )
    return names


def _rows(table: Table) -> Iterator[tuple[int, int, str]]:
    table.check_widths()
    values = table.numbers([table.column(*_VALUE_COLUMNS) or 0])
    column = table.column("name") or 0
    for row, (value,) in zip(table.rows, values, strict=True):
        if value < 0 or value % 1:
            raise table.error(row, f"{value:g} is not a label value. Use whole numbers from 0.")
        yield row.line, int(value), row[column]


def _lines(path: Path) -> Iterator[tuple[int, int, str]]:
    for number, line in enumerate(map(str.strip, read_text(path, MAX_TABLE_MB).splitlines()), 1):
        if found := _ITK_SNAP.fullmatch(line):
            yield number, int(found[1]), found[2].strip()
        elif found := _SLICER.fullmatch(line):
            # Slicer writes the spaces in a name as underscores.
            yield number, int(found[1]), found[2].replace("_", " ")
        elif re.match(r"""["'-]?\d""", line):
            raise PlaqueError(
                f"{path}, line {number}: this is not a label as ITK-SNAP or 3D Slicer writes it. "
                "Export the table again."
            )
