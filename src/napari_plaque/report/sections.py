"""Histology sections on the MRI, as `reconstruct` has left them."""

import csv
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from napari_plaque.io.entries import reading
from napari_plaque.report.overlays import data_address
from napari_plaque.study.case import Case
from napari_plaque.study.folders import children

PICTURE_PIXELS = 900
PICTURES_PER_SLICE_PICTURE = 3


def section_files(case: Case) -> list[Path]:
    """The table of quality figures, then the overlays; nothing if there is no table."""
    table = case.results / "sections.csv"
    pictures = [path for path in children(case.results / "sections") if path.suffix == ".png"]
    return [table, *pictures] if table.is_file() else []


def describe_sections(case: Case, pictures: int) -> dict[str, Any] | None:
    """Where there are too many to show, the flagged ones come first."""
    if not (files := section_files(case)):
        return None
    table, *overlays = files
    with reading(table), table.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    named = {path.stem: path for path in overlays}
    found = [(row["section"], row["flagged"] == "true") for row in rows if row["section"] in named]
    shown = sorted(found, key=lambda each: not each[1])[: pictures * PICTURES_PER_SLICE_PICTURE]
    header = [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]
    return {
        "header": header,
        "rows": [[_short(name, row[name]) for name in header] for row in rows],
        "pictures": [(each[0], _small(named[each[0]]), each[1]) for each in found if each in shown],
    }


def _short(column: str, cell: str) -> str:
    with suppress(ValueError):
        if column != "section" and "." in cell:
            return f"{float(cell):z.2f}"
    return {"true": "yes", "false": "no"}.get(cell, cell)


def _small(path: Path) -> str:
    with reading(path), Image.open(path) as picture:
        picture.thumbnail((PICTURE_PIXELS, PICTURE_PIXELS))
        return data_address(picture)
