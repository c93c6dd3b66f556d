"""What the widget says about the case, a section and the tool in hand."""

from napari_plaque.gui.state.histology import Bench
from napari_plaque.gui.widgets.histology.options import Look
from napari_plaque.study.histology.display import SectionView
from napari_plaque.study.histology.results import SectionRow


def is_flagged(bench: Bench, row: SectionRow) -> bool:
    return state(bench, row) == "flagged"


def state(bench: Bench, row: SectionRow) -> str:
    session = bench.session
    if row.excluded:
        return "excluded"
    if session is None or (row.quality is None and row.name not in session.found.failures):
        return "not placed"
    fit = session.found.fits.get(row.name)
    is_stale = fit is not None and fit.edits != session.edits.of(row.name).fingerprint
    if is_stale and (bench.desk.jobs.is_busy or row.name not in session.found.failures):
        return (
            "fitting…"
            if row.name in session.awaiting_refit and bench.desk.jobs.is_busy
            else "changed"
        )
    return "accepted" if row.accepted else "flagged" if row.flagged else "good"


def summary(bench: Bench) -> str:
    if (reading := bench.desk.reading) is None:
        return "Open a case whose folder has the sections in histology/."
    if bench.session is None:
        return bench.problem or f"The sections of {reading.case.name} have not been read yet."
    count = _sections(len(bench.rows))
    if not bench.session.found.sources:
        return f"{count}, not placed in the MRI yet."
    if bench.needs_reconstruction:
        return "The sections or the mask changed. Reconstruct."
    flagged = sum(is_flagged(bench, row) for row in bench.rows)
    used = f"\n{len(bench.in_mri.sections) or 'None'} in the truth." if bench.in_mri else ""
    return f"{count}, {flagged or 'none'} flagged.{used}"


def verdict(bench: Bench, row: SectionRow) -> str:
    reasons, now = "; ".join(row.doubts), state(bench, row)
    said = {
        "excluded": "is left out of the fit and the truth.",
        "not placed": "has no place in the MRI yet. Reconstruct.",
        "changed": "has changed since it was fitted. Reconstruct.",
        "fitting…": "is being fitted.",
        "flagged": f"is kept out of the truth: {reasons}. Repair, accept or exclude it.",
        "accepted": f"is accepted, although {reasons}." if reasons else "is accepted.",
        "good": "passes every check.",
    }[now]
    parts = [f"{row.name} {said}"]
    if (quality := row.quality) and now in ("flagged", "accepted", "good"):
        if row.trusted and bench.in_mri and not bench.saves.is_busy:
            parts += ["It gives no truth until its tissues are outlined."] * (
                row.name not in bench.in_mri.sections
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


def caption(bench: Bench, view: SectionView, look: Look) -> str:
    parts = [f"section {view.name}", *(state(bench, x) for x in bench.rows if x.name == view.name)]
    if view.backdrop and look.mode not in ("section", "side by side"):
        parts.append(f"with {view.backdrop_name}")
    if bench.session and bench.session.case.settings.simulated:
        parts.append("simulated")
    return " · ".join(parts)


def hint(look: Look, view: SectionView, begun_in_mri: bool | None) -> str:
    if look.tool == "draw":
        return f"Drag around the {look.label}. Right-click removes what you drew. Shift pans."
    if look.tool != "landmarks" or view.placement is None:
        return ""
    if begun_in_mri is None:
        return "Click a place on the section that you also see in the MRI. Right-click removes one."
    return f"Now click the same place {'on the section' if begun_in_mri else 'in the MRI'}."


def _sections(count: int) -> str:
    return f"{count} section{'s' * (count != 1)}"
