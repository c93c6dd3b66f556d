"""Give a role to an image whose name tells none."""

from pathlib import Path

from napari_plaque.core.contrasts import FURTHER_CONTRASTS, KNOWN_CONTRASTS, contrast_key
from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.volumes.slice_names import is_stack_folder
from napari_plaque.store.case import Case
from napari_plaque.store.folders import OTHER_ROLES, find_volume, given_roles, image_candidates
from napari_plaque.store.settings_file import update_settings

ROLES = (*KNOWN_CONTRASTS, *FURTHER_CONTRASTS, *OTHER_ROLES)
_NOT_IMAGES = {"anat", "blockface", "edits", "expected", "histology", "landmarks", "results"}


def images_without_role(case: Case) -> list[Path]:
    """The volumes in a case's folder that nothing uses."""
    from napari_plaque.io.dicom.header import is_dicom

    used = {*case.image_files(optional=True).values()}
    used |= {path for role in OTHER_ROLES if (path := find_volume(case.folder, role))}
    return [
        path
        for path in image_candidates(case.folder)
        if path not in used and path.name.lower() not in _NOT_IMAGES
        if path.is_file() or is_stack_folder(path) or is_dicom(path)
    ]


def give_role(case: Case, path: Path, role: str) -> Case:
    """Note in case.toml that this image is one of `ROLES`, or a contrast of any other name.

    The file stays as it is. The case that comes back has the new settings.
    """
    if path.absolute() not in image_candidates(case.folder):
        raise PlaqueError(f"{path} is no image in {case.folder}. Copy it there first.")
    if not (key := contrast_key(role)):
        raise PlaqueError(f"Name the role of {path.name}, such as T1 or vessel.")
    given = given_roles(case.folder)
    given = {n: at for n, at in given.items() if contrast_key(n) != key and at != path.absolute()}
    given[role.strip()] = path.absolute()
    values: dict[str, object] = {
        "images": {name: at.relative_to(case.folder).as_posix() for name, at in given.items()}
    }
    listed = case.settings.contrasts
    if listed and key not in (*map(contrast_key, listed), *OTHER_ROLES):
        values["contrasts"] = [*listed, role.strip()]
    update_settings(case.settings_file, values, replacing={"images"})
    return Case(case.folder, case.out)
