"""From the axes and units of an image header to a `Grid`, and back."""

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import Grid
from napari_plaque.io.entries import Shape

_SPELLINGS = {
    1e3: ("m", "meter", "metre"),
    25.4: ("in", "inch", "inches"),
    10.0: ("cm", "centimeter", "centimetre"),
    1.0: ("mm", "millimeter", "millimetre"),
    1e-3: ("um", "μm", "\\u00b5m", "micron", "micrometer", "micrometre"),
    1e-6: ("nm", "nanometer", "nanometre"),
}
_MM_PER_UNIT = {word: size for size, words in _SPELLINGS.items() for word in words}
# 1200, with room for the rounding of formats that count pixels per meter.
_FINEST_PRINT_DPI = 1201
# Written where a format has no way to say so. The number is the version of this convention.
_NOTE = "napari-plaque 1: "
_NO_ORIENTATION, _NO_THICKNESS = "patient orientation unknown", "slice thickness unknown"


def mm_per(unit: str) -> float | None:
    """The length of a unit, or None if it is not one of length.

    >>> mm_per("µm"), mm_per("Microns"), mm_per("pixel")
    (0.001, 0.001, None)
    """
    word = unit.strip().casefold()
    return _MM_PER_UNIT.get(word) or _MM_PER_UNIT.get(word.removesuffix("s"))


def as_shape(sizes: ArrayLike) -> Shape:
    """The array shape for a header's (columns, rows) or (columns, rows, slices)."""
    columns, rows, slices = [*np.asarray(sizes).tolist(), 1][:3]
    return int(slices), int(rows), int(columns)


def grid_from_steps(
    shape: Shape,
    steps: ArrayLike,
    origin: ArrayLike = (0, 0, 0),
    *,
    anatomical: bool = False,
    note: str = "",
) -> Grid | None:
    """The grid whose columns, rows and slices advance by the rows of `steps`, in LPS mm.

    None if a step is missing. A lone slice needs none: it is shown one pixel thick.
    `note` is the header's free text, which may be from `note_on`.
    """
    given = np.nan_to_num(np.asarray(steps, dtype=float), posinf=0, neginf=0)
    axes = np.pad(given, [(0, 3 - size) for size in given.shape])
    normal = np.cross(axes[0], axes[1])
    has_thickness = bool(axes[2].any()) and _NO_THICKNESS not in note
    if shape[0] == 1 and normal.any() and not axes[2].any():
        axes[2] = normal / np.linalg.norm(normal) * np.linalg.norm(axes[:2], axis=1).min()
    if not axes.any(axis=1).all():
        return None
    start = np.asarray(origin, dtype=float)
    affine = np.eye(4)
    affine[:3, :3] = axes[::-1].T
    affine[: len(start), 3] = start
    return Grid(shape, affine, anatomical and _NO_ORIENTATION not in note, has_thickness)


def note_on(grid: Grid) -> str:
    """Text for a header, on what the grid's numbers only stand in for."""
    known = {_NO_ORIENTATION: grid.anatomical, _NO_THICKNESS: grid.has_thickness}
    unknown = "; ".join(words for words, is_known in known.items() if not is_known)
    return unknown and _NOTE + unknown


def steps_of(grid: Grid) -> Floats:
    """The steps from one column, row and slice to the next, as rows."""
    return grid.affine[:3, :3].T[::-1]


def mm_from_dpi(dpi: float) -> float:
    """The pixel size, or 0 for a resolution that screens and printers use.

    >>> mm_from_dpi(72), mm_from_dpi(25400)
    (0.0, 0.001)
    """
    return 25.4 / dpi if dpi > _FINEST_PRINT_DPI else 0.0
