"""What a person decides and draws on the sections of an open case, and fitting them anew."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.volume import Volume
from napari_plaque.histology.place_sections import refit_section
from napari_plaque.histology.placement import Placement
from napari_plaque.histology.section import NoTissue
from napari_plaque.histology.section_fit import Advice
from napari_plaque.io.annotations.drawings import enclosed
from napari_plaque.pipeline.section_edits import HistologyEdits, SectionEdits
from napari_plaque.pipeline.section_fits import Reconstruction, SectionRow, StoredFit, stack_choices
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import Case, CaseLike
from napari_plaque.store.freshness import read_step
from napari_plaque.study.histology.files import follow_slides
from napari_plaque.study.histology.inputs import HistologyInputs
from napari_plaque.study.histology.results import histology_sources, read_reconstruction
from napari_plaque.study.histology.run import (
    STEP,
    aligned_microct,
    chosen_artery,
    edits_digest,
    fit_all,
    make_truth,
    save_results,
)


class HistologySession:
    """The histology operations on a `CaseSession`. Opening loads the stored fits.

    `refit` and `reconstruct` follow an edit, and `save_results` writes the truth and the tables.
    Call one method at a time; any thread will do.

    Args:
        case: An open session; or a case, to which every edit is then saved at once.
        progress: Hears how far the work is, and can cancel it.
    """

    def __init__(self, case: CaseSession | CaseLike, progress: Progress = SILENT) -> None:
        if not isinstance(case, CaseSession):
            case = CaseSession(Case(case), progress=progress, saves_at_once=True)
        self._sources = histology_sources(Case(case.case))
        # The images may have been replaced since the session read them.
        self._sources["inputs"] |= {
            name: digest for name, digest in case.inputs.items() if name in self._sources["inputs"]
        }
        self.case_session, self.case = case, Case(case.case)
        self.inputs = HistologyInputs(self.case, case.exam, case.edits)
        if case.fits is None:
            self.found = read_reconstruction(self.case) or Reconstruction()

    @property
    def edits(self) -> HistologyEdits:
        return follow_slides(self.case_session.edits.histology, self.inputs.slides)

    @property
    def found(self) -> Reconstruction:
        return self.case_session.fits or Reconstruction()

    @found.setter
    def found(self, fits: Reconstruction) -> None:
        self.case_session.adopt_fits(fits)

    def rows(self) -> list[SectionRow]:
        """One for each section, in cutting order."""
        rows = []
        for name, position in self.inputs.positions(self.edits).items():
            chosen, fit = self.edits.of(name), self.found.fits.get(name)
            current = fit is not None and fit.edits == chosen.fingerprint
            if chosen.excluded:
                doubts: tuple[str, ...] = ()
            elif fit and current:
                doubts = (*fit.doubts, *fit.quality.doubts)
            else:
                doubts = (self.found.failures.get(name, "it has not been fitted as it is now"),)
            accepted = bool(fit and current and fit.is_accepted(chosen))
            choices = chosen.on_slice, chosen.mirrored, chosen.excluded, accepted
            rows.append(SectionRow(name, position, *choices, doubts, fit.quality if fit else None))
        return sorted(rows, key=lambda row: row.position_mm)

    def placement(self, name: str) -> Placement:
        """Maps points and outlines both ways, reslices volumes, and gives the deformation grid."""
        if self._known(name) not in self.found.fits:
            raise PlaqueError(f"Section {name} has not been placed. Include it, and reconstruct.")
        return self.found.fits[name].placement

    def change(self, name: str, **values: Any) -> None:
        """Set fields of `SectionEdits`: position_mm, mirrored, excluded, on_slice, artery..."""
        self._record(self.edits.changed(self._known(name), **values))

    def reorder(self, names: Iterable[str]) -> None:
        """Give the present positions to the sections in this order."""
        names, edits = list(names), self.edits
        if sorted(names) != sorted(self.inputs.slides):
            raise PlaqueError("A new order must name every section once.")
        for name, row in zip(names, self.rows(), strict=True):
            if name != row.name:
                edits = edits.changed(name, position_mm=row.position_mm)
        self._record(edits)

    def accept(self, name: str, accepted: bool = True) -> None:
        """Let a flagged section into the truth, for as long as its fit stays where it is."""
        placement = self.placement(name)
        flat = (
            placement.box.mean(axis=0)
            + np.vstack([np.eye(2), -np.eye(2)]) * np.ptp(placement.box, axis=0) / 4
        )
        seen = np.hstack([placement.plane_to_section.map_points(flat), placement.lift(flat)])
        self.change(name, accepted=seen.round(3).tolist() if accepted else ())

    def mark_complete(self, name: str, complete: bool = True) -> None:
        """Say that a section has no tissue left to outline, so that its wall gives truth."""
        self.change(name, complete=complete)

    def add_pair(self, name: str, pixel: ArrayLike, patient: ArrayLike) -> None:
        """For a click on a resliced image, `patient` is `placement(name).to_mri(click)`."""
        self.change(name, pairs=(*self.edits.of(name).pairs, np.append(pixel, patient).tolist()))

    def remove_pair(self, name: str, index: int) -> None:
        pairs = self.edits.of(name).pairs
        self.change(name, pairs=pairs[:index] + pairs[index + 1 :])

    def shift(self, name: str, steps: int) -> None:
        """Move a section earlier or later in the cutting order."""
        names = [row.name for row in self.rows()]
        at = names.index(self._known(name))
        names.insert(max(0, at + steps), names.pop(at))
        self.reorder(names)

    def choose_artery(self, artery: str) -> None:
        edits = self.edits
        for name in self.inputs.slides:
            edits = edits.changed(name, artery=artery)
        self._record(edits)

    def put_on_slice(self, name: str, index: int) -> None:
        edits = self.edits.changed(self._known(name), on_slice=index)
        self.inputs.slice_plane(edits.of(name))  # refuses a slice without wall
        self._record(edits)

    def reset(self, name: str) -> None:
        """Forget what was decided and drawn on one section."""
        now = self.edits.of(name)
        self.change(name, **dict(SectionEdits(artery=now.artery, picture=now.picture)))

    def add_outline(self, name: str, label: str, pixels: ArrayLike) -> None:
        drawn = {"name": label, "points": np.asarray(pixels, dtype=float).tolist()}
        edits = self.edits.changed(
            self._known(name), outlines=(*self.edits.of(name).outlines, drawn)
        )
        self.inputs.outlines(name, edits.of(name))  # refuses a label that means nothing
        self._record(edits)

    def remove_outline(self, name: str, pixel: ArrayLike) -> None:
        """The smallest drawn outline around a pixel."""
        drawn, point = self.edits.of(name).outlines, shapely.Point(pixel)
        around = [each for each in drawn if enclosed(each.points).contains(point)]
        if not around:
            raise PlaqueError("Nothing was drawn there. Outlines from a file are changed in it.")
        smallest = min(around, key=lambda each: enclosed(each.points).area)
        self.change(name, outlines=[each for each in drawn if each is not smallest])

    @property
    def can_undo(self) -> bool:
        return self.case_session.history.can_undo

    @property
    def can_redo(self) -> bool:
        return self.case_session.history.can_redo

    def undo(self) -> None:
        """Take back the last edit, and with it any fit made since."""
        self.case_session.undo()

    def redo(self) -> None:
        self.case_session.redo()

    @property
    def needs_reconstruction(self) -> bool:
        """Whether the files, or the order, exclusions or slices chosen, differ from the fit's."""
        return self.found.sources != self._sources or self.found.stacked != stack_choices(
            self.edits
        )

    @property
    def has_saved_results(self) -> bool:
        """Whether the results on disk were written after the last edit."""
        return read_step(self.case, STEP).get("edits") == edits_digest(self.edits)

    @property
    def awaiting_refit(self) -> list[str]:
        """Sections that were edited since their fit, and whose plane still holds."""
        now, then = stack_choices(self.edits), self.found.stacked
        return [
            name
            for name, fit in self.found.fits.items()
            if name in self.inputs.slides
            and fit.edits != self.edits.of(name).fingerprint
            and now.get(name) == then.get(name)
        ]

    def fork(self) -> "HistologySession":
        """A copy for another thread to fit or read while this one is edited."""
        return self.on(self.case_session.snapshot())

    def on(self, session: CaseSession) -> "HistologySession":
        """With the pictures that this one has read, and the edits and fits of another session."""
        other = copy.copy(self)
        other.case_session = session
        return other

    def renewed(self) -> "HistologySession":
        """This one, or a new one if the case's files, mask or settings have changed."""
        is_same = histology_sources(Case(self.case)) == self._sources
        return self if is_same else HistologySession(self.case_session)

    def microct(self, progress: Progress = SILENT) -> Volume | None:
        """Standardized, and moved to where it lies in the MRI."""
        return aligned_microct(self.inputs, self.found, progress)

    def truth(self, progress: Progress = SILENT) -> Volume:
        return make_truth(self.inputs, self.edits, self.found, self.rows(), progress)[0]

    def reconstruct(self, progress: Progress = SILENT) -> None:
        """Place everything anew, and save the results."""
        found = fit_all(self.inputs, self.edits, progress.part(0, 0.92))
        self.found = found.model_copy(update={"sources": self._sources})
        self.save_results(progress.part(0.92, 1))

    @one_blas_thread()
    def refit(self, name: str, progress: Progress = SILENT) -> None:
        """Fit one section again on its plane, after a landmark, an outline or a flip."""
        chosen, plane = self.edits.of(name), self.inputs.slice_plane(self.edits.of(name))
        last = self.found.fits.get(self._known(name)) if plane is None else None
        plane = self.placement(name).plane_to_patient if plane is None else plane
        anatomy = self.inputs.anatomy(chosen_artery(self.edits), progress.part(0, 0.3))
        if scan := self.microct(progress.part(0.3, 0.5)):
            anatomy = self.inputs.with_microct(anatomy, scan)
        section = self.inputs.photographed(self.inputs.section(name, self.edits))
        advice = last.advice if last else Advice()
        fit = refit_section(anatomy, section, plane, advice, progress.part(0.5, 1))
        before = self.found.fits.get(name)
        stored = StoredFit.of(fit, chosen, before.doubts if before else ())
        self.found = self.found.model_copy(update={"fits": self.found.fits | {name: stored}})

    def refit_edited(self, progress: Progress = SILENT) -> None:
        """A section that an outline has left without a wall is flagged with that reason."""
        for name, part in progress.each(self.awaiting_refit):
            try:
                self.refit(name, part)
            except NoTissue as error:
                failures = self.found.failures | {name: str(error)}
                self.found = self.found.model_copy(update={"failures": failures})

    def save_results(self, progress: Progress = SILENT) -> None:
        save_results(self.inputs, self.edits, self.found, self.rows(), progress)

    def _record(self, edits: HistologyEdits) -> None:
        slides, now = self.inputs.slides, self.edits
        if all(edits.of(name) == now.of(name) for name in slides):
            return
        for name in slides.keys() & edits.sections.keys():
            if edits.of(name).has_pixels and not now.of(name).has_pixels:
                edits = edits.changed(name, upright=slides[name].picture.is_turned)
            if edits.of(name).picture != slides[name].digest:
                edits = edits.changed(name, picture=slides[name].digest)
        self.case_session.change(histology=edits)

    def _known(self, name: str) -> str:
        if name not in self.inputs.slides:
            raise PlaqueError(
                f'There is no section "{name}". Choose from {", ".join(self.inputs.slides)}.'
            )
        return name
