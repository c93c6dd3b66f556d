"""The whole chain on one case: micro-CT, photographs, stack, sections, truth."""

import numpy as np

from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.label_names import match_tissue
from napari_plaque.core.progress import Progress
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.volume import Volume
from napari_plaque.histology.microct import find_pose
from napari_plaque.histology.photographs import shared
from napari_plaque.histology.place_sections import place_sections
from napari_plaque.histology.section import NoTissue
from napari_plaque.histology.truth import MARGIN_MM, paint_sheet
from napari_plaque.io.volumes import write_volume
from napari_plaque.pipeline.section_edits import HistologyEdits
from napari_plaque.pipeline.section_fits import Reconstruction, SectionRow, StoredFit, stack_choices
from napari_plaque.store.freshness import digest_text, finish_step, write_step
from napari_plaque.study.histology.files import (
    refuse_stray_outlines,
    stray_landmarks,
    volume_landmarks,
)
from napari_plaque.study.histology.inputs import HistologyInputs
from napari_plaque.study.histology.results import RESULTS_NAME, write_reconstruction

STEP = "reconstruct"


def chosen_artery(edits: HistologyEdits) -> str | None:
    named = {each.artery for each in edits.sections.values() if each.artery and not each.excluded}
    if len(named) > 1:
        raise PlaqueError("The sections of a case must come from one artery. Choose it for all.")
    return min(named, default=None)


@one_blas_thread()
def fit_all(inputs: HistologyInputs, edits: HistologyEdits, progress: Progress) -> Reconstruction:
    refuse_stray_outlines(inputs.case, inputs.slides.values())
    names = [name for name in inputs.slides if not edits.of(name).excluded]
    planes = {
        name: plane for name in names if (plane := inputs.slice_plane(edits.of(name))) is not None
    }
    sections, failures = [], {}
    for name, part in progress.part(0, 0.15, "Reading the sections").each(names):
        section = inputs.section(name, edits, part.part(0, 0.5))
        try:
            section.cut.vessel  # noqa: B018 (one blank slide must not stop the others)
            sections.append(inputs.photographed(section, part.part(0.5, 1)))
        except NoTissue as error:
            failures[name] = str(error)
    anatomy = inputs.anatomy(chosen_artery(edits), progress.part(0.15, 0.25, "Reading the MRI"))
    pose = None
    if scan := inputs.microct(progress.part(0.25, 0.35, "Reading the micro-CT")):
        pairs = shared(*(volume_landmarks(inputs.case, name) for name in ("microct", "mri")))
        with about("micro-CT"):
            pose = find_pose(
                anatomy, scan, pairs, progress.part(0.35, 0.45, "Placing the micro-CT")
            )
        anatomy = inputs.with_microct(anatomy, Volume(scan.data, scan.grid.moved(pose.to_mri)))
    placed = place_sections(anatomy, sections, planes, progress.part(0.45, 1))

    def doubts(name: str) -> tuple[str, ...]:
        found = *placed.doubts.get(name, ()), pose.doubt if pose else "", anatomy.mask_doubt
        return tuple(filter(None, found))

    return Reconstruction(
        stacked=stack_choices(edits),
        fits={
            name: StoredFit.of(fit, edits.of(name), doubts(name))
            for name, fit in placed.fits.items()
        },
        failures=failures,
        stretch=placed.stretch,
        lost_before=placed.lost_before,
        mask_excess_mm=anatomy.mask_excess_mm,
        microct_to_mri=pose.to_mri.tolist() if pose else None,
        microct_distance_mm=pose.surface_distance_mm if pose else None,
    )


def aligned_microct(
    inputs: HistologyInputs, found: Reconstruction, progress: Progress
) -> Volume | None:
    scan = inputs.microct(progress) if found.microct_to_mri else None
    return scan and Volume(scan.data, scan.grid.moved(np.array(found.microct_to_mri)))


def make_truth(
    inputs: HistologyInputs,
    edits: HistologyEdits,
    found: Reconstruction,
    rows: list[SectionRow],
    progress: Progress,
) -> tuple[Volume, set[str]]:
    """The labels in the reference's own axis order, and the sections that gave them."""
    settings, vessel = inputs.case.settings, inputs.artery_mask(chosen_artery(edits))
    scan = aligned_microct(inputs, found, progress.part(0, 0.3))
    truth, used = np.zeros(vessel.grid.shape, np.uint8), set()
    calcium = match_tissue("calcification", settings.tissues)
    for row, _ in progress.part(0.3, 1).each([row for row in rows if row.trusted]):
        section, placement = inputs.section(row.name, edits), found.fits[row.name].placement
        if section.tissues is not None:
            paint_sheet(
                truth,
                vessel,
                section,
                placement,
                scan,
                remainder=settings.remainder,
                calcium=calcium,
                images=list(inputs.exam.images.values()),
                # The rim of a mask that is too large is no tissue.
                margin_mm=0 if found.mask_excess_mm else MARGIN_MM,
            )
            used.add(row.name)
    return inputs.exam.as_stored(truth), used


