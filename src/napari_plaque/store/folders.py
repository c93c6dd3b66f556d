"""Find files by what people call them."""

import re
from collections.abc import Iterable
from pathlib import Path

from napari_plaque.core.contrasts import (
    FURTHER_CONTRASTS,
    KNOWN_CONTRASTS,
    contrast_in,
    contrast_key,
)
from napari_plaque.core.errors import PlaqueError, explain
from napari_plaque.io.volumes import volume_name
from napari_plaque.store.settings_file import read_settings

_IMAGES = {contrast_key(name) for name in KNOWN_CONTRASTS}
_MASKS = {"vessel", "truth"}
OTHER_ROLES = ("vessel", "truth", "microct")
# SkyScan's software ends the name of a reconstruction's folder in _Rec.
_MICRO_CT = re.compile(r"(?i)(?<![a-z])(micro|[uµμ])[ _-]?ct(?![a-z])|_rec$")
_SIGNS_OF_RESULTS = {"provenance.json", "columns.csv"}
_RESULTS = {f"{name}.nii.gz" for name in ("tissue", "confidence", "truth")} | {
    f"{name}.csv"
    for name in ("alignment", "slices", "arteries", "sections", "regions", "cases", "visits")
}
_BIDS_FOLDER = "anat"


def children(folder: Path) -> list[Path]:
    """What a folder visibly holds; nothing if it does not exist."""
    try:
        found = sorted(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise PlaqueError(explain(error)) from error
    return [path for path in found if not path.name.startswith(".")]


def find_file(folder: Path, name: str) -> Path | None:
    return _only([path for path in children(folder) if path.name.lower() == name], name)


def find_volume(folder: Path, name: str) -> Path | None:
    """The image or mask that goes by this name, in any format and usual spelling."""
    return _only(_by_role(folder).get(contrast_key(name), []), name)


def find_images(folder: Path, names: Iterable[str], *, others: bool) -> dict[str, Path]:
    """The images of these contrasts and, if asked, the `others` that have a role."""
    found = _by_role(folder)
    wanted = {contrast_key(name): name for name in names}
    if others:
        # A folder named "merge" or "snap" is no image unless the settings say so.
        further = (n for n in FURTHER_CONTRASTS if any(map(Path.is_file, found.get(n.lower(), ()))))
        for name in (*further, *given_roles(folder)):
            if contrast_key(name) not in OTHER_ROLES:
                wanted.setdefault(contrast_key(name), name)
    paths = {name: _only(found.get(key, []), name) for key, name in wanted.items()}
    return {name: path for name, path in paths.items() if path}


def image_candidates(folder: Path) -> list[Path]:
    """The files and folders that could be an image of this case."""
    found = children(folder)
    inner = [path for at in found if at.name.lower() == _BIDS_FOLDER for path in children(at)]
    return [path for path in (*found, *inner) if volume_name(path) is not None]


def given_roles(folder: Path) -> dict[str, Path]:
    """The [images] table of the case's settings."""
    table = read_settings(settings := find_file(folder, "case.toml")).images
    for role, name in table.items():
        if not (name and (folder / name).exists()):
            raise PlaqueError(f'{settings} gives "{name}" as {role}, but there is no such file.')
    return {role: folder / name for role, name in table.items()}


def is_case(folder: Path) -> bool:
    found = children(folder)
    if any(_is_source(path) or _key(path) in _MASKS for path in found):
        return True
    # One image with a longer name does not turn a study into a case.
    inner = (path for path in found if path.is_dir() and path.name.lower() != _BIDS_FOLDER)
    roles = {_guess_role(path) for path in image_candidates(folder)} - {None, "microct"}
    return bool(roles) and not any(map(is_case, inner))


def is_output(folder: Path) -> bool:
    """Whether --out or --to has filled it. The mask in such a folder makes it no case."""
    names = {path.name for path in children(folder)}
    return bool(names & {"provenance.json", "contours.geojson"}) and not holds_inputs(folder)


def holds_inputs(folder: Path) -> bool:
    """Whether it has a case's images or settings, or is a case's edits."""
    real = folder.resolve()
    return _is_edits(real) or any(map(_is_source, children(real)))


def protect_folder(folder: Path, case: Path) -> None:
    """There, a mask or truth that a command writes would replace or rival a person's own."""
    if folder.resolve() == case.resolve() or holds_inputs(folder):
        raise PlaqueError(f"{folder} holds a case's own files. Write into another folder.")


def protect_results(folder: Path, *further: str) -> None:
    """A folder that no command has filled may hold a person's file with the name of a result."""
    names = {path.name.lower() for path in children(folder)}
    if (taken := names & {*_RESULTS, *further}) and not names & _SIGNS_OF_RESULTS:
        raise PlaqueError(
            f"{folder} holds a {min(taken)} that no command is known to have written, and it "
            "could be replaced. Move it away, or write into another folder."
        )


def has_role(file: Path) -> bool:
    """Whether a case would take it for one of its images or masks."""
    return bool(_key(file) in _MASKS or _guess_role(file) or _is_source(file))


def is_in_use(file: Path) -> bool:
    """Whether it is an edit, or an image or mask of a case that somebody has worked on."""
    has_work = any(
        path.name.lower() in ("case.toml", "edits") or _key(path) in _MASKS
        for path in children(file.parent)
    )
    return _is_edits(file.parent) or (
        has_work and (has_role(file) or file in given_roles(file.parent).values())
    )


def _by_role(folder: Path) -> dict[str, list[Path]]:
    """The settings outrank a file's plain name, and that outranks a guess from a longer one."""
    given = given_roles(folder)
    named: dict[str, list[Path]] = {}
    guessed: dict[str, list[Path]] = {}
    for path in image_candidates(folder):
        if path not in given.values():
            named.setdefault(_key(path), []).append(path)
            if role := _guess_role(path):
                guessed.setdefault(contrast_key(role), []).append(path)
    sure = {key: paths for key, paths in guessed.items() if len(paths) == 1}
    return sure | named | {contrast_key(role): [path] for role, path in given.items()}


def _guess_role(path: Path) -> str | None:
    """Folders are left alone: those of cases and of DICOM series may have any name."""
    name = volume_name(path) or ""
    if _MICRO_CT.search(name):
        return "microct"
    return None if path.is_dir() else contrast_in(name)


def _is_edits(folder: Path) -> bool:
    return folder.name.lower() == "edits" and is_case(folder.parent)


def _is_source(path: Path) -> bool:
    return path.name.lower() == "case.toml" or _key(path) in _IMAGES


def _key(path: Path) -> str:
    return contrast_key(volume_name(path) or "")


def _only(paths: list[Path], name: str) -> Path | None:
    if len(paths) > 1:
        raise PlaqueError(
            f"{paths[0].parent} has more than one {name}: "
            f"{' and '.join(path.name for path in paths)}. Move away all but one."
        )
    return paths[0] if paths else None
