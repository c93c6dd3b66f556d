"""Histology sections on the MRI, with the quality of each fit."""

from typing import Any

from PIL import Image

from napari_plaque.core.progress import Progress
from napari_plaque.report.overlays import data_address
from napari_plaque.store.case import Case
from napari_plaque.store.freshness import read_step


def sections_state(case: Case) -> list[object]:
    """Changes whenever the report's part on histology would."""
    if not _has_sections(case):
        return []
    from napari_plaque.study.histology.reconstruction import is_reconstructed
    from napari_plaque.study.histology.run import STEP

    return [is_reconstructed(case), read_step(case, STEP)]


def describe_sections(case: Case, pictures: int, progress: Progress) -> dict[str, Any] | None:
    """Where there are more sections than `pictures`, the flagged ones are shown first."""
    if not _has_sections(case):
        return None
    from napari_plaque.study.histology.reconstruction import is_reconstructed
    from napari_plaque.study.histology.session import HistologySession
    from napari_plaque.study.histology.views import overlay_picture

    if not is_reconstructed(case):
        return {"is_stale": True}
    session = HistologySession(case, progress.part(0, 0.2))
    rows = session.rows()
    placed = [row for row in rows if row.quality and not row.excluded]
    shown = sorted(placed, key=lambda row: not row.flagged)[:pictures]
    addresses = {
        row.name: data_address(Image.fromarray(overlay_picture(session, row.name)))
        for row, _ in progress.part(0.2, 1).each(shown)
    }
    return {"is_stale": False, "rows": rows, "pictures": addresses}


def _has_sections(case: Case) -> bool:
    return (case.results / "sections.csv").is_file()
