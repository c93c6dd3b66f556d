"""The contours of an open case as they are now, on all slices, in the reference's pixels."""

from collections.abc import Iterator

import numpy as np

from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import (
    ARTIFACT,
    ARTIFACT_COLOR,
    VESSEL_COLORS,
    VESSEL_PARTS,
    tissue_colors,
)
from napari_plaque.io.outlines import Outline
from napari_plaque.pipeline.segmentation import Contour, Segmentation
from napari_plaque.session.case_session import CaseSession
from napari_plaque.study.exchange.exporting import pixel_outlines, vessel_contours
from napari_plaque.vessel.outlines import label_rings


def case_outlines(
    session: CaseSession, is_tissue: bool, progress: Progress = SILENT
) -> tuple[list[Outline], dict[str, str]]:
    """Those of the tissues, or of lumen and wall, as `export` writes them; and their colors."""
    exam = session.exam
    if is_tissue:
        names = {**exam.settings.tissues, ARTIFACT: "artifact"}
        colors = tissue_colors(exam.settings.tissues) | {ARTIFACT: ARTIFACT_COLOR}
        labels, contours = session.labels(), _tissue_contours(session, progress)
    else:
        names, colors = dict(VESSEL_PARTS), dict(VESSEL_COLORS)
        labels = session.edits.mask(exam)
        contours = vessel_contours(Segmentation(exam, session.edits, None, (), ()), progress)
    outlines = list(pixel_outlines(contours, exam.as_stored(labels), names))
    return outlines, {name: colors[label] for label, name in names.items()}


def _tissue_contours(session: CaseSession, progress: Progress) -> Iterator[Contour]:
    """The labels may be stored or painted ones, with no run behind them."""
    tissue, run = session.labels(), session.segmentation
    for artery, part in progress.each(session.arteries):
        grid, labels = artery.grid.crop(artery.window), tissue[artery.window] * artery.wall
        sharpness = run.sharpness[artery.window] if run else np.ones(labels.shape)
        for index, _ in part.each(range(len(labels))):
            for label, ring in label_rings(labels[index], sharpness[index]):
                points = grid.map_indices_to_patient(np.insert(ring.points, 0, index, axis=1))
                number = index + artery.window[0].start
                yield Contour(artery.name, number, label, points, ring.is_hole)
