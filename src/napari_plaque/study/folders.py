"""Find files by what people call them."""

from pathlib import Path

from napari_plaque.core.contrasts import contrast_key
from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.volumes import volume_name


def children(folder: Path) -> list[Path]:
    """What a folder visibly holds; nothing if it does not exist."""
    try:
        found = sorted(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise PlaqueError(f"Cannot look into {folder}: {error.strerror}.") from error
    return [path for path in found if not path.name.startswith(".")]


def find_file(folder: Path, name: str) -> Path | None:
    return _only([path for path in children(folder) if path.name.lower() == name], name)


def find_volume(folder: Path, name: str) -> Path | None:
    """The image or mask that goes by this name, in any format and usual spelling."""
    key = contrast_key(name)
    named = [path for path in children(folder) if contrast_key(volume_name(path) or "") == key]
    return _only(named, name)


def protect_input(source: Path, *outputs: Path | None) -> None:
    for path in outputs:
        if path and path.exists() and source.exists() and path.samefile(source):
            raise PlaqueError(f"{path} is the input, which is never changed. Choose another name.")


def _only(paths: list[Path], name: str) -> Path | None:
    if len(paths) > 1:
        raise PlaqueError(
            f"{paths[0].parent} has more than one {name}: "
            f"{' and '.join(path.name for path in paths)}. Move away all but one."
        )
    return paths[0] if paths else None
