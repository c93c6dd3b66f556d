"""Find files by what people call them."""

from pathlib import Path

from napari_plaque.core.contrasts import KNOWN_CONTRASTS, contrast_key
from napari_plaque.core.errors import PlaqueError, explain
from napari_plaque.io.volumes import volume_name

_IMAGES = {contrast_key(name) for name in KNOWN_CONTRASTS}
_MASKS = {"vessel", "truth"}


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
    key = contrast_key(name)
    return _only([path for path in children(folder) if _key(path) == key], name)


def is_case(folder: Path) -> bool:
    return any(_is_source(path) or _key(path) in _MASKS for path in children(folder))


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


def protect_input(source: Path, *outputs: Path | None) -> None:
    """Refuse to replace the source, or an image, mask or edit of a case that is in use."""
    named = [path for path in outputs if path]
    if len({path.resolve() for path in named}) < len(named):
        raise PlaqueError(f"{named[-1]} is named for two outputs. Give each its own name.")
    for path in filter(Path.exists, named):
        if source.exists() and path.samefile(source):
            raise PlaqueError(f"{path} is the input, which is never changed. Choose another name.")
        if _is_in_use(path.parent.resolve() / path.name):
            raise PlaqueError(
                f"{path} belongs to a case, and is never overwritten. "
                "Choose another name, or delete it first."
            )


def _is_in_use(file: Path) -> bool:
    has_work = any(
        path.name.lower() in ("case.toml", "edits") or _key(path) in _MASKS
        for path in children(file.parent)
    )
    return _is_edits(file.parent) or (has_work and _key(file) in _IMAGES | _MASKS)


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
