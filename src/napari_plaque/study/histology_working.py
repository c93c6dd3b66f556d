"""A case's inputs as a session asks for them: again and again, while outlines are drawn."""

import threading
from contextlib import suppress
from dataclasses import replace

from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.histology.section import Cut, NoTissue, Section
from napari_plaque.study.case import Case
from napari_plaque.study.histology_edits import HistologyEdits
from napari_plaque.study.histology_inputs import HistologyInputs


class WorkingInputs(HistologyInputs):
    """Reading a picture's stain takes longer than fitting it, so each section's cut is kept."""

    def __init__(self, case: Case, progress: Progress = SILENT) -> None:
        super().__init__(case, progress)
        self._kept: dict[str, Cut] = {}
        self._keeping = threading.Lock()

    def section(self, name: str, edits: HistologyEdits, progress: Progress = SILENT) -> Section:
        section = super().section(name, edits, progress)
        with self._keeping:
            cut = self._kept.get(name)
            if cut is None or (cut.wall, cut.lumen) != (section.cut.wall, section.cut.lumen):
                self._kept[name] = cut = section.cut
                # Filled here, as GEOS lets only one thread at a time use a prepared shape.
                with suppress(NoTissue):
                    _ = cut.vessel
        # Whoever draws only lumen and wall mends the fit, and has not called the wall fibrous.
        is_unread = not section.tissues and not self.slides[name].outlines()
        return replace(section, cut=cut, tissues=None if is_unread else section.tissues)
