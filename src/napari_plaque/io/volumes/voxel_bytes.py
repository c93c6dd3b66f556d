"""The plain or deflated voxels that follow the text header of NRRD and MetaImage.

pynrrd and ITK unpack such a file only whole, which a micro-CT is too large for. See
benchmarks/volume_formats.py.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError

_CHUNK_BYTES = 2**18
_LONGEST_HEADER = 2**24
_GZIP_OR_ZLIB = 47


def read_slices(
    path: Path, start: int, shape: tuple[int, ...], dtype: np.dtype[Any], is_packed: bool
) -> Iterator[Array]:
    """An array that begins at byte `start`, slice by slice, in the machine's byte order."""
    size = int(np.prod(shape[1:])) * dtype.itemsize
    with path.open("rb") as file:
        file.seek(start)
        unpacker = isal_zlib.decompressobj(wbits=_GZIP_OR_ZLIB)
        for _ in range(shape[0]):
            content = _unpack(file, unpacker, size) if is_packed else file.read(size)
            plane = np.frombuffer(content, dtype).reshape(shape[1:])
            yield plane.astype(dtype.newbyteorder("="))
        # Reaching the end is what checks the stream's sum.
        while is_packed and _unpack(file, unpacker, _CHUNK_BYTES):
            pass


def _unpack(file: BinaryIO, unpacker: Any, size: int) -> bytes:
    pieces = []
    while size and not unpacker.eof:
        packed = unpacker.unconsumed_tail or file.read(_CHUNK_BYTES)
        pieces.append(unpacker.decompress(packed, size))
        if not (packed or pieces[-1] or unpacker.eof):
            raise EOFError
        size -= len(pieces[-1])
    return b"".join(pieces)


def read_header_lines(path: Path, last: bytes) -> tuple[list[str], int]:
    """The lines up to the blank one or the field called `last`, and the byte at which they end."""
    lines = []
    with path.open("rb") as file:
        while line := file.readline(8 * _CHUNK_BYTES):
            if b"\0" in line or file.tell() > _LONGEST_HEADER:
                raise ValueError("not a text header")
            lines.append(line.decode(errors="replace"))
            if line.split(b"=")[0].strip() == last:
                break
        else:
            # Only a header that names another file for its voxels may end without them.
            if not any(line.startswith("data") for line in lines):
                raise EOFError
        return lines, file.tell()


def detached_file(header: Path, name: str) -> Path:
    """The data file that a header names."""
    if name.split()[0] == "LIST" or re.search(r"%\d*d\S* +-?\d", name):
        raise PlaqueError(
            f"{header} spreads its voxels over several files. Save it as one file in 3D Slicer."
        )
    return header.parent / name
