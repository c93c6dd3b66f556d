"""Where to look next, within a case and across a study."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.windows import window_start
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.flags import spell_slices
from napari_plaque.pipeline.measuring.label_source import (
    PAINTED,
    LabelSource,
    model_source,
)
from napari_plaque.pipeline.models import describe_model
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import CONFIDENCE_FILE, TISSUE_FILE, Case
from napari_plaque.store.folders import find_volume
from napari_plaque.store.freshness import stale_reasons
from napari_plaque.store.results import stored_source
from napari_plaque.vessel.arteries import Artery
from napari_plaque.vessel.tracing.result import UNSURE_FROM

_EDIT_WORDS = {
    "vessel": "the outline",
    "corrections": "paint",
    "reviewed": "the review",
    "fluid": "the fluid's mark",
}


class Probe(NamedTuple):
    intensities: dict[str, float]
    probabilities: dict[str, float]
    is_painted: bool


class Doubt(NamedTuple):
    """A slice to check. `outline` is the tracer's doubt if it is unsure, and 0 if not."""

    outline: float
    mislabelled_mm2: float
    artery: str
    side: str
    slice: int

    @property
    def reason(self) -> str:
        if self.outline:
            return "unsure outline"
        return f"{self.mislabelled_mm2:.1f} mm² of doubtful tissue"


def doubtful_slices(session: CaseSession) -> list[tuple[str, int]]:
    """(artery, slice) still open, the one most likely to be wrong first."""
    classified = session.segmentation.arteries if session.segmentation else ()
    confidence = [(each.prepared.artery, each.confidence) for each in classified]
    ranked = _rank(session.arteries, session.edits, confidence)
    return [(each.artery, each.slice) for each in ranked]


def slices_to_check(cases: Sequence[Case], progress: Progress = SILENT) -> list[tuple[Case, Doubt]]:
    """As `doubtful_slices`, across a study and without reading its images."""
    found = []
    for case, _ in progress.each(cases):
        # The case list names a case that cannot be read.
        with suppress(PlaqueError):
            found += [(case, each) for each in _stored_doubts(Case(case))]
    return sorted(found, key=lambda each: each[1][:2], reverse=True)


def _stored_doubts(case: Case) -> list[Doubt]:
    has_labels = (stored := case.results / CONFIDENCE_FILE).is_file()
    exam, edits = case.load_outlined(stored if has_labels else None)
    arteries, values = edits.arteries(exam), exam.upright_reference.data
    confidence = [(each, values[each.window][each.wall]) for each in arteries if has_labels]
    return _rank(arteries, edits, confidence) if edits.notes.excluded is None else []


def _rank(
    arteries: Sequence[Artery], edits: Edits, confidence: Sequence[tuple[Artery, Floats]]
) -> list[Doubt]:
    """Unsure outlines come first, then the area in error that each voxel's confidence implies."""
    areas: dict[tuple[str, int], float] = {}
    for artery, lead in confidence:
        unsaid = edits.certain(artery)[artery.wall] == 0
        slices = np.nonzero(artery.wall)[0] + artery.window[0].start
        errors = np.bincount(slices, unsaid * (1 - lead) / 2) * artery.grid.pixel_area
        areas |= {(artery.name, index): errors[index] for index in np.unique(slices).tolist()}
    found = []
    for artery in arteries:
        done = {*edits.reviewed_slices(artery), *edits.excluded_slices(artery)}
        for index in sorted(set(artery.slices) - done):
            notes, area = edits.notes.on_slice(artery, index), areas.get((artery.name, index))
            if notes.unsure or area is not None:
                outline = notes.unsure * max(notes.doubt, UNSURE_FROM)
                found.append(Doubt(outline, float(area or 0), artery.name, artery.side, index))
    return sorted(found, key=lambda each: each[:2], reverse=True)


def review_counts(arteries: list[Artery], edits: Edits) -> tuple[int, int]:
    """Slices reviewed, and slices to review, over all arteries."""
    done = total = 0
    for artery in arteries:
        walled = {index for index in artery.slices if artery.wall[artery.on_slices([index])].any()}
        wanted = walled - set(edits.excluded_slices(artery))
        done += len(wanted.intersection(edits.reviewed_slices(artery)))
        total += len(wanted)
    return done, total


def describe_change(session: CaseSession, before: Edits) -> str:
    """What differs from these edits, and where: it may lie out of sight."""
    after, parts = session.edits, []
    for name, words in _EDIT_WORDS.items():
        old, new = getattr(before, name), getattr(after, name)
        if old is not new:
            blank = session.exam.input_mask if name == "vessel" else 0
            differs = (blank if old is None else old) != (blank if new is None else new)
            if slices := np.flatnonzero(np.any(differs, axis=(1, 2))).tolist():
                parts.append(f"{words} on {spell_slices(slices)}")
    parts += ["an edit of the sections"] * (after.histology != before.histology)
    return " and ".join(parts) or "a nudge, grade or other choice"


def probe(session: CaseSession, voxel: tuple[int, int, int]) -> Probe:
    """Normalized intensities near an artery, and probabilities within its wall."""
    corrections, shape = session.edits.corrections, session.exam.grid.shape
    is_inside = all(0 <= at < size for at, size in zip(voxel, shape, strict=True))
    found = Probe({}, {}, bool(is_inside and corrections is not None and corrections[voxel]))
    for prepared in session.prepared:
        within = voxel - window_start(prepared.region)
        shape = prepared.artery.grid.crop(prepared.region).shape
        is_nearer = not found.intensities or prepared.artery.is_near(np.array([voxel[1:]]))[0]
        if (within >= 0).all() and (within < shape).all() and is_nearer:
            found.intensities.update(
                {name: float(image[tuple(within)]) for name, image in prepared.images.items()}
            )
    if run := session.segmentation:
        for each in run.arteries:
            artery = each.prepared.artery
            within = voxel - window_start(artery.window)
            if (within >= 0).all() and (within < artery.wall.shape).all():
                flat = np.ravel_multi_index(within, artery.wall.shape)
                if artery.wall.flat[flat]:
                    row = each.probabilities[np.count_nonzero(artery.wall.ravel()[:flat])]
                    names = (run.exam.settings.tissues[label] for label in run.labels)
                    found.probabilities.update(zip(names, row.tolist(), strict=True))
    return found


def case_state(case: Case, progress: Progress = SILENT) -> str:
    """A few words on how far a case has come, without reading its images."""
    try:
        store = case.edit_store()
        notes = store.read_notes()
        if notes.excluded is not None:
            return f"excluded: {notes.excluded}"
        if not (case.mask_file()):
            return "needs a vessel outline"
        if not (case.results / TISSUE_FILE).is_file():
            return "to segment"
        state = "segmented"
        if find_volume(store.folder, "reviewed"):
            exam, edits = case.load_outlined(case.results / TISSUE_FILE)
            done, total = review_counts(edits.arteries(exam), edits)
            state = "reviewed" if done == total else f"{done} of {total} slices reviewed"
        progress.report(0.5)
        return f"{state}, results stale" if stale_reasons(case) else state
    except PlaqueError as error:
        return f"cannot be read: {error}"


def session_source(session: CaseSession) -> LabelSource:
    """The source of `session.labels()`."""
    if not session.has_result:
        return PAINTED
    if (run := session.segmentation) is None:
        return stored_source(session.case, session.outdated_by())
    return model_source(describe_model(run.model), run.flags, session.outdated_by())
