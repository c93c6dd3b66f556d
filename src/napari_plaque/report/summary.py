"""What a report says of a study as a whole."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_plaque.core.progress import Progress
from napari_plaque.core.settings import subject_key
from napari_plaque.core.tissues import slug
from napari_plaque.measure.columns import Column, table_columns
from napari_plaque.measure.values import Row
from napari_plaque.pipeline.measuring.label_source import is_stale
from napari_plaque.report.case import CasePart
from napari_plaque.report.plots import plot_study
from napari_plaque.study.measuring.study_tables import compare_visits, visit_order

# A browser stays quick with tables this long. The CSV files hold every row.
MAX_ROWS = 2000
MAX_METHODS = 10
_LISTED = (
    *("case", "artery", "side", "slices", "wall_volume_mm3", "nwi", "max_thickness_mm"),
    *("total_core_volume_mm3", "min_cap_mm", "nascet_percent", "plaque_rads", "status"),
)
_DESCRIBED = (
    *("lumen_volume_mm3", "wall_volume_mm3", "nwi", "mean_thickness_mm", "max_thickness_mm"),
    *("min_cap_mm", "max_lipid_arc_deg", "nascet_percent", "remodeling_index"),
)
_PLOTTED = ("wall_volume_mm3", "nwi", "max_thickness_mm", "min_cap_mm")
_COMPARED = (
    *("subject", "side", "visit", "case", "common_length_mm", "lumen_volume_mm3"),
    *("lumen_change_mm3", "wall_volume_mm3", "wall_change_mm3", "nwi", "flags", "empty_because"),
)


@dataclass
class Summary:
    """`anchors` number the cases that are shown in full. `spreads` hold n and five quantiles."""

    cases: int = 0
    arteries: int = 0
    stale: int = 0
    simulated: bool = False
    rows: list[Row] = field(default_factory=list)
    visits: list[Row] = field(default_factory=list)
    anchors: dict[str, int] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)
    grades: Counter[str] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    methods: Counter[str] = field(default_factory=Counter)
    columns: list[Column] = field(default_factory=list)
    visit_columns: list[Column] = field(default_factory=list)
    spreads: list[tuple[Column, int, list[float]]] = field(default_factory=list)
    plot: str | None = None
    max_rows: int = MAX_ROWS
    max_methods: int = MAX_METHODS


def summarize(names: Sequence[str], read: Callable[[str], CasePart], progress: Progress) -> Summary:
    summary = Summary()
    tissues: dict[str, str] = {}
    values: dict[str, list[float]] = defaultdict(list)
    subjects: dict[str, dict[str, str]] = defaultdict(dict)
    for name, _ in progress.part(0, 0.7).each(names):
        part = read(name)
        if part.excluded is not None:
            summary.excluded[name] = part.excluded
            continue
        tissues |= {slug(tissue): tissue for tissue in part.tissues}
        _count(summary, name, part)
        for row in part.arteries:
            subjects[subject_key(row["subject"])][name] = row["visit"] or name
            for column in (*_DESCRIBED, *(f"{slug(each)}_percent" for each in part.tissues)):
                if row[column] is not None:
                    values[column].append(row[column])
    named = dict(enumerate(tissues.values()))
    columns = {column.name: column for column in table_columns("arteries", named)}
    compared = {column.name: column for column in table_columns("visits", named)}
    summary.columns = [columns[name] for name in _LISTED]
    summary.visit_columns = [compared[name] for name in _COMPARED]
    summary.spreads = [
        (
            columns[name],
            len(values[name]),
            np.percentile(values[name], (50, 25, 75, 0, 100)).tolist(),
        )
        for name in (*_DESCRIBED, *(f"{each}_percent" for each in tissues))
        if name in values
    ]
    plotted = {columns[name].heading: values[name] for name in _PLOTTED if name in values}
    summary.plot = plot_study(plotted) if plotted and summary.cases > 1 else None
    for visits, _ in progress.part(0.7, 1).each(subjects.values()):
        if len(visits) > 1 and len(summary.visits) < MAX_ROWS:
            ordered = sorted(visits, key=lambda name: visit_order(visits[name]))
            found = compare_visits([read(name).slices for name in ordered], [])
            summary.visits += [each.row(list(compared)) for each in found]
    return summary


def _count(summary: Summary, name: str, part: CasePart) -> None:
    summary.cases += 1
    summary.arteries += len(part.arteries)
    summary.methods[part.methods] += 1
    if part.html:
        summary.anchors[name] = len(summary.anchors) + 1
    for row in part.arteries:
        summary.simulated |= row["simulated"]
        summary.stale += is_stale(row)
        summary.grades[str(row["plaque_rads"] or "none")] += 1
        summary.statuses[row["status"] or "not measured"] += 1
        if len(summary.rows) < MAX_ROWS:
            kept = (*_LISTED, "flags", "below_resolution", "excluded_slices", "plaque_rads_by")
            summary.rows.append({column: row[column] for column in kept})
