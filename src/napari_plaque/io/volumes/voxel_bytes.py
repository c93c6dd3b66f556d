"""The plain or compressed run of voxels that follows a header."""

import bz2
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypeAlias

import numpy as np
from isal import igzip, isal_zlib

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.entries import allocate

Encoding: TypeAlias = Literal["raw", "gzip", "zlib", "bzip2", "text"]

_CHUNK_BYTES = 2**21
_TEXT_BYTES_PER_VOXEL = 40
_WINDOW_BITS = {"gzip": 31, "zlib": 15}


@dataclass(frozen=True)
class VoxelBytes:
    """Voxels in `path` from byte `start` on, after `skip` decoded bytes.

    A `start` of -1 means that the file ends with them.
    """

    path: Path
    dtype: np.dtype[Any]
    encoding: Encoding = "raw"
    start: int = 0
    skip: int = 0

    def read_part(self, shape: tuple[int, ...], axis: int, index: int, progress: Progress) -> Array:
        """One volume of an array whose `axis` counts volumes."""
        if math.prod(shape[:axis]) > 1 or self.encoding == "text" or self.start < 0:
            return np.asarray(self.read(shape, progress).take(index, axis))
        return self.read(shape[axis + 1 :], progress, index, last=index == shape[axis] - 1)

    def read(
        self, shape: tuple[int, ...], progress: Progress, index: int = 0, *, last: bool = True
    ) -> Array:
        """The array of this shape that follows `index` others, in the machine's byte order."""
        data = allocate(self.path, shape, self._native)
        with self._opened(data.nbytes, index) as stream:
            if self.encoding == "text":
                words = stream.read(_TEXT_BYTES_PER_VOXEL * data.size + _CHUNK_BYTES).split()
                return np.array(words, float).astype(data.dtype).reshape(shape)
            data = self._filled(data, stream, progress)
            if last:
                stream.read(1)  # Reaching the end is what checks a compressed stream's sum.
        return data

    def slices(self, shape: tuple[int, ...]) -> Iterator[Array]:
        """As `read`, but with one slice in memory at a time, unless the voxels are text."""
        if self.encoding == "text":
            yield from self.read(shape, SILENT)
            return
        with self._opened(math.prod(shape) * self.dtype.itemsize) as stream:
            for _ in range(shape[0]):
                yield self._filled(allocate(self.path, shape[1:], self._native), stream, SILENT)
            stream.read(1)

    @property
    def _native(self) -> np.dtype[Any]:
        return self.dtype.newbyteorder("=")

    @contextmanager
    def _opened(self, size: int, index: int = 0) -> Iterator[Any]:
        """The decoded bytes, after `index` arrays of this size."""
        with self.path.open("rb") as file:
            if self.start < 0:
                file.seek(-size, io.SEEK_END)
            else:
                file.seek(self.start)
            stream = _decoded(file, self.encoding)
            if self.encoding != "text":
                stream.seek(self.skip + index * size, io.SEEK_CUR)
            yield stream

    def _filled(self, data: Array, stream: Any, progress: Progress) -> Array:
        for chunk in _chunks(data, progress):
            if stream.readinto(chunk) < len(chunk):
                raise EOFError
        return data if self.dtype.isnative else data.byteswap(inplace=True)


class _Inflated:
    """A zlib stream that is unpacked as far as it is read. It can only move forward."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._unpacker = file, isal_zlib.decompressobj(wbits=47)

    def read(self, size: int) -> bytes:
        pieces = []
        while size and not self._unpacker.eof:
            packed = self._unpacker.unconsumed_tail or self._file.read(_CHUNK_BYTES // 8)
            pieces.append(self._unpacker.decompress(packed, size))
            if not (packed or pieces[-1] or self._unpacker.eof):
                raise EOFError
            size -= len(pieces[-1])
        return b"".join(pieces)

    def readinto(self, buffer: memoryview) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, ahead: int, whence: int) -> None:
        for start in range(0, ahead, _CHUNK_BYTES):
            self.read(min(_CHUNK_BYTES, ahead - start))


def compress(header: bytes, data: Array, encoding: Encoding, progress: Progress) -> list[bytes]:
    """A gzip or zlib stream with no time or file name in it, in pieces."""
    packer = isal_zlib.compressobj(1, wbits=_WINDOW_BITS[encoding])
    pieces = [packer.compress(header)]
    pieces += [packer.compress(chunk) for chunk in _chunks(data, progress)]
    return [*pieces, packer.flush()]


def storable(data: Array) -> Array:
    """The values in row order, in a little-endian type that every format and viewer knows."""
    dtype = data.dtype
    if dtype.kind == "b":
        dtype = np.dtype(np.uint8)
    elif dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    elif dtype.itemsize == 8:
        fits = data.min() >= -(2**31) and data.max() < 2**31
        dtype = np.dtype(np.int32 if fits else np.float64)
    return np.ascontiguousarray(data, dtype.newbyteorder("<"))


def read_header_lines(file: BinaryIO, last: bytes) -> list[str]:
    """A text header, up to the blank line or the field called `last`."""
    lines = []
    while line := file.readline(_CHUNK_BYTES):
        if b"\0" in line or file.tell() > 8 * _CHUNK_BYTES:
            raise ValueError("not a text header")
        lines.append(line.decode(errors="replace"))
        if line.split(b"=")[0].strip() == last:
            break
    return lines


def detached_file(header: Path, name: str) -> Path:
    """The data file that a header names."""
    if name.split()[0] == "LIST" or re.search(r"%\d*d\S* +-?\d", name):
        raise PlaqueError(
            f"{header} spreads its voxels over several files. Save it as one file in 3D Slicer."
        )
    return header.parent / name


def _chunks(data: Array, progress: Progress) -> Iterator[memoryview]:
    view = data.reshape(-1).view(np.uint8).data
    for start in range(0, len(view), _CHUNK_BYTES):
        progress.report(start / len(view))
        yield view[start : start + _CHUNK_BYTES]


def _decoded(file: BinaryIO, encoding: Encoding) -> Any:
    if encoding == "gzip":
        return igzip.open(file)
    if encoding == "bzip2":
        return bz2.open(file)
    if encoding == "zlib":
        return _Inflated(file)
    return file
