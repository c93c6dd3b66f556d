"""What the readers of landmark formats have in common."""

from collections.abc import Set
from dataclasses import dataclass

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError

RAS_TO_LPS = (-1.0, -1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Points in the file's order, each with a name that may be "".

    `points` is (n, 2), x and y in pixels with 0,0 the middle of the top left pixel, or (n, 3)
    in patient mm (LPS). In a file of pairs they lie in the fixed image, and `partners` in the
    moving one. `left_out` names the entries that are switched off, unplaced or not points.
    """

    points: Floats
    names: tuple[str, ...]
    partners: Floats | None = None
    left_out: tuple[str, ...] = ()


def check_one_slice(slices: Set[object]) -> None:
    if len(slices) > 1:
        raise PlaqueError(
            f"the points lie on {len(slices)} slices, but are in pixels. "
            "Save one file for each picture, or give x, y and z in patient mm."
        )
