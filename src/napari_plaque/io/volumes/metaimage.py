"""MetaImage: `.mha`, and `.mhd` with its data file.

ITK writes it. Its reader returns wrong voxels for a damaged file or ends the whole process, and
takes a missing voxel size for 1 mm. See benchmarks/volume_formats.py.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import Entry, Shape, check_memory, number_entries
from napari_plaque.io.image_geometry import as_shape, grid_from_steps, note_on
from napari_plaque.io.volumes.voxel_bytes import detached_file, read_header_lines, read_slices

_WHOLE = {"CHAR": 1, "SHORT": 2, "INT": 4, "LONG": 4, "LONG_LONG": 8}
_TYPES = {
    **{f"MET_{name}": f"i{size}" for name, size in _WHOLE.items()},
    **{f"MET_U{name}": f"u{size}" for name, size in _WHOLE.items()},
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    fields, source, start = _read_header(path)
    sizes = [int(size) for size in fields["DimSize"].split()]
    shape, count = as_shape(sizes[:3]), math.prod(sizes[3:])
    stored = (count * shape[0], *shape[1:], int(fields.get("ElementNumberOfChannels", 1)))

    def says(name: str, default: str = "False") -> bool:
        return fields.get(name, default)[0] in "Tt1"

    order = ">" if says("BinaryDataByteOrderMSB") or says("ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[fields["ElementType"].removesuffix("_ARRAY")])
    start = int(fields.get("HeaderSize", 0)) or start
    if start < 0:
        start = source.stat().st_size - math.prod(stored) * dtype.itemsize

    def slices(place: tuple[int, ...]) -> Iterator[Array]:
        planes = read_slices(source, start, stored, dtype, says("CompressedData"))
        if not says("BinaryData", "True"):
            check_memory(path, stored, float)
            text = np.fromfile(source, np.uint8, 40 * math.prod(stored), offset=start).tobytes()
            planes = iter(np.array(text.split(), float).astype(dtype.name).reshape(stored))
        return (one[..., place[1]] for at, one in enumerate(planes) if at // shape[0] == place[0])

    counts = {"volume": count, "channel": stored[-1]}
    return number_entries(shape, _grid(fields, shape, len(sizes)), counts, slices)


def list_files(path: Path) -> list[Path]:
    return list(dict.fromkeys([path, _read_header(path)[1]]))


def write(volume: Volume, path: Path, progress: Progress) -> None:
    import SimpleITK

    progress.report(0)
    grid, image = volume.grid, SimpleITK.GetImageFromArray(volume.data, isVector=False)
    image.SetSpacing(np.linalg.norm(grid.affine[:3, 2::-1], axis=0))
    image.SetDirection(grid.directions[:, ::-1].ravel())
    image.SetOrigin(grid.affine[:3, 3])
    if note := note_on(grid):
        image.SetMetaData("Comment", note)
    # ITK would put the voxels into a second file for any other spelling of the suffix.
    lower = path.with_suffix(".mha")
    try:
        SimpleITK.WriteImage(image, lower, useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError("the file could not be made") from error
    lower.replace(path)


def _read_header(path: Path) -> tuple[dict[str, str], Path, int]:
    """The fields, and the file and byte at which the voxels begin."""
    lines, end = read_header_lines(path, b"ElementDataFile")
    fields = {name.strip(): text.strip() for name, _, text in (x.partition("=") for x in lines)}
    name = fields["ElementDataFile"]
    return (
        (fields, path, end) if name.upper() == "LOCAL" else (fields, detached_file(path, name), 0)
    )


def _grid(fields: dict[str, str], shape: Shape, axes: int) -> Grid | None:
    def numbers(*synonyms: str, default: Floats) -> Floats:
        text = next((fields[name] for name in synonyms if name in fields), None)
        return default if text is None else np.array(text.split(), float).reshape(default.shape)

    spacing = numbers("ElementSpacing", "ElementSize", default=np.zeros(axes))
    directions = numbers("TransformMatrix", "Rotation", "Orientation", default=np.eye(axes))
    origin = numbers("Offset", "Position", "Origin", default=np.zeros(axes))
    # Readers ignore the letters, so they vouch for the matrix only where they agree with it.
    sides = fields.get("AnatomicalOrientation", "")[:3]
    stated = (axes > 2 and len(sides) == 3) and all(
        side in "RAILPS" and direction["RAILPS".index(side) % 3] * (1 if side in "RAI" else -1) > 0
        for side, direction in zip(sides, directions, strict=False)
    )
    steps, note = (directions * spacing[:, None])[:3, :3], fields.get("Comment", "")
    return grid_from_steps(shape, steps, origin[:3], anatomical=stated, note=note)
