"""What a dropped folder is: a case or a study, a few loose images, or something else."""

from pathlib import Path

from napari_plaque.core.contrasts import KNOWN_CONTRASTS, contrast_name
from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.suffixes import FORMATS, suffix_of
from napari_plaque.io.volumes import list_volumes
from napari_plaque.io.volumes.slice_names import is_stack_folder
from napari_plaque.store.folders import children, find_file
from napari_plaque.study.case import NoCases, find_cases

MAX_LOOSE_IMAGES = 12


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
