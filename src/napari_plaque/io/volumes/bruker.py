"""Bruker ParaVision images: `2dseq` with its `visu_pars`.

brukerapi and ITK misplace unevenly spaced slices, and do not say so. See benchmarks/bruker.py.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.io.entries import Entry, Shape, reading
from napari_plaque.io.image_geometry import as_shape, grid_from_steps, mm_per
from napari_plaque.io.small_files import read_bytes

MAX_PARAMETERS_MB = 50
MAX_FRAMES = 200_000
_RUN = re.compile(r"@(\d+)\*\(([^()]{1,40})\)")
# From a reconstruction's own folder up to a study's.
_PLACES = ("2dseq", "*/2dseq", "pdata/*/2dseq", "*/pdata/*/2dseq")
_TYPES = {
    "_8BIT_UNSGN_INT": "u1",
    "_16BIT_SGN_INT": "i2",
    "_32BIT_SGN_INT": "i4",
    "_32BIT_FLOAT": "f4",
}
_EVEN_WITHIN_MM = 0.005
_NO_STACK = (
    "has slices that are unevenly spaced, or whose positions contradict their orientation. "
    "Export them as DICOM."
)


class Parameters(dict[str, str]):
    """The text of each JCAMP-DX parameter, without the array size that precedes it."""

    def numbers(self, name: str, default: str | None = None) -> Floats:
        text = self[name] if default is None else self.get(name, default)
        # ParaVision 360 writes three zeros as @3*(0).
        if sum(int(count) for count, _ in _RUN.findall(text)) > 9 * MAX_FRAMES:
            raise ValueError("more numbers than any scan has")
        text = _RUN.sub(lambda run: f"{run[2]} " * int(run[1]), text)
        return np.array(text.split(), dtype=float)

    def words(self, name: str) -> str:
        return self.get(name, "").strip("<>")


def read_parameters(path: Path) -> Parameters:
    text = read_bytes(path, MAX_PARAMETERS_MB).decode("latin-1").replace("\r", "")
    text = re.sub(r"(?m)^\$\$.*\n", "", text)
    records = re.findall(r"(?ms)^##\$(\w+)=(?:\( [\d, ]+ \)\s*?\n)?(.*?)(?=^##)", text)
    return Parameters((name, " ".join(value.split())) for name, value in records)


def find_images(path: Path) -> list[Path]:
    """The 2dseq files that a file, scan or study stands for, by scan number."""
    if not path.is_dir():
        return [path.with_name("2dseq")] if path.name in ("2dseq", "visu_pars") else []
    found = next(filter(None, (list(path.glob(place)) for place in _PLACES)), [])
    return sorted(found, key=lambda file: [part.zfill(12) for part in file.parts])


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    """Keys are the scan's number, then the reconstruction's and the volume's where these vary."""
    entries = []
    files = find_images(path)
    scans = [file.resolve().parent.parent.parent for file in files]
    for (file, scan), _ in progress.each(list(zip(files, scans, strict=True))):
        key = [scan.name if scan.name.isdecimal() else "1"]
        key += [file.parent.name] * (scans.count(scan) > 1)
        try:
            with reading(file):
                found = list(_volumes_in(file))
        except PlaqueError as error:
            found = [Entry("", "", (0, 0, 0), None, str(error))]
        for number, entry in enumerate(found, 1):
            entries.append(replace(entry, key=".".join(key + [str(number)] * (len(found) > 1))))
    return entries


def list_files(path: Path) -> list[Path]:
    pairs = (part for file in find_images(path) for part in (file, file.with_name("visu_pars")))
    return [part for part in pairs if part.exists()]


def _volumes_in(file: Path) -> Iterator[Entry]:
    visu = read_parameters(file.with_name("visu_pars"))
    _refuse_unsupported(file, visu)
    frame_shape = as_shape(visu.numbers("VisuCoreSize"))
    for words, frames, places in _frame_sets(visu):
        shape = (frame_shape[0] * len(frames), *frame_shape[1:])
        description = ", ".join(filter(None, [visu.words("VisuAcquisitionProtocol"), *words]))
        grid = _grid(visu, shape, places)
        problem = None if grid else f"{file} {_NO_STACK}"
        yield Entry("", description, shape, grid, problem, partial(_slices, file, visu, frames))


