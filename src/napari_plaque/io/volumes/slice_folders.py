"""A folder with one picture for each slice, as micro-CT scanners write it."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.io.entries import Entry, spell_shape
from napari_plaque.io.image_geometry import as_shape
from napari_plaque.io.lazy import DiskArray
from napari_plaque.io.slides import bitmaps
from napari_plaque.io.slides.tiff_files import open_tiff, pixel_size
from napari_plaque.io.suffixes import BITMAP_SUFFIXES, suffix_of
from napari_plaque.io.volumes import skyscan
from napari_plaque.io.volumes.slice_names import SliceRun, find_runs, visible_files

# A viewer asks for the same slice again with every pan and zoom.
_CACHED_SLICES = 4


def list_entries(folder: Path, progress: Progress) -> list[Entry]:
    """Each run of slices. Only the first file of each is read."""
    entries = []
    for key, (run, log) in enumerate(_find_slices(folder), 1):
        voxels = _open(folder, run.files)
        shape = as_shape(voxels.shape[::-1])
        spacing = log.spacing(shape[1:], run.step) if log else _stated_spacing(run)
        grid = None if spacing is None else Grid.axial(shape, spacing, anatomical=False)
        problem = run.problem and f"{folder}: {run.problem}"
        entries.append(Entry(str(key), run.name, shape, grid, problem, voxels.slices, voxels))
    return entries


def list_files(folder: Path) -> list[Path]:
    found = _find_slices(folder)
    logs = sorted({log.log for _, log in found if log})
    return [*(file for run, _ in found for file in run.files), *logs]


def _find_slices(folder: Path) -> list[tuple[SliceRun, skyscan.Reconstruction | None]]:
    logs = [file for file in visible_files(folder) if file.suffix.lower() == ".log"]
    described = [log for log in map(skyscan.read_reconstruction, logs) if log]
    runs = find_runs(folder)
    # The scan's own log may hold a copy of the reconstruction's; the latter sorts last.
    named = {run.name: (run, log) for run in runs for log in described if _names(log.prefix, run)}
    if named:
        return list(named.values())
    scans = [skyscan.projection_prefix(log) for log in logs]
    runs = [run for run in runs if not any(scan and _names(scan, run) for scan in scans)]
    if not runs:
        raise PlaqueError(
            f"{folder} holds X-ray projections or loose pictures, not numbered slices. "
            "Choose the folder of the reconstruction; its name often ends in _Rec."
        )
    # Renamed slices: the log still fits if there is just one, and their size is the one it gives.
    return [(run, described[0] if len(described) == 1 else None) for run in runs]


def _names(prefix: str, run: SliceRun) -> bool:
    stem = run.files[0].stem.lower()
    return stem.startswith(prefix) and stem.removeprefix(prefix).lstrip("_").isdecimal()


def _stated_spacing(run: SliceRun) -> tuple[float, float, float] | None:
    if suffix_of(run.files[0]) in BITMAP_SUFFIXES or run.step > 1:
        return None
    with open_tiff(run.files[0]) as tiff:
        spacing = pixel_size(tiff)
    return spacing if all(spacing) else None


def _open(folder: Path, files: list[Path]) -> DiskArray:
    read = lru_cache(_CACHED_SLICES)(_read_slice)
    first = read(files[0])

    def part(window: tuple[slice, ...], file: Path) -> Array:
        pixels = read(file)
        if (pixels.shape, pixels.dtype) != (first.shape, first.dtype):
            raise PlaqueError(
                f"{file} ({spell_shape(pixels.shape)}, {pixels.dtype}) does not match the first "
                f"slice ({spell_shape(first.shape)}, {first.dtype}). Move it out of the folder."
            )
        return pixels[window]

    def fetch(window: tuple[slice, ...]) -> Array:
        return np.array([part(window[1:], file) for file in files[window[0]]])

    return DiskArray(folder, (len(files), *first.shape), first.dtype, fetch)


def _read_slice(file: Path) -> Array:
    if suffix_of(file) in BITMAP_SUFFIXES:
        with bitmaps.open_bitmap(file) as image:
            return bitmaps.as_values(image)
    # Read as OME, each slice would open all the others.
    with open_tiff(file, is_ome=False) as tiff:
        page = tiff.pages.first
        if len(tiff.pages) > 1 or page.subifds or page.size > bitmaps.MAX_PIXELS:
            raise PlaqueError(f"{file} is a stack or a slide, not one slice. Open it by itself.")
        pixels: Array = page.asarray()
        if "S" not in page.axes:
            return pixels
        colors = np.moveaxis(pixels, page.axes.index("S"), 0)
        return np.asarray(colors[:3].mean(axis=0) if len(colors) > 2 else colors[0], pixels.dtype)
