"""From images that have no case folder to a case in the recovery folder."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from napari_plaque.core.contrasts import KNOWN_CONTRASTS, contrast_name
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Settings
from napari_plaque.core.tissues import ARTIFACT, VESSEL_PARTS
from napari_plaque.core.volume import Volume
from napari_plaque.study.case import Case
from napari_plaque.study.edits import Edits
from napari_plaque.study.exam import Exam
from napari_plaque.study.recovery import file_name, new_recovery_folder, save_as_case


def guess_contrast(name: str) -> str:
    """The known contrast that a layer's name holds, by its longest run of words; else the name.

    >>> [guess_contrast(name) for name in ("s01_T1W", "t1_post aligned", "T2*", "T1 on T2", "x/y")]
    ['T1', 'CET1', 'T2star', 'T1 on T2', 'x y']
    """
    words = re.findall(r"[^\W_]+\*?", name)
    for size in range(len(words), 0, -1):
        runs = (" ".join(words[start : start + size]) for start in range(len(words) - size + 1))
        if known := {contrast_name(run) for run in runs} & {*KNOWN_CONTRASTS}:
            return known.pop() if len(known) == 1 else file_name(name)
    return file_name(name)


def case_from_volumes(
    images: Mapping[str, Volume],
    vessel: Volume | None,
    painted: Volume | None,
    settings: Settings,
    progress: Progress = SILENT,
) -> Case:
    """`painted` is tissue that the reader has marked already."""
    if vessel is not None:
        vessel = _checked(vessel, {*VESSEL_PARTS}, "The vessel mask", "1 (lumen) and 2 (wall)")
    loaded = {name: replace(image, data=np.asarray(image.data)) for name, image in images.items()}
    exam, edits = Exam(loaded, vessel, settings), Edits()
    if painted is not None:
        spelled = ", ".join(f"{label} ({name})" for label, name in settings.tissues.items())
        labels = _checked(painted, {ARTIFACT, *settings.tissues}, "The painted tissue", spelled)
        edits = Edits(corrections=exam.on_grid(labels, "The painted tissue"))
    _ = exam.input_mask
    return save_as_case(new_recovery_folder(), exam, edits, progress=progress)


def _checked(labels: Volume, known: set[int], what: str, spelled: str) -> Volume:
    if strange := set(np.unique(labels.data).tolist()) - {0, *known}:
        raise PlaqueError(f"{what} holds label {min(strange)}, but may hold only {spelled}.")
    return replace(labels, data=labels.data.astype(np.uint8))
