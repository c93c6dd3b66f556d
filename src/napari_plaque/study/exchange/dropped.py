"""What a dropped path is: a case or a study, a few images, labels, or something else."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_plaque.core.contrasts import KNOWN_CONTRASTS, contrast_name
from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.entries import Entry, NamedLabels
from napari_plaque.io.suffixes import FORMATS, TIFF_SUFFIXES, suffix_of
from napari_plaque.io.volumes import list_volumes, read_labels, read_volume
from napari_plaque.io.volumes.segments import read_segments
from napari_plaque.io.volumes.slice_names import is_stack_folder
from napari_plaque.io.volumes.stacks import Stack, open_stack
from napari_plaque.store.folders import children, find_file
from napari_plaque.study.case import NoCases, find_cases

MAX_LOOSE_IMAGES = 12
MOST_LABELS = 32
LAZY_VOXELS = 256**3
_LABEL_WORDS = r"vessel|wall|lumen|truth|tissue|corrections|reviewed|mask|roi|labels?|seg\w*"


def case_folder(path: Path) -> Path | None:
    """The case or study that `path` stands for, if any."""
    if path.name.lower() in ("case.toml", "study.toml"):
        return path.parent
    if not path.is_dir():
        return None
    try:
        cases = find_cases(path)
    except NoCases:
        return path if find_file(path, "study.toml") else None
    except PlaqueError:
        # Opening it says what is wrong with its settings.
        return path
    is_export = not find_file(path, "study.toml") and _is_export(cases[0].folder)
    return None if is_export else path


def loose_images(folder: Path) -> list[Path]:
    """The files in a folder of a few images that are not the slices of one volume."""
    found = children(folder)
    images = [path for path in found if path.is_file() and suffix_of(path)]
    is_other = any(
        path.is_dir() or FORMATS.get(suffix_of(path)) == "dicom.volumes" for path in found
    )
    if is_other or not 0 < len(images) <= MAX_LOOSE_IMAGES or _is_stack(folder):
        return []
    from napari_plaque.io.dicom.header import is_dicom

    return [] if is_dicom(folder) else images


def _is_stack(folder: Path) -> bool:
    """A few numbered pictures of different sizes are sections, not slices."""
    try:
        return is_stack_folder(folder) and not list_volumes(folder)[0].problem
    except PlaqueError:
        return False


def _is_export(folder: Path) -> bool:
    """A series folder that happens to be called TOF does not make a case of an export."""
    from napari_plaque.io.dicom.header import is_dicom

    found = children(folder)
    if any(path.name.lower() in ("case.toml", "edits") or suffix_of(path) for path in found):
        return False
    others = (path for path in found if contrast_name(path.name) not in KNOWN_CONTRASTS)
    return any(path.is_dir() and is_dicom(path) for path in others)


def is_color_picture(path: Path, entries: Sequence[Entry]) -> bool:
    """NRRD and MetaImage store red, green and blue as three channels of one slice."""
    is_flat = all(entry.shape[0] == 1 and "channel" in entry.description for entry in entries)
    if (
        len(entries) != 3
        or not is_flat
        or FORMATS.get(suffix_of(path)) not in ("volumes.nrrd", "volumes.metaimage")
    ):
        return False
    return bool(read_volume(path, entries[0].key, spacing=(1, 1, 1)).data.dtype == np.uint8)


def only_stack(path: Path, series: str | None) -> Stack | None:
    """Spares listing thousands of slices twice. Any fault shows again when they are listed."""
    with suppress(PlaqueError):
        return open_stack(path, series) if is_stack_folder(path) else None
    return None


def labels_in(
    path: Path, entries: Sequence[Entry], series: str | None, spacing: Sequence[float] | None
) -> NamedLabels | None:
    """A name is only a hint: "vessel_wall_T1" may be an image, and "wall" a huge stack."""
    if read_segments(path):
        return read_labels(path, series, spacing=spacing)
    is_lazy = suffix_of(path) in TIFF_SUFFIXES and math.prod(entries[0].shape) > LAZY_VOXELS
    is_named = re.search(rf"(^|[\W_])({_LABEL_WORDS})($|[\W_])", path.name.lower())
    if path.is_file() and is_named and not is_lazy:
        # Any other fault shows again when it is read as an image.
        with suppress(PlaqueError):
            read = read_labels(path, series, spacing=spacing)
            return read if len(np.unique(read.volume.data)) <= MOST_LABELS else None
    return None
