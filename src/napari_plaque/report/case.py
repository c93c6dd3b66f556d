"""One case's part of a report, which its results/ folder keeps until something changes."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import write_text
from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import slug, tissue_colors
from napari_plaque.measure.columns import table_columns
from napari_plaque.measure.values import Row
from napari_plaque.pipeline.measuring.measures import CALIPER_COLORS, ArteryMeasures, Measures
from napari_plaque.pipeline.prepare import align_artery, prepare_artery
from napari_plaque.report.methods import describe_methods
from napari_plaque.report.overlays import Overlays, data_address
from napari_plaque.report.pages import template
from napari_plaque.report.plots import plot_artery
from napari_plaque.report.sections import describe_sections, sections_state
from napari_plaque.store.case import Case
from napari_plaque.store.freshness import digest_text, read_step
from napari_plaque.study.measuring.inputs import (
    MASK_AS_IMAGE,
    MeasureInputs,
    describe_measure_sources,
    load_measure_inputs,
)

PART_FILE = "report.json"
PART_FORMAT = 1
MAX_SLICE_ROWS = 400
_SLICE_COLUMNS = (
    *("slice", "branch", "from_bifurcation_mm", "lumen_area_mm2", "wall_area_mm2", "nwi"),
    *("mean_thickness_mm", "max_thickness_mm", "min_cap_mm", "lipid_arc_deg"),
)
_ARTERY_COLUMNS = (
    *("length_mm", "lumen_volume_mm3", "wall_volume_mm3", "nwi", "mean_thickness_mm"),
    *("max_thickness_mm", "min_cap_mm", "max_lipid_arc_deg", "nascet_percent", "remodeling_index"),
    *("max_slant_deg", "mprage_hemorrhage_volume_mm3"),
)


class CasePart(BaseModel):
    """`html` is empty for a case that is only listed. `slices` are kept to compare visits."""

    format: int = PART_FORMAT
    made_from: str
    tissues: list[str]
    excluded: str | None
    arteries: list[Row]
    slices: list[Row]
    methods: str
    html: str


def stored_part(case: Case) -> CasePart | None:
    try:
        return CasePart.model_validate_json((case.results / PART_FILE).read_bytes())
    except (OSError, ValidationError):
        return None


def is_current(case: Case, labels: Path | None, pictures: Mapping[str, int]) -> bool:
    part, count = stored_part(case), pictures.get(case.name, 0)
    sources = describe_measure_sources(case, labels)
    return part is not None and part.made_from == _fingerprint(case, sources, count)


def make_part(
    case: Case, *, labels: Path | None, pictures: Mapping[str, int], progress: Progress
) -> CasePart:
    """`pictures` says by case how many slices of each artery to show. Others are only listed."""
    sources, count = describe_measure_sources(case, labels), pictures.get(case.name, 0)
    reading = progress.part(0, 0.3)
    inputs = load_measure_inputs(case, labels, sources["inputs"], all_images=True, progress=reading)
    measures = inputs.measure(case.name, progress.part(0.3, 0.4, "Measuring"))
    is_shown = measures.excluded is None
    drawing = progress.part(0.4, 1, "Drawing")
    part = CasePart(
        made_from=_fingerprint(case, sources, count),
        tissues=list(case.settings.tissues.values()),
        excluded=measures.excluded,
        arteries=measures.arteries,
        slices=measures.slices,
        methods=describe_methods(inputs, measures, read_step(case, "segment")) if is_shown else "",
        html=_render(case, inputs, measures, count, drawing) if is_shown and count else "",
    )
    # It only saves time, so data that may not be written to can still be reported on.
    with suppress(PlaqueError):
        write_text(case.results / PART_FILE, part.model_dump_json())
    return part


def _fingerprint(case: Case, sources: dict[str, Any], pictures: int) -> str:
    sections = sections_state(case) if pictures else []
    return digest_text(json.dumps([PART_FORMAT, sources, pictures, sections]))


def _render(
    case: Case, inputs: MeasureInputs, measures: Measures, pictures: int, progress: Progress
) -> str:
    tissues = case.settings.tissues
    by_slice = {column.name: column for column in table_columns("slices", tissues)}
    by_artery = {column.name: column for column in table_columns("arteries", tissues)}
    colors = tissue_colors(tissues) if measures.source.name else {}
    areas = [f"{slug(tissues[label])}_area_mm2" for label in colors]
    filled = {name for row in measures.slices for name, value in row.items() if value is not None}
    return template("case.html").render(
        case=case,
        source=measures.source,
        tissues=[(tissues[label], slug(tissues[label]), color) for label, color in colors.items()],
        calipers=CALIPER_COLORS,
        slice_columns=[by_slice[n] for n in (*_SLICE_COLUMNS, *areas, "aha_type") if n in filled],
        artery_columns=[by_artery[name] for name in _ARTERY_COLUMNS],
        max_rows=MAX_SLICE_ROWS,
        arteries=[
            _describe_artery(case, inputs, each, pictures, part)
            for each, part in progress.part(0, 0.7).each(measures.by_artery)
        ],
        sections=describe_sections(case, 2 * pictures, progress.part(0.7, 1)),
    )


def _describe_artery(
    case: Case, inputs: MeasureInputs, measures: ArteryMeasures, pictures: int, progress: Progress
) -> dict[str, Any]:
    exam, artery = inputs.exam, measures.artery
    notes, settings = inputs.edits.notes.on_artery(artery), exam.settings
    contrasts = [name for name in exam.images if name != MASK_AS_IMAGE]
    align = read_step(case, "segment").get("settings", {}).get("preprocess", {}).get("align")
    plain = {"align": align or settings.steps.align, "bias": "none", "normalize": "none"}
    steps = settings.steps.model_copy(update=plain)
    aligned = align_artery(exam, artery, contrasts, steps, progress.part(0, 0.3))
    ready = prepare_artery(artery, contrasts, aligned, notes, None, steps, progress.part(0.3, 0.4))
    overlays = Overlays(measures, ready, inputs.labels, settings)
    shown = _choose_slices(measures, pictures)
    count = len({row["slice"] for row in measures.slices})
    return {
        "title": artery.title,
        "row": measures.row,
        "slices": measures.slices,
        "count": count,
        "rules": sorted(
            {(r["aha_suggested"], r["aha_rule"]) for r in measures.slices if r["aha_suggested"]}
        ),
        "exclusions": [
            (at, notes.slices[at].excluded) for at in inputs.edits.excluded_slices(artery)
        ],
        "contrasts": contrasts,
        "strips": [
            (at, data_address(overlays.strip(at))) for at, _ in progress.part(0.4, 0.8).each(shown)
        ],
        "plot": plot_artery(measures, settings.tissues) if count > 1 else None,
    }


def _choose_slices(measures: ArteryMeasures, count: int) -> list[int]:
    """The thickest wall and the thinnest cap, then whichever lie farthest from those chosen."""
    slices = np.unique([row["slice"] for row in measures.slices])
    notable = (measures.row[name] for name in ("max_thickness_slice", "min_cap_slice"))
    chosen = [index for index in dict.fromkeys(notable) if index is not None][:count]
    while len(chosen) < min(count, len(slices)):
        gaps = np.abs(slices[:, None] - chosen).min(axis=1, initial=10**6)
        chosen.append(int(slices[gaps.argmax()]))
    return sorted(chosen)
