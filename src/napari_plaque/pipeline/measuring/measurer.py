"""An exam's measures, kept up to date while the reader works. It knows nothing of files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.measure.cache import Cache
from napari_plaque.measure.columns import table_columns
from napari_plaque.measure.composition import core_labels
from napari_plaque.measure.hemorrhage import BrightVoxels, find_bright
from napari_plaque.measure.slice_geometry import SliceGeometry
from napari_plaque.measure.slices import (
    TissueLabels,
    measure_slices,
)
from napari_plaque.measure.stenosis import compare_with_reference
from napari_plaque.measure.totals import measure_totals
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.measuring.label_source import UNKNOWN_SOURCE, LabelSource
from napari_plaque.pipeline.measuring.measures import ArteryMeasures, Measures
from napari_plaque.pipeline.measuring.notes import (
    LUMEN_ONLY,
    overall_status,
    reader_input,
    slice_statuses,
    sum_up_flags,
    unpainted_slices,
)
from napari_plaque.pipeline.prepare import align_artery, prepare_artery
from napari_plaque.vessel.arteries import Artery


@dataclass(frozen=True)
class _Mprage:
    found: BrightVoxels | str
    doubtful: Sequence[int] = ()


_WAITING = _Mprage("MPRAGE is not aligned yet")


class Measurer:
    """Call `measure` again after each edit: only the slices that changed are measured anew.

    One thread at a time may use it.
    """

    def __init__(self, exam: Exam) -> None:
        self.exam = exam
        self.geometry = SliceGeometry(exam.grid)
        tissues = exam.settings.tissues
        self.slice_columns = table_columns("slices", tissues)
        self.artery_columns = table_columns("arteries", tissues)
        self._core = " + ".join(tissues[label] for label in core_labels(exam.settings))
        self._cache = Cache()

    @one_blas_thread()
    def measure(
        self,
        edits: Edits,
        arteries: Sequence[Artery],
        labels: LabelArray | None,
        source: LabelSource = UNKNOWN_SOURCE,
        case: str = "",
        progress: Progress = SILENT,
        *,
        hurried: bool = False,
    ) -> Measures:
        """`labels` are tissues on the upright grid, with corrections; None for the wall alone.

        Aligning MPRAGE again after the vessel has changed is the one slow step. A `hurried` call
        skips it, leaves its values empty, and says so in `Measures.is_complete`.
        """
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
        measured, is_complete = [], True
        for artery, part in progress.each(arteries):
            reviewed = () if source.is_given else edits.reviewed_slices(artery)
            predicted = () if source.tissues is None else unpainted_slices(edits, artery)
            tissue = None if labels is None else TissueLabels(labels, assessed, reviewed, predicted)
            mprage = self._mprage(edits, artery, hurried, part.part(0, 0.5))
            is_complete &= mprage is not _WAITING
            measured.append(
                self._measure(edits, artery, tissue, mprage, source, case, part.part(0.5, 1))
            )
        self._cache.next_round()
        return Measures(measured, source, is_complete=is_complete)

    def _measure(
        self,
        edits: Edits,
        artery: Artery,
        tissue: TissueLabels | None,
        mprage: _Mprage,
        source: LabelSource,
        case: str,
        progress: Progress,
    ) -> ArteryMeasures:
        settings, reader = self.exam.settings, reader_input(edits, artery)
        slices, branching = measure_slices(
            artery, self.geometry, settings, reader, tissue, mprage.found, self._cache, progress
        )
        total = compare_with_reference(slices, reader.reference, branching)
        total.add(measure_totals(slices, branching, self.geometry, settings, reader))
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
        statuses = slice_statuses(edits, artery, tissue, source)
        said = edits.notes.on_artery(artery)
        notes = said.slices
        total.flag(
            "the marked muscle is taken as adjacent: say if it is the sternocleidomastoid",
            settings.measure.mprage_reference == "muscle" and said.muscle and not said.muscle_kind,
        )
        for each in slices:
            values, note = each.values, notes.get(each.index)
            values.update(shared, status=statuses[each.index], image_quality=note and note.grade)
            values.flag("the traced outline is unsure", note and note.unsure)
            values.flag("MPRAGE may be misaligned", each.index in mprage.doubtful)
            if values["status"] not in ("reviewed", LUMEN_ONLY):
                values.flags += source.flags_on(artery.name, each.index)
        total.update(shared, status=overall_status(slices), image_quality=edits.notes.grade)
        sum_up_flags(total, slices, artery, reader)
        names = [column.name for column in self.slice_columns]
        return ArteryMeasures(
            artery,
            total.row([column.name for column in self.artery_columns]),
            [each.values.row(names) for each in slices],
            slices,
        )

    def _mprage(self, edits: Edits, artery: Artery, hurried: bool, progress: Progress) -> _Mprage:
        if not self.exam.find("MPRAGE"):
            return _Mprage("no MPRAGE")
        notes = edits.notes.on_artery(artery)
        steps = self.exam.settings.steps.model_copy(update={"normalize": "none"})

        muscle = notes.muscle, notes.muscle_kind

        def find() -> _Mprage:
            aligned = align_artery(self.exam, artery, ["MPRAGE"], steps, progress.part(0, 0.5))
            ready = prepare_artery(
                artery, ["MPRAGE"], aligned, notes, None, steps, progress.part(0.5, 1)
            )
            limits = self.exam.settings.measure
            found = find_bright(ready.images["MPRAGE"], ready.region, artery, limits, *muscle)
            return _Mprage(found, ready.doubtful_slices("MPRAGE"))

        shifts = {
            (at, each.shifts["MPRAGE"])
            for at, each in notes.slices.items()
            if "MPRAGE" in each.shifts
        }
        key = repr(artery.window), artery.labels.tobytes(), frozenset(shifts), muscle
        return _WAITING if hurried and key not in self._cache else self._cache.get(key, find)