def _refuse_unsupported(file: Path, visu: Parameters) -> None:
    axes = visu["VisuCoreDimDesc"].split()
    if axes not in (["spatial"] * 2, ["spatial"] * 3):
        raise PlaqueError(f"{file} is a spectrum or a profile, not an image. Choose another scan.")
    if visu.numbers("VisuCoreTransposition", "0").any() or (len(axes) == 2 and _reversed(visu)):
        raise PlaqueError(f"{file} has transposed or reversed 2D frames. Export it as DICOM.")


def _reversed(visu: Parameters) -> bool:
    return visu.words("VisuCoreDiskSliceOrder") == "disk_reverse_slice_order"


def _frame_sets(visu: Parameters) -> Iterator[tuple[list[str], list[int], Floats]]:
    """For each volume: what sets it apart, its frames, and their orientations and positions."""
    count = int(visu["VisuCoreFrameCount"])
    groups = re.findall(r"\((\d+), *<FG_(\w+)>", visu.get("VisuFGOrderDesc", ""))
    groups = groups or [(str(count), "SLICE")]
    sizes = [int(size) for size, _ in groups]
    if count > MAX_FRAMES:
        raise PlaqueError(f"{count:,} frames are over the limit of {MAX_FRAMES:,}. Export fewer.")
    if math.prod(sizes) != count:
        raise ValueError("frame groups do not add up")
    # The first group runs fastest.
    counters = np.unravel_index(np.arange(count), sizes, order="F")
    indices = {name.lower(): at for (_, name), at in zip(groups, counters, strict=True) if at.any()}
    slices = indices.pop("slice", np.zeros(count, int))

    def per_frame(name: str, width: int) -> Floats:
        rows = visu.numbers(name).reshape(-1, width)
        return rows if len(rows) == count else rows[slices * (len(rows) > 1)]

    places = np.hstack([per_frame("VisuCoreOrientation", 9), per_frame("VisuCorePosition", 3)])
    is_slab = len(visu.numbers("VisuCoreSize")) == 3
    sets = defaultdict(list)
    for frame in range(count):
        words = tuple(f"{name} {at[frame] + 1}" for name, at in indices.items())
        sets[words, tuple(places[frame, :9].round(4)), is_slab and frame].append(frame)
    for (words, *_), frames in sets.items():
        yield list(words), frames, places[frames]


def _grid(visu: Parameters, shape: Shape, places: Floats) -> Grid | None:
    directions, positions = places[0, :9].reshape(3, 3), places[:, 9:]
    unit = mm_per(visu.words("VisuCoreUnits").split(">")[0] or "mm") or 0
    sizes = visu.numbers("VisuCoreExtent") / visu.numbers("VisuCoreSize") * unit
    steps = directions[: len(sizes)] * sizes[:, np.newaxis]
    # A position is the outer corner of the first pixel, in the middle of a 2D slice's thickness.
    origin = positions[0] + steps.sum(axis=0) / 2
    if len(positions) > 1:
        between = (positions[-1] - positions[0]) / (len(positions) - 1)
        unevenness = np.abs(np.diff(positions, axis=0) - between).max()
        if unevenness > _EVEN_WITHIN_MM or abs(between @ directions[2]) < _EVEN_WITHIN_MM:
            return None
        steps = np.vstack([steps, between])
    elif len(sizes) == 2:
        steps = np.vstack([steps, directions[2] * visu.numbers("VisuCoreFrameThickness")[0]])
    # The axes are a human patient's only for a biped, and older versions do not say.
    anatomical = visu.words("VisuSubjectType") == "Biped"
    return grid_from_steps(shape, steps, origin, anatomical=anatomical)


def _slices(file: Path, visu: Parameters, frames: list[int]) -> Iterator[Array]:
    with reading(file):
        order = ">" if visu.words("VisuCoreByteOrder") == "bigEndian" else "<"
        dtype = np.dtype(order + _TYPES[visu["VisuCoreWordType"]])
        count, shape = int(visu["VisuCoreFrameCount"]), as_shape(visu.numbers("VisuCoreSize"))
        if file.stat().st_size != count * math.prod(shape) * dtype.itemsize:
            raise EOFError
        stored = np.memmap(file, dtype, "r", shape=(count, *shape))
        slopes = np.broadcast_to(visu.numbers("VisuCoreDataSlope", "1"), count)
        offsets = np.broadcast_to(visu.numbers("VisuCoreDataOffs", "0"), count)
        for frame in frames:
            for plane in stored[frame, :: -1 if _reversed(visu) else 1]:
                yield np.array(plane * slopes[frame] + offsets[frame], np.float32)
