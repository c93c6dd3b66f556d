"""Read and write a volume in whichever format its name says."""

from pathlib import Path

from napari_plaque.core.files import atomic_write
from napari_plaque.core.volume import Volume
from napari_plaque.io.nifti import read_nifti, write_nifti

_SUFFIXES = (".nii.gz", ".nii")


def volume_name(path: Path) -> str | None:
    """The name without its format's suffix, or None if this cannot be a volume to open."""
    suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)
    return path.name[: -len(suffix)] if suffix else None


def volume_files(path: Path) -> list[Path]:
    """Every file whose bytes make up the volume."""
    return [path]


def read_volume(path: Path) -> Volume:
    return read_nifti(path)


def write_volume(volume: Volume, path: Path) -> None:
    with atomic_write(path) as draft:
        write_nifti(volume, draft)
