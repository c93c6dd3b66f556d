"""A segmentation as files for 3D Slicer, ITK-SNAP and QuPath."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from shapely import Polygon

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike
from napari_plaque.core.orientation import is_resliced, stored_index
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import (
    ARTIFACT,
    ARTIFACT_COLOR,
    VESSEL_COLORS,
    VESSEL_PARTS,
    Tissues,
    tissue_colors,
)
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import bounding_window
from napari_plaque.io.outlines import Outline, write_outlines
from napari_plaque.io.volumes import WRITABLE_SUFFIXES, write_labels
from napari_plaque.pipeline.measuring.label_source import spell_stale
from napari_plaque.pipeline.segmentation import (
    Contour,
    Segmentation,
    tissue_contours,
    vessel_contours,
)
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import Case, CaseLike, named_path
from napari_plaque.store.folders import holds_inputs, protect_folder
from napari_plaque.store.freshness import stale_reasons
from napari_plaque.store.overwriting import replacing
from napari_plaque.store.provenance import RECORD_NAME
from napari_plaque.study.case import as_case
from napari_plaque.study.segmenting import segment_exam
from napari_plaque.vessel.outlines import smooth_rings

DEFAULT_FORMAT = "seg.nrrd"


def export_case(
    case: CaseLike | Segmentation,
    folder: PathLike | None = None,
    file_format: str = DEFAULT_FORMAT,
    *,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> list[Path]:
    """Write labels and contours for other programs, and return the files.

    Args:
        case: A case whose results are up to date, its folder, or a `Segmentation`.
        folder: Where to write; for a case, results/export by default.
        file_format: The suffix of the label files, such as "seg.nrrd" or "nii.gz".
        overwrite: Also replace files that no export has written.
        progress: Hears how far the work is, and can cancel it.
    """
    _suffix(file_format)
    if isinstance(case, Segmentation):
        if folder is None:
            raise PlaqueError("Give a folder to export the segmentation into.")
        target = named_path(folder)
    else:
        case = as_case(case)
        if reasons := stale_reasons(case):
            state = f"out of date ({spell_stale(reasons)})"
            if "results" in reasons:
                state = "missing, or no longer as they were written"
            raise PlaqueError(f"The results are {state}. Run `napari-plaque segment` first.")
        target = named_path(folder or case.results / "export")
        protect_folder(target, case.folder)
        overwrite = overwrite or target.is_relative_to(case.results)
    if holds_inputs(target) or (target / RECORD_NAME).exists():
        raise PlaqueError(f"{target} holds a case's own files. Export into another folder.")
    if isinstance(case, Case):
        # Sub-pixel contours are not stored, and the same inputs give the same labels again.
        case = segment_exam(case, progress=progress.part(0, 0.7))
    with replacing("export", _files(target, file_format), overwrite=overwrite):
        return export_segmentation(case, target, file_format, progress.part(0.7, 1))


def export_member(
    whole: Path,
    folder: Path | None,
    file_format: str,
    case: Case,
    *,
    overwrite: bool,
    progress: Progress,
) -> list[Path]:
    """The job for a batch: the cases of the study `whole` each get a folder within `folder`."""
    own = folder / case.name if folder and case.folder != whole else folder
    return export_case(case, own, file_format, overwrite=overwrite, progress=progress)


def export_segmentation(
    segmentation: Segmentation,
    folder: Path,
    file_format: str = DEFAULT_FORMAT,
    progress: Progress = SILENT,
) -> list[Path]:
    """Write tissue and vessel labels on the reference's grid, and contours in its pixels."""
    exam, paths = segmentation.exam, _files(folder, file_format)
    tissues = dict(exam.settings.tissues)
    colors = tissue_colors(tissues) | {ARTIFACT: ARTIFACT_COLOR}
    if ARTIFACT in segmentation.tissue.data:
        tissues[ARTIFACT] = "artifact"
    vessel = exam.as_stored(segmentation.edits.mask(exam))
    write_labels(segmentation.tissue, paths[0], tissues, colors, progress.part(0, 0.3, "Exporting"))
    write_labels(vessel, paths[1], VESSEL_PARTS, VESSEL_COLORS, progress.part(0.3, 0.6))
    around = vessel_contours(segmentation.edits.arteries(exam), progress.part(0.6, 1))
    outlines = [
        *pixel_outlines(around, vessel, VESSEL_PARTS),
        *pixel_outlines(segmentation.contours, segmentation.tissue, tissues),
    ]
    by_name = {name: colors[label] for label, name in tissues.items()}
    by_name |= {name: VESSEL_COLORS[label] for label, name in VESSEL_PARTS.items()}
    write_outlines(outlines, paths[2], by_name)
    return paths


def _files(folder: Path, file_format: str) -> list[Path]:
    suffix = _suffix(file_format)
    return [folder / f"tissue{suffix}", folder / f"vessel{suffix}", folder / "contours.geojson"]


def _suffix(file_format: str) -> str:
    if (suffix := "." + file_format.lower().lstrip(".")) not in WRITABLE_SUFFIXES:
        choices = ", ".join(each[1:] for each in WRITABLE_SUFFIXES)
        raise PlaqueError(f'Cannot export as "{file_format}". Choose one of {choices}.')
    return suffix


def _stored_contours(labels: Volume) -> Iterator[Contour]:
    for label in np.unique(labels.data[labels.data > 0]).tolist():
        box = bounding_window(labels.data == label) or labels.grid.window
        grid = labels.grid.crop(box)
        for index, plane in enumerate(labels.data[box]):
            for ring in smooth_rings(plane == label):
                points = grid.map_indices_to_patient(np.insert(ring.points, 0, index, axis=1))
                yield Contour("", index + box[0].start, label, points, ring.is_hole)


def pixel_outlines(
    contours: Iterable[Contour], labels: Volume, names: Tissues
) -> Iterator[Outline]:
    """The contours of `labels` on the slices of its file. Holes follow the ring they lie in."""
    grid = labels.grid
    if is_resliced(grid):
        contours = _stored_contours(labels)
    to_pixels = np.column_stack([stored_index(grid, 1, 0, 0), stored_index(grid, 0, 1, 0)])
    areas: list[list[Contour]] = []
    for contour in contours:
        if not contour.is_hole:
            areas.append([])
        areas[-1].append(contour)
    for area in areas:
        shell, *holes = (grid.map_patient_to_indices(ring.points) @ to_pixels for ring in area)
        yield Outline(names[area[0].label], Polygon(shell, holes), area[0].slice)


def case_outlines(
    session: CaseSession, is_tissue: bool, progress: Progress = SILENT
) -> tuple[list[Outline], dict[str, str]]:
    """Those of the tissues, or of lumen and wall, as `export` writes them; and their colors."""
    exam = session.exam
    if is_tissue:
        names = {**exam.settings.tissues, ARTIFACT: "artifact"}
        colors = tissue_colors(exam.settings.tissues) | {ARTIFACT: ARTIFACT_COLOR}
        # The labels may be stored or painted ones, with no run behind them.
        labels, run = session.labels(), session.segmentation
        sharpness = run.sharpness if run else np.broadcast_to(1.0, labels.shape)
        contours = tissue_contours(session.arteries, labels, sharpness, progress)
    else:
        names, colors = dict(VESSEL_PARTS), dict(VESSEL_COLORS)
        labels = session.edits.mask(exam)
        contours = vessel_contours(session.arteries, progress)
    outlines = list(pixel_outlines(contours, exam.as_stored(labels), names))
    return outlines, {name: colors[label] for label, name in names.items()}
