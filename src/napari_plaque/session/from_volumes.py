"""From images that have no case folder to a case in the recovery folder."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_plaque.core.contrasts import contrast_in
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Settings
from napari_plaque.core.tissues import ARTIFACT, VESSEL_PARTS
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import check_size
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.case import Case
from napari_plaque.store.recovery import (
    discard,
    file_name,
    mark_spare,
    new_recovery_folder,
    save_as_case,
    tidy_up,
)


def guess_contrast(name: str) -> str:
    """The known contrast that a layer's name holds; else the name.

    >>> [guess_contrast(name) for name in ("s01_T1W", "t1_post aligned", "T2*", "T1 on T2", "x/y")]
    ['T1', 'CET1', 'GRE', 'T1 on T2', 'x y']
    """
    return contrast_in(name) or file_name(name)


def case_from_volumes(
    images: Mapping[str, Volume],
    vessel: Volume | None,
    painted: Volume | None,
    settings: Settings,
    progress: Progress = SILENT,
    *,
    is_kept_elsewhere: bool = False,
    earlier: tuple[Exam, Edits] | None = None,
) -> Case:
    """`painted` is tissue that the reader has marked already.

    `is_kept_elsewhere` says that the labels are those of files. Reviews and notes are taken over
    from `earlier` if it has the same grid.
    """
    if vessel is not None:
        vessel = _checked(vessel, {*VESSEL_PARTS}, "The vessel mask", "1 (lumen) and 2 (wall)")
    for name, image in images.items():
        check_size(Path(name), image.grid.shape)
    loaded = {name: replace(image, data=np.asarray(image.data)) for name, image in images.items()}
    exam, edits = Exam(loaded, vessel, settings), Edits()
    if earlier and earlier[0].grid.matches(exam.grid):
        edits = replace(earlier[1], vessel=None)
    if painted is not None:
        spelled = ", ".join(f"{label} ({name})" for label, name in settings.tissues.items())
        labels = _checked(painted, {ARTIFACT, *settings.tissues}, "The painted tissue", spelled)
        edits = replace(edits, corrections=exam.on_grid(labels, "The painted tissue"))
    _ = exam.input_mask
    folder = new_recovery_folder()
    try:
        case = save_as_case(folder, exam, edits, progress=progress)
    except BaseException:
        # Cancelled or failed, it is half a copy of layers that are still open.
        if folder.exists():
            discard(folder)
        raise
    if is_kept_elsewhere and earlier is None:
        mark_spare(folder)
    tidy_up(folder)
    return case


def fingerprint(volume: Volume) -> tuple[object, ...]:
    """Differs once the voxels or their place have changed. A lazy stack cannot change."""
    data = volume.data
    is_lazy = not isinstance(data, np.ndarray)
    voxels = (
        getattr(data, "name", id(data)) if is_lazy else zlib.crc32(np.ascontiguousarray(data).data)
    )
    return voxels, volume.grid.shape, volume.grid.affine.tolist()


def is_taken_over(old: CaseSession, copied: Edits, new: CaseSession) -> bool:
    """Whether a case made from another's edits holds all the work that the old one has."""
    return old.edits is copied and old.is_saved and old.exam.grid.matches(new.exam.grid)


def _checked(labels: Volume, known: set[int], what: str, spelled: str) -> Volume:
    if strange := set(np.unique(labels.data).tolist()) - {0, *known}:
        raise PlaqueError(f"{what} holds label {min(strange)}, but may hold only {spelled}.")
    return replace(labels, data=labels.data.astype(np.uint8))
