"""The tables of a whole study, joined from those of its cases one case at a time."""

import codecs
import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from napari_plaque.core.files import atomic_write
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import subject_key
from napari_plaque.core.tissues import slug
from napari_plaque.io.tables import write_table
from napari_plaque.measure.columns import Column, table_columns
from napari_plaque.measure.values import Row, Values
from napari_plaque.measure.visits import common_coverage
from napari_plaque.pipeline.measuring.label_source import is_stale
from napari_plaque.store.case import Case

CASE_TABLES = ("slices", "arteries")
_FIRST_VISITS = {"screening": 0, "baseline": 1, "pre": 1, "before": 1}


def write_study_tables(
    folder: Path, cases: Sequence[Case], failures: Mapping[str, str], progress: Progress = SILENT
) -> None:
    """`failures` are reasons by case name. Whatever tables those cases still hold stay out."""
    tissues: dict[str, str] = {}
    subjects: dict[str, list[tuple[Any, Case]]] = defaultdict(list)
    measured = []
    outcomes: list[tuple[str | None, ...]] = []
    for listed, _ in progress.part(0, 0.3).each(cases):
        if listed.name in failures:
            outcomes.append((listed.name, None, None, "failed", failures[listed.name]))
            continue
        # A copy, so that the list does not keep every case's settings.
        case = Case(listed)
        settings, excluded = case.settings, case.edit_store().read_notes().excluded
        outcome = "measured" if excluded is None else "excluded"
        outcomes.append((case.name, case.subject, settings.visit, outcome, excluded))
        if excluded is None:
            measured.append(listed)
            tissues |= {slug(name): name for name in settings.tissues.values()}
            order = visit_order(settings.visit or case.name)
            subjects[subject_key(case.subject)].append((order, listed))
    names = dict(enumerate(tissues.values()))
    columns = {table: table_columns(table, names) for table in (*CASE_TABLES, "visits", "cases")}
    headers = {table: [column.name for column in each] for table, each in columns.items()}
    for table, part in progress.part(0.3, 0.8).each(CASE_TABLES):
        paths = [case.results / f"{table}.csv" for case in measured]
        _join(folder / f"{table}.csv", headers[table], paths, part)
    visits = (
        list(values.row(headers["visits"]).values())
        for group, _ in progress.part(0.8, 1).each(subjects.values())
        if len(group) > 1
        for values in compare_visits(
            [
                list(_read(case.results / "slices.csv"))
                for _, case in sorted(group, key=lambda pair: pair[0])
            ],
            list(tissues),
        )
    )
    write_table(folder / "visits.csv", headers["visits"], visits)
    write_table(folder / "cases.csv", headers["cases"], outcomes)
    write_dictionary(folder, columns)


def write_dictionary(folder: Path, tables: Mapping[str, Sequence[Column]]) -> None:
    rows = (
        (f"{table}.csv", name, title, unit.translate(_PLAIN_UNITS), meaning)
        for table, columns in tables.items()
        for name, title, unit, meaning in columns
    )
    write_table(folder / "columns.csv", ("table", "column", "title", "unit", "meaning"), rows)


_PLAIN_UNITS = str.maketrans({"²": "2", "³": "3", "°": "degrees"})


def visit_order(visit: str) -> tuple[int, list[Any]]:
    """Baseline comes first, and numbers count as numbers.

    >>> sorted(["month 12", "month 6", "Baseline"], key=visit_order)
    ['Baseline', 'month 6', 'month 12']
    """
    parts = re.split(r"(\d+)", visit.casefold())
    natural = [int(part) if at % 2 else part for at, part in enumerate(parts)]
    return _FIRST_VISITS.get(slug(visit), len(_FIRST_VISITS)), natural


def compare_visits(visits: Sequence[Sequence[Row]], tissues: Sequence[str]) -> list[Values]:
    """One subject's arteries over their common coverage. A visit is its `Measures.slices`.

    Arteries are paired by side, since their names hold within one case only.
    """
    sides: dict[str, list[list[Row]]] = defaultdict(list)
    for rows in visits:
        arteries: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            arteries[row["artery"]].append(row)
        for artery in arteries.values():
            sides[artery[0]["side"]].append(artery)
    compared = []
    for side, group in sorted(sides.items()):
        cases = [artery[0]["case"] for artery in group]
        if side == "unknown" or len(set(cases)) < len(cases) or len(cases) < 2:
            found = [Values() for _ in group]
            for values in found:
                values.lack("no artery of another visit is known to be the same: check the sides")
        else:
            found = common_coverage(group, ("lumen", "wall", "vessel", *map(slug, tissues)))
        has_stale = any(is_stale(row) for artery in group for row in artery)
        for artery, values in zip(group, found, strict=True):
            shared = ("subject", "side", "visit", "case", "artery", "model", "simulated")
            values.update({name: artery[0][name] for name in shared}, first_case=cases[0])
            values["status"] = " and ".join(sorted({row["status"] for row in artery}))
            values.flag("the visits have different models", len({a[0]["model"] for a in group}) > 1)
            values.flag("stale: a visit's labels are not up to date", has_stale)
        compared += found
    return compared


def _join(path: Path, header: list[str], parts: Sequence[Path], progress: Progress) -> None:
    """Cells are copied as they were written, so text stays guarded."""
    marked = any(_has_byte_order_mark(part) for part in parts)
    with (
        atomic_write(path) as draft,
        draft.open("w", encoding="utf-8-sig" if marked else "utf-8", newline="") as file,
    ):
        writer = csv.DictWriter(file, header)
        writer.writeheader()
        for part, _ in progress.each(parts):
            writer.writerows(_cells(part))


def _has_byte_order_mark(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8


def _cells(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from csv.DictReader(file)


def _read(path: Path) -> Iterator[Row]:
    for cells in _cells(path):
        yield {
            name: (float(cell) if name.endswith(("_mm", "_mm2")) else cell) if cell else None
            for name, cell in cells.items()
        }
