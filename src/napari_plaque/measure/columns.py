"""What every column of the tables is called and what it means."""

import tomllib
from collections import Counter
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import Tissues, slug

_UNITS = {"mm": "mm", "mm2": "mm²", "mm3": "mm³", "deg": "°", "percent": "%"}


class Column(NamedTuple):
    name: str
    title: str
    unit: str
    meaning: str

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title


def table_columns(table: str, tissues: Tissues) -> list[Column]:
    """The columns of "slices", "arteries", "visits" or "cases", in order.

    >>> columns = table_columns("slices", {1: "fibrous", 2: "necrotic core"})
    >>> [each.heading for each in columns if each.name.startswith("necrotic")]
    ['Necrotic core area (mm²)', 'Necrotic core share (%)']
    """
    columns = []
    for pattern, (title, meaning) in _dictionary()[table].items():
        for tissue in tissues.values() if "<tissue>" in pattern else [""]:
            name = pattern.replace("<tissue>", slug(tissue))
            text = title.replace("<tissue>", tissue[:1].upper() + tissue[1:])
            unit = _UNITS.get(name.rpartition("_")[2], "")
            columns.append(Column(name, text, unit, meaning.replace("<tissue>", tissue)))
    ((name, count),) = Counter(column.name for column in columns).most_common(1)
    if count > 1:
        raise PlaqueError(f"A tissue's name makes a second column {name}. Rename it in [tissues].")
    return columns


@cache
def _dictionary() -> dict[str, dict[str, list[str]]]:
    """A table takes a column that it lists as [] from the slices."""
    tables = tomllib.loads(files(__package__).joinpath("columns.toml").read_text("utf-8"))
    return {
        table: {name: words or tables["slices"][name] for name, words in columns.items()}
        for table, columns in tables.items()
    }
