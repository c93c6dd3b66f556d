"""MetaImage: `.mha`, and `.mhd` with its data file.

ITK's own reader prints to the terminal on bad input and takes a missing voxel size for 1 mm.
"""

import math
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import Entry, Shape, number_entries
from napari_plaque.io.image_geometry import as_shape, grid_from_steps, spell_numbers
from napari_plaque.io.volumes.voxel_bytes import (
    VoxelBytes,
    compress,
    detached_file,
    read_header_lines,
    storable,
)

_TYPES = {
    "MET_CHAR": "int8",
    "MET_UCHAR": "uint8",
    "MET_SHORT": "int16",
    "MET_USHORT": "uint16",
    "MET_INT": "int32",
    "MET_UINT": "uint32",
    "MET_LONG": "int32",
    "MET_ULONG": "uint32",
    "MET_LONG_LONG": "int64",
    "MET_ULONG_LONG": "uint64",
    "MET_FLOAT": "float32",
    "MET_DOUBLE": "float64",
}


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    fields, voxels = _read_header(path)
    sizes = [int(size) for size in fields["DimSize"].split()]
    shape, count = as_shape(sizes[:3]), math.prod(sizes[3:])
    channels = int(fields.get("ElementNumberOfChannels", 1))

    def load(place: tuple[int, ...], progress: Progress) -> Array:
        data = voxels.read_part((count, *shape, channels), 0, place[0], progress)
        return np.ascontiguousarray(data[..., place[1]])

    grid = _grid(fields, shape, len(sizes))
    counts = {"volume": count, "channel": channels}
    return number_entries(shape, grid, counts, load, lambda: voxels.slices(shape))


def list_files(path: Path) -> list[Path]:
    return list(dict.fromkeys([path, _read_header(path)[1].path]))


def write(volume: Volume, path: Path, progress: Progress) -> None:
    data, grid = storable(volume.data), volume.grid
    pieces = compress(b"", data, "zlib", progress)
    directions = grid.directions.T[::-1]
    fields = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": True,
        "CompressedDataSize": sum(map(len, pieces)),
        "TransformMatrix": spell_numbers(directions),
        "Offset": spell_numbers(grid.affine[:3, 3]),
        "AnatomicalOrientation": _starting_sides(directions) if grid.anatomical else "???",
        "ElementSpacing": spell_numbers(grid.spacing[::-1]),
        "DimSize": "{2} {1} {0}".format(*grid.shape),
        "ElementType": next(name for name, dtype in _TYPES.items() if dtype == data.dtype.name),
        "ElementDataFile": "LOCAL",
    }
    with path.open("wb") as file:
        file.write("".join(f"{name} = {value}\n" for name, value in fields.items()).encode())
        file.writelines(pieces)


def _starting_sides(directions: Floats) -> str:
    """MetaImage names the side from which each axis runs."""
    axes = np.abs(directions).argmax(axis=1)
    return "".join(
        ("RAI" if direction[axis] > 0 else "LPS")[axis]
        for direction, axis in zip(directions, axes, strict=True)
    )


def _read_header(path: Path) -> tuple[dict[str, str], VoxelBytes]:
    with path.open("rb") as file:
        parts = [line.partition("=") for line in read_header_lines(file, b"ElementDataFile")]
        start = file.tell()
    fields = {name.strip(): value.strip() for name, _, value in parts}

    def says(name: str, default: str = "False") -> bool:
        return fields.get(name, default)[0] in "Tt1"

    if fields["ElementDataFile"].upper() != "LOCAL":
        path, start = detached_file(path, fields["ElementDataFile"]), 0
    big_endian = says("BinaryDataByteOrderMSB") or says("ElementByteOrderMSB")
    dtype = np.dtype(_TYPES[fields["ElementType"].removesuffix("_ARRAY")])
    return fields, VoxelBytes(
        path,
        dtype.newbyteorder(">" if big_endian else "<"),
        "zlib" if says("CompressedData") else "raw" if says("BinaryData", "True") else "text",
        int(fields.get("HeaderSize", 0)) or start,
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
    stated = (
        axes > 2
        and len(sides) == 3
        and all(
            side in "RAILPS"
            and direction["RAILPS".index(side) % 3] * (1 if side in "RAI" else -1) > 0
            for side, direction in zip(sides, directions, strict=False)
        )
    )
    steps = (directions * spacing[:, None])[:3, :3]
    return grid_from_steps(shape, steps, origin[:3], anatomical=stated)
