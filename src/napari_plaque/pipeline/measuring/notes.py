"""What the reader has said, on its way into rows of measures."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from napari_plaque.measure.slices import (
    MeasuredSlice,
    ReaderInput,
    TissueLabels,
)
from napari_plaque.measure.values import Values
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.flags import spell_slices
from napari_plaque.pipeline.measuring.label_source import LabelSource
from napari_plaque.vessel.arteries import Artery

LUMEN_ONLY = "lumen only"


def reader_input(edits: Edits, artery: Artery) -> ReaderInput:
    notes = edits.notes.on_artery(artery)
    return ReaderInput(
        excluded=edits.excluded_slices(artery),
        unseen=edits.unseen_slices(artery),
        bifurcation=notes.bifurcation,
        reference=notes.reference,
        internal=None if notes.internal is None else np.array(notes.internal),
        aha_types={
            (index, is_external): each.external_aha_type if is_external else each.aha_type
            for index, each in notes.slices.items()
            for is_external in (False, True)
        },
        plaque_rads=notes.plaque_rads,
        findings={"ulcer": notes.ulcer, "rupture": notes.rupture, "thrombus": notes.thrombus},
    )


def unpainted_slices(edits: Edits, artery: Artery) -> list[int]:
    painted = np.asarray(edits.certain(artery).any(axis=(1, 2)))
    return [index for index in artery.slices if not painted[index - artery.window[0].start]]


def slice_statuses(
    edits: Edits, artery: Artery, tissue: TissueLabels | None, source: LabelSource
) -> dict[int, str]:
    unseen = dict.fromkeys(edits.unseen_slices(artery), LUMEN_ONLY)
    if tissue is None or source.is_given:
        return dict.fromkeys(artery.slices, "given" if tissue else "wall only") | unseen
    statuses = dict.fromkeys(artery.slices, "corrected")
    statuses |= dict.fromkeys(unpainted_slices(edits, artery), "automatic")
    return statuses | dict.fromkeys(tissue.reviewed_slices, "reviewed") | unseen


def overall_status(slices: Sequence[MeasuredSlice]) -> str | None:
    statuses: set[str] = {each.values["status"] for each in slices if each.wall.wall.any()}
    if len(statuses) > 1:
        return "partly reviewed" if "reviewed" in statuses else "corrected"
    return next(iter(statuses), LUMEN_ONLY if any(s.wall.is_unseen for s in slices) else None)


def sum_up_flags(
    total: Values, slices: Sequence[MeasuredSlice], artery: Artery, reader: ReaderInput
) -> None:
    """The artery's row repeats what its slices say, and names them unless all of them do."""
    drawn = set(artery.slices)
    if excluded := drawn.intersection(reader.excluded):
        total["excluded_slices"] = spell_slices(excluded)
    if skipped := set(range(min(drawn), max(drawn))) - drawn - {*reader.excluded}:
        total.flag(f"the volumes lack {spell_slices(skipped)}, where nothing is drawn")
    flags, reasons = defaultdict(set), defaultdict(set)
    for each in slices:
        for text in each.values.flags:
            flags[text].add(each.index)
        for text in each.values.reasons:
            reasons[text].add(each.index)
    everywhere = drawn - excluded
    reasons.pop("the reference slice is of another branch", None)
    if reasons.pop("no core, so no cap", None) and total["min_cap_mm"] is None:
        total.lack("no core, so no cap")
    for text, where in reasons.items():
        if where == everywhere:
            total.lack(text)
        else:
            total.flag(f"values missing on {spell_slices(where)}: {text}")
    for text, where in flags.items():
        total.flag(text if where == everywhere else f"{text} on {spell_slices(where)}")
