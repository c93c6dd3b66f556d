"""Arrays that read from disk only the part that is asked for."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from napari_plaque.core.arrays import Array
from napari_plaque.io.entries import reading

# A dask or numpy array: index it, then call `np.asarray` on the part.
Pixels: TypeAlias = Any


@dataclass(frozen=True)
class DiskArray:
    """`fetch` takes one slice per axis. Whenever it fails, the message names `path`."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[tuple[slice, ...]], Array]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: tuple[slice | int, ...]) -> Array:
        parts = [*key, *[slice(None)] * (self.ndim - len(key))]
        window = tuple(at if isinstance(at, slice) else slice(at, at + 1) for at in parts)
        with reading(self.path):
            block = self.fetch(window)
        return block[tuple(slice(None) if isinstance(at, slice) else 0 for at in parts)]

    def thinned(self, side: int) -> "DiskArray":
        """Evenly spread voxels, at most `side` along each axis."""
        steps = [math.ceil(size / side) for size in self.shape]
        kept = [range(step // 2, size, step) for step, size in zip(steps, self.shape, strict=True)]

        def fetch(window: tuple[slice, ...]) -> Array:
            parts = (indices[part] for indices, part in zip(kept, window, strict=True))
            # A view would keep every full slice in memory.
            return self.fetch(tuple(slice(at.start, at.stop, at.step) for at in parts)).copy()

        return replace(self, shape=tuple(map(len, kept)), fetch=fetch)

    def lazy(self, chunks: tuple[int, ...]) -> Pixels:
        import dask.array

        meta = np.empty((0,) * self.ndim, self.dtype)
        return dask.array.from_array(self, chunks, name=False, fancy=False, meta=meta)

    def slices(self) -> Iterator[Array]:
        return (self[index,] for index in range(self.shape[0]))
