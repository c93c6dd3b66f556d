"""What the widget says about the case, a section and the tool in hand."""

from napari_plaque.gui.state.viewer_state import HistologyState
from napari_plaque.gui.widgets.histology.overlay import SectionOptions
from napari_plaque.pipeline.section_fits import SectionRow
from napari_plaque.study.histology.display import SectionView


def is_flagged(histology: HistologyState, row: SectionRow) -> bool:
    return status(histology, row) == "flagged"


def status(histology: HistologyState, row: SectionRow) -> str:
    sections = histology.sections
    if row.excluded:
        return "excluded"
    if sections is None or (row.quality is None and row.name not in sections.found.failures):
        return "not placed"
    fit = sections.found.fits.get(row.name)
    is_stale = fit is not None and fit.edits != sections.edits.of(row.name).fingerprint
    if is_stale and (histology.state.jobs.is_busy or row.name not in sections.found.failures):
        return (
            "fitting…"
            if row.name in sections.awaiting_refit and histology.state.jobs.is_busy
            else "changed"
        )
    return "accepted" if row.accepted else "flagged" if row.flagged else "good"


def summary(histology: HistologyState) -> str:
    if (session := histology.state.session) is None:
        return "Open a case whose folder has the sections in histology/."
    if histology.sections is None:
        return histology.problem or f"The sections of {session.case.name} have not been read yet."
    count = _sections(len(histology.rows))
    if not histology.sections.found.sources:
        return f"{count}, not placed in the MRI yet."
    if histology.needs_reconstruction:
        return "The sections or the mask changed. Reconstruct."
    flagged = sum(is_flagged(histology, row) for row in histology.rows)
    used = f"\n{len(histology.in_mri.sections) or 'None'} in the truth." if histology.in_mri else ""
    return f"{count}, {flagged or 'none'} flagged.{used}"


def verdict(histology: HistologyState, row: SectionRow) -> str:
    reasons, now = "; ".join(row.doubts), status(histology, row)
    verb = {
        "excluded": "is left out of the fit and the truth.",
        "not placed": "has no place in the MRI yet. Reconstruct.",
        "changed": "has changed since it was fitted. Reconstruct.",
        "fitting…": "is being fitted.",
        "flagged": f"is kept out of the truth: {reasons}. Repair, accept or exclude it.",
        "accepted": f"is accepted, although {reasons}." if reasons else "is accepted.",
        "good": "passes every check.",
    }[now]
    parts = [f"{row.name} {verb}"]
    if (quality := row.quality) and now in ("flagged", "accepted", "good"):
        if row.trusted and histology.in_mri and histology.is_surveyed:
            parts += ["It gives no truth until its tissues are outlined or it is Complete."] * (
                row.name not in histology.in_mri.sections
            )
        parts.append(f"Stain and MRI correlate at {quality.texture_match:.2f}.")
        parts.append(f"Outlines lie {quality.outline_distance_mm:.2f} mm apart.")
        if quality.landmark_error_mm is not None:
            parts.append(f"Landmarks miss by up to {quality.landmark_error_mm:.2f} mm.")
    return " ".join(parts)


def figures(row: SectionRow) -> str:
    """Under the names that they have in sections.csv."""
    values = row.quality.model_dump(exclude_none=True) if row.quality else {}
    return "\n".join(
        f"{k}: {x:.3g}" if isinstance(x, float) else f"{k}: {x}" for k, x in values.items()
    )


def caption(histology: HistologyState, view: SectionView, options: SectionOptions) -> str:
    parts = [
        f"section {view.name}",
        *(status(histology, x) for x in histology.rows if x.name == view.name),
    ]
    if view.backdrop and options.mode not in ("section", "side by side"):
        parts.append(f"with {view.backdrop_name}")
    if histology.sections and histology.sections.case.settings.simulated:
        parts.append("simulated")
    return " · ".join(parts)


def hint(options: SectionOptions, view: SectionView, begun_in_mri: bool | None) -> str:
    if options.tool == "draw":
        return f"Drag around the {options.label}. Right-click removes what you drew. Shift pans."
    if options.tool != "landmarks" or view.placement is None:
        return ""
    if begun_in_mri is None:
        return "Click a place on the section that you also see in the MRI. Right-click removes one."
    return f"Now click the same place {'on the section' if begun_in_mri else 'in the MRI'}."


def _sections(count: int) -> str:
    return f"{count} section{'s' * (count != 1)}"
