"""A case's histology, open for fitting as it is edited. It needs no window."""

import copy

from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.volume import Volume
from napari_plaque.histology.place_sections import refit_section
from napari_plaque.histology.section import NoTissue
from napari_plaque.histology.section_fit import Advice
from napari_plaque.pipeline.section_fits import StoredFit, stack_choices
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import Case, CaseLike
from napari_plaque.store.freshness import read_step
from napari_plaque.study.histology.editor import HistologyEditor
from napari_plaque.study.histology.results import histology_sources
from napari_plaque.study.histology.run import (
    STEP,
    aligned_microct,
    chosen_artery,
    edits_digest,
    fit_all,
    make_truth,
    save_results,
)


class HistologySession(HistologyEditor):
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
        super().__init__(case)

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
