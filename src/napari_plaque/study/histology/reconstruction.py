"""Reconstruct a case's histology, and find a section's points in the MRI."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tables import HasTables
from napari_plaque.io.landmarks import read_landmarks, write_points
from napari_plaque.pipeline.section_edits import HistologyEdits
from napari_plaque.pipeline.section_fits import SectionRow, StoredFit
from napari_plaque.store.case import Case, CaseLike
from napari_plaque.store.freshness import changes_since, read_step
from napari_plaque.store.overwriting import replacing
from napari_plaque.study.case import as_case
from napari_plaque.study.histology.files import follow_slides, list_slides
from napari_plaque.study.histology.results import histology_sources, read_reconstruction
from napari_plaque.study.histology.run import STEP, edits_digest
from napari_plaque.study.histology.session import HistologySession


class Sections(list[SectionRow], HasTables):
    """The sections of a case, in cutting order."""

    def __repr__(self) -> str:
        flagged = ", ".join(row.name for row in self if row.flagged) or "none"
        return f"<{len(self)} sections; flagged: {flagged}>"

    @property
    def tables(self) -> dict[str, list[dict[str, Any]]]:
        rows = [row._asdict() | {"flagged": row.flagged} | dict(row.quality or {}) for row in self]
        return {"sections": [{k: v for k, v in row.items() if k != "quality"} for row in rows]}


def reconstruct(
    case: CaseLike,
    *,
    section: str | None = None,
    on_slice: int | None = None,
    artery: str | None = None,
    complete: Sequence[str] = (),
    progress: Progress = SILENT,
) -> Sections:
    """Place the sections and the micro-CT in the MRI, and write the truth.

    Args:
        case: The case, or its folder.
        section: The one to put on `on_slice`, if there are several.
        on_slice: The MRI slice on which it must lie. It is kept in edits/.
        artery: The name or side of the artery that was cut. It is kept in edits/.
        complete: Sections that have no tissue to outline. They are kept in edits/.
        progress: Hears how far the work is, and can cancel it.
    """
    session = HistologySession(as_case(case), progress.part(0, 0.05))
    names = list(session.inputs.slides)
    if (section and on_slice is None) or (on_slice is not None and not section and len(names) > 1):
        raise PlaqueError("To put a section on a slice, give both --section and --slice.")
    if artery:
        session.inputs.artery_mask(artery)
        session.choose_artery(artery)
    if on_slice is not None:
        session.put_on_slice(section or names[0], on_slice)
    for name in [complete] if isinstance(complete, str) else complete:
        session.mark_complete(name)
    session.reconstruct(progress.part(0.05, 1))
    return Sections(session.rows())


def is_reconstructed(case: Case) -> bool:
    """Whether the stored results come from the present files, settings and edits."""
    if read_reconstruction(case) is None:
        return False
    edits = edits_digest(_stored_edits(case))
    now = histology_sources(case) | {"edits": edits, "is_fitted": True}
    return not changes_since(case, STEP, now)


def truth_notes(case: Case) -> list[str]:
    """What the last reconstruction's truth lacks and what it left unused, as sentences."""
    return list(read_step(case, STEP).get("notes", []))


def locate(case: CaseLike, section: str, pixels: ArrayLike) -> Floats:
    """The patient (x, y, z) of points on a section, by the stored reconstruction.

    Args:
        case: The case, or its folder.
        section: The section's name.
        pixels: (x, y) on its picture.
    """
    return _stored_fit(as_case(case), section).placement.to_mri(pixels)


def locate_file(
    case: CaseLike, section: str, points: Path, out: Path, *, overwrite: bool = False
) -> list[str]:
    """Write the places of a file's points. Returns the doubts about this section's fit."""
    case, found = as_case(case), read_landmarks(points)
    if found.points.shape[1] != 2:
        raise PlaqueError(f"{points} should hold x,y in the section's pixels, and no z.")
    fit = _stored_fit(case, section)
    with replacing("locate", [out], [points], overwrite=overwrite):
        write_points(fit.placement.to_mri(found.points), found.names, out)
    accepted = fit.is_accepted(_stored_edits(case).of(section))
    return [] if accepted else [*fit.doubts, *fit.quality.doubts]


def _stored_edits(case: Case) -> HistologyEdits:
    return follow_slides(case.edit_store().read_histology(), list_slides(case))


def _stored_fit(case: Case, section: str) -> StoredFit:
    found = read_reconstruction(case)
    if found is None or not is_reconstructed(case):
        state = "has changed since it was reconstructed" if found else "is not reconstructed yet"
        raise PlaqueError(f"{case.folder} {state}. Run `napari-plaque reconstruct` on it first.")
    if section not in found.fits:
        raise PlaqueError(
            f'No section "{section}" was placed. Choose from {", ".join(found.fits)}.'
        )
    return found.fits[section]