def _truth_notes(
    inputs: HistologyInputs, truth: Volume, rows: list[SectionRow], used: set[str]
) -> list[str]:
    """What the truth lacks for want of outlines or a micro-CT."""
    settings, notes = inputs.case.settings, []
    unread = [row.name for row in rows if row.trusted and row.name not in used]
    if bare := [name for name in unread if not inputs.slides[name].outline_file]:
        notes.append(f"Sections without outlines give no truth: {', '.join(bare)}.")
    if begun := [name for name in unread if name not in bare]:
        notes.append(
            f"Sections with only lumen and wall outlined give no truth: {', '.join(begun)}. "
            "Outline their tissues or, if there are none to outline, mark them as complete."
        )
    if not used or settings.remainder is None:
        return notes
    rest = settings.tissues[settings.remainder]
    calcium, core = (match_tissue(x, settings.tissues) for x in ("calcification", "necrotic core"))
    if calcium and not inputs.microct_file and not (truth.data == calcium).any():
        notes.append(
            f"The truth has no {settings.tissues[calcium]}, as none is outlined and there is no "
            "micro-CT. Wall that may be calcium is left unknown: outline it before you train."
        )
    if core and not (truth.data == core).any():
        notes.append(
            f"The truth has no {settings.tissues[core]}, as none is outlined. "
            f"If the specimen has some, it now counts as {rest}: outline it before you train."
        )
    return notes


def _fit_notes(found: Reconstruction) -> list[str]:
    """Where the images have overruled the case's files."""
    notes = []
    if found.mask_excess_mm:
        notes.append(
            f"The vessel mask reaches {found.mask_excess_mm:.2f} mm beyond the tissue on average. "
            "The sections follow the tissue's edge; correct the mask before you measure."
        )
    if lost := ", ".join(f"{count} before {name}" for name, count in found.lost_before.items()):
        notes.append(f"Sections seem to be lost, and the stack leaves room for them: {lost}.")
    return notes


def _landmark_notes(inputs: HistologyInputs, rows: list[SectionRow]) -> list[str]:
    lone = {row.name: inputs.lone_landmarks(row.name) for row in rows if not row.excluded}
    listed = "; ".join(f"{name} ({', '.join(marks)})" for name, marks in lone.items() if marks)
    note = (
        f"Landmarks without a partner were not used: {listed}. "
        "Give each the name of a point in landmarks/mri.csv or on its photograph."
    )
    return [note] if listed else []


def _stray_notes(inputs: HistologyInputs, edits: HistologyEdits) -> list[str]:
    """Work that no section claims, perhaps because its picture has another name now."""
    strays = stray_landmarks(inputs.case, inputs.slides)
    strays += [f"the edits of {name}" for name in edits.sections if name not in inputs.slides]
    note = (
        f"No picture goes with {', '.join(strays)}, so that is kept but not used. "
        "If you renamed a section, give its picture and files one name again."
    )
    return [note] if strays else []


def save_results(
    inputs: HistologyInputs,
    edits: HistologyEdits,
    found: Reconstruction,
    rows: list[SectionRow],
    progress: Progress,
) -> None:
    case = inputs.case
    truth, used = make_truth(inputs, edits, found, rows, progress.part(0, 0.7, "Writing the truth"))
    # Until the last line, an interrupted run counts as out of date.
    write_step(case, STEP, {"complete": False})
    write_volume(truth, case.results / "truth.nii.gz")
    write_reconstruction(case, found, rows, used)
    facts = found.model_dump(include={"stretch", "microct_to_mri", "microct_distance_mm"})
    facts["notes"] = [
        *_fit_notes(found),
        *_truth_notes(inputs, truth, rows, used),
        *_landmark_notes(inputs, rows),
        *_stray_notes(inputs, edits),
    ]
    current = all(fit.edits == edits.of(name).fingerprint for name, fit in found.fits.items())
    is_fitted = current and found.stacked == stack_choices(edits)
    facts |= {**found.sources, "edits": edits_digest(edits), "is_fitted": is_fitted}
    finish_step(case, STEP, facts, [RESULTS_NAME, "truth.nii.gz", "sections.csv"])


def edits_digest(edits: HistologyEdits) -> str:
    return digest_text(edits.model_dump_json(exclude_defaults=True))
