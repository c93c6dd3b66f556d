"""Read outlines in whichever format the file's name says, and write them for QuPath."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from shapely import MultiPolygon, Polygon
from shapely.affinity import translate

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike, comparable_name
from napari_plaque.io.annotations.drawings import Drawing, repaired
from napari_plaque.io.annotations.imagej_rois import read_roi_areas
from napari_plaque.io.annotations.imagescope import read_imagescope
from napari_plaque.io.entries import reading
from napari_plaque.io.qupath import read_geojson, write_geojson
from napari_plaque.io.suffixes import suffix_of

_READERS = {
    ".geojson": read_geojson,
    ".json": read_geojson,
    ".xml": read_imagescope,
    ".roi": read_roi_areas,
    ".zip": read_roi_areas,
}
OUTLINE_SUFFIXES = tuple(_READERS)
# Where the middle of the top left pixel lies for tools that count from its corner.
_PIXEL_MIDDLE = 0.5


@dataclass(frozen=True)
class Outline:
    """An area with its class name, or "" if it has none.

    `shape` is x, y in pixels of the full-resolution picture, with 0,0 the middle of the top left
    pixel. `slice` counts from 0, and is None if the file names none.
    """

    name: str
    shape: Polygon | MultiPolygon
    slice: int | None = None


def find_outlines(picture: Path) -> Path | None:
    """The file that shares a picture's name. QuPath's scripts keep its suffix: 03.tif.geojson."""
    name = comparable_name(picture.name)
    stems = (name.removesuffix(suffix_of(picture)), name)
    wanted = {stem + suffix for stem in stems for suffix in OUTLINE_SUFFIXES}
    found = sorted(
        path for path in picture.parent.iterdir() if comparable_name(path.name) in wanted
    )
    if len(found) > 1:
        raise PlaqueError(f"{found[0]} and {found[1].name} serve one purpose. Move one away.")
    return found[0] if found else None


def read_outlines(
    path: PathLike,
    *,
    offset: tuple[float, float] = (0.0, 0.0),
    on_left_out: Callable[[str], None] | None = None,
) -> list[Outline]:
    """The areas in a file, in its order.

    Args:
        path: The file.
        offset: The x, y to add, as `bounds_offset` gives it.
        on_left_out: Is told of lines and points, which enclose nothing. Without it, they are
            refused.
    """
    path = Path(path)
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise PlaqueError(
            f"{path} is not an outline file. Use QuPath GeoJSON, ImageScope XML or ImageJ ROIs "
            f"({', '.join(OUTLINE_SUFFIXES)})."
        )
    outlines = []
    left_out: Counter[str] = Counter()
    x, y = (part - _PIXEL_MIDDLE for part in offset)
    with reading(path):
        for item in reader(path):
            if isinstance(item, str):
                left_out[item] += 1
            elif item.shape.is_empty:
                left_out["empty outline"] += 1
            else:
                outlines.append(Outline(item.name, _moved(item.shape, x, y), item.slice))
    if left_out:
        counts = ", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in sorted(left_out.items()))
        message = f"{path} holds marks that enclose no area and cannot be used: {counts}."
        if on_left_out is None:
            raise PlaqueError(f"{message} Delete them, or draw them as closed outlines.")
        on_left_out(message)
    return outlines


def write_outlines(
    outlines: Iterable[Outline],
    path: PathLike,
    colors: Mapping[str, str],
    *,
    offset: tuple[float, float] = (0.0, 0.0),
) -> None:
    """Write GeoJSON for QuPath.

    Args:
        outlines: As `read_outlines` gives them.
        path: The new file.
        colors: "#rrggbb" by name.
        offset: As for reading.
    """
    path = Path(path)
    x, y = (_PIXEL_MIDDLE - part for part in offset)
    drawings = [Drawing(item.name, _moved(item.shape, x, y), item.slice) for item in outlines]
    write_geojson([item for item in drawings if not item.shape.is_empty], path, colors)


def _moved(shape: Polygon | MultiPolygon, x: float, y: float) -> Polygon | MultiPolygon:
    moved = translate(shape, x, y)
    # Rounding in the shift can make parts that only touched cross.
    return repaired(moved)
