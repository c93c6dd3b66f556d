"""An exam's measures, kept up to date while the reader works. It knows nothing of files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.measure.cache import Cache
from napari_plaque.measure.columns import table_columns
from napari_plaque.measure.composition import core_labels
from napari_plaque.measure.frame import Frame
from napari_plaque.measure.hemorrhage import find_bright
from napari_plaque.measure.slices import (
    BrightVoxels,
    MeasuredSlice,
    Remarks,
    TissueLabels,
    measure_slices,
)
from napari_plaque.measure.stenosis import compare_with_reference
from napari_plaque.measure.totals import measure_totals
from napari_plaque.measure.values import Values
from napari_plaque.study.edits import Edits
from napari_plaque.study.exam import Exam
from napari_plaque.study.flags import spell_slices
from napari_plaque.study.label_source import LabelSource
from napari_plaque.study.measures import ArteryMeasures, Measures
from napari_plaque.study.prepare import align_artery, prepare_artery
from napari_plaque.vessel.arteries import Artery

UNKNOWN_SOURCE = LabelSource("unknown")


@dataclass(frozen=True)
class _Mprage:
    found: BrightVoxels | str
    doubtful: Sequence[int] = ()


class Measurer:
    """Call `measure` again after each edit: only the slices that changed are measured anew.

    One thread at a time may use it.
    """

    def __init__(self, exam: Exam) -> None:
        self.exam = exam
        self.frame = Frame(exam.grid)
        tissues = exam.settings.tissues
        self.slice_columns = table_columns("slices", tissues)
        self.artery_columns = table_columns("arteries", tissues)
        self._core = " + ".join(tissues[label] for label in core_labels(exam.settings))
        self._cache = Cache()

    def measure(
        self,
        edits: Edits,
        arteries: Sequence[Artery],
        labels: LabelArray | None,
        source: LabelSource = UNKNOWN_SOURCE,
        case: str = "",
        progress: Progress = SILENT,
    ) -> Measures:
        """`labels` are tissues on the upright grid, with corrections; None for the wall alone."""
        if edits.notes.excluded is not None:
            return Measures([], source, edits.notes.excluded)
        present = {
            int(label)
            for artery in (arteries if labels is not None else ())
            for label in np.flatnonzero(np.bincount(np.asarray(labels)[artery.window][artery.wall]))
        }
        if not present - {0}:
            labels, source = None, LabelSource(None)
        known = self.exam.settings.tissues if source.tissues is None else source.tissues
        assessed = frozenset(present.union(known))
        measured = []
        for artery, part in progress.each(arteries):
            reviewed = () if source.is_given else edits.reviewed_slices(artery)
            tissue = None if labels is None else TissueLabels(labels, assessed, reviewed)
            measured.append(self._measure(edits, artery, tissue, source, case, part))
        self._cache.next_round()
        return Measures(measured, source)

    def _measure(
        self,
        edits: Edits,
        artery: Artery,
        tissue: TissueLabels | None,
        source: LabelSource,
        case: str,
        progress: Progress,
    ) -> ArteryMeasures:
        settings, remarks = self.exam.settings, _remarks(edits, artery)
        mprage = self._mprage(edits, artery, progress.part(0, 0.5))
        slices, course = measure_slices(
            artery,
            self.frame,
            settings,
            remarks,
            tissue,
            mprage.found,
            self._cache,
            progress.part(0.5, 1),
        )
        total = compare_with_reference(slices, remarks.reference, course)
        total.add(measure_totals(slices, course, self.frame, settings, remarks))
        shared = {
            "case": case,
            "artery": artery.name,
            "side": artery.side,
            "subject": settings.subject or case,
            "visit": settings.visit,
            "model": source.name,
            "simulated": settings.simulated or source.simulated,
            "core_tissues": self._core or None,
        }
        statuses = _statuses(edits, artery, tissue, source)
        notes = edits.notes.on_artery(artery).slices
        for each in slices:
            values, note = each.values, notes.get(each.index)
            values.update(shared, status=statuses[each.index], image_quality=note and note.grade)
            values.flag("the traced outline is unsure", note and note.unsure)
            values.flag("MPRAGE may be misaligned", each.index in mprage.doubtful)
            if values["status"] != "reviewed":
                values.flags += source.flags_on(artery.name, each.index)
        total.update(shared, status=_overall(slices), image_quality=edits.notes.grade)
        _sum_up_remarks(total, slices, artery, remarks)
        names = [column.name for column in self.slice_columns]
        return ArteryMeasures(
            artery,
            total.row([column.name for column in self.artery_columns]),
            [each.values.row(names) for each in slices],
            slices,
        )

    def _mprage(self, edits: Edits, artery: Artery, progress: Progress) -> _Mprage:
        if not self.exam.find("MPRAGE"):
            return _Mprage("no MPRAGE")
        notes = edits.notes.on_artery(artery)
        steps = self.exam.settings.steps.model_copy(update={"normalize": "none"})

        def find() -> _Mprage:
            aligned = align_artery(self.exam, artery, ["MPRAGE"], steps, progress.part(0, 0.5))
            ready = prepare_artery(
                artery, ["MPRAGE"], aligned, notes, None, steps, progress.part(0.5, 1)
            )
            muscle = None if notes.muscle is None else np.array(notes.muscle)
            limits = self.exam.settings.measure
            found = find_bright(ready.images["MPRAGE"], ready.region, artery, limits, muscle)
            return _Mprage(found, ready.doubtful_slices("MPRAGE"))

        shifts = {
            (at, each.shifts["MPRAGE"])
            for at, each in notes.slices.items()
            if "MPRAGE" in each.shifts
        }
        key = repr(artery.window), artery.labels.tobytes(), frozenset(shifts), notes.muscle
        return self._cache.get(key, find)


def _remarks(edits: Edits, artery: Artery) -> Remarks:
    notes = edits.notes.on_artery(artery)
    return Remarks(
        excluded=edits.excluded_slices(artery),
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


def _statuses(
    edits: Edits, artery: Artery, tissue: TissueLabels | None, source: LabelSource
) -> dict[int, str]:
    if tissue is None or source.is_given:
        return dict.fromkeys(artery.slices, "given" if tissue else "wall only")
    painted = np.asarray(edits.certain(artery).any(axis=(1, 2)))
    statuses = {
        index: "corrected" if painted[index - artery.window[0].start] else "automatic"
        for index in artery.slices
    }
    return statuses | dict.fromkeys(tissue.reviewed_slices, "reviewed")


def _overall(slices: Sequence[MeasuredSlice]) -> str | None:
    statuses: set[str] = {each.values["status"] for each in slices if each.wall.wall.any()}
    if len(statuses) > 1:
        return "partly reviewed" if "reviewed" in statuses else "corrected"
    return next(iter(statuses), None)


def _sum_up_remarks(
    total: Values, slices: Sequence[MeasuredSlice], artery: Artery, remarks: Remarks
) -> None:
    """The artery's row repeats what its slices say, and names them unless all of them do."""
    drawn = set(artery.slices)
    if excluded := drawn.intersection(remarks.excluded):
        total["excluded_slices"] = spell_slices(excluded)
    if skipped := set(range(min(drawn), max(drawn))) - drawn - {*remarks.excluded}:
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
