"""QuPath's GeoJSON, and where its coordinates begin on a slide."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike, write_text
from napari_plaque.io.annotations.drawings import MAX_OUTLINE_MB, Drawing, Drawn, enclosed
from napari_plaque.io.entries import reading
from napari_plaque.io.small_files import parse_xml, read_text
from napari_plaque.io.suffixes import FORMATS, suffix_of


def read_geojson(path: Path) -> list[Drawn]:
    drawn = list(_walk(json.loads(read_text(path, MAX_OUTLINE_MB)), "", None))
    if all(item.slice is None for item in drawn if isinstance(item, Drawing)):
        return drawn
    # QuPath names no plane for objects on the first slice.
    return [
        item if isinstance(item, str) else replace(item, slice=item.slice or 0) for item in drawn
    ]


def write_geojson(drawings: Iterable[Drawing], path: Path, colors: Mapping[str, str]) -> None:
    features = [_feature(drawing, colors) for drawing in drawings]
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}))


def bounds_offset(slide: PathLike) -> tuple[float, float]:
    """The x, y to add to QuPath's coordinates to reach the slide's largest picture.

    QuPath counts from the corner of the box around all scanned regions. Of the TIFF slides, a
    Leica SCN file can hold several; for the others the offset is zero.

    Args:
        slide: The slide's file.
    """
    slide = Path(slide)
    import tifffile

    if FORMATS.get(suffix_of(slide)) != "volumes.tiff":
        return 0.0, 0.0
    with reading(slide), tifffile.TiffFile(slide) as tiff:
        if not tiff.is_scn:
            return 0.0, 0.0
        collection = parse_xml(tiff.pages.first.description).findall("{*}collection")[0]
        regions = []
        for image in collection.findall("{*}image"):
            (view,), (pixels,) = image.findall("{*}view"), image.findall("{*}pixels")
            corner, size = _pair(view.attrib, "offset"), _pair(view.attrib, "size")
            is_overview = not corner.any() and (size == _pair(collection.attrib, "size")).all()
            if not is_overview:
                regions.append((_pair(pixels.attrib, "size"), corner, size))
        if not regions:
            return 0.0, 0.0
        counts, corner, size = max(regions, key=lambda region: region[0].prod())
        x, y = (np.min([region[1] for region in regions], axis=0) - corner) * counts[0] / size[0]
        return float(x), float(y)


def _pair(attributes: Mapping[str, str], prefix: str) -> Any:
    return np.array([float(attributes[prefix + axis]) for axis in "XY"])


def _walk(node: Any, name: str, plane: int | None) -> Iterator[Drawn]:
    if isinstance(node, list):
        for item in node:
            yield from _walk(item, name, plane)
        return
    if "plane" in node:
        plane = int(node["plane"].get("z", 0))
    match node.get("type"):
        case "FeatureCollection":
            yield from _walk(node["features"], name, plane)
        case "Feature":
            properties = node.get("properties") or {}
            yield from _walk(node.get("geometry") or [], _class_name(properties), plane)
            yield from _walk(properties.get("childObjects", []), "", None)
        case "GeometryCollection":
            yield from _walk(node["geometries"], name, plane)
        case "Polygon":
            yield Drawing(name, _with_holes(node["coordinates"]), plane)
        case "MultiPolygon":
            parts = [_with_holes(rings) for rings in node["coordinates"]]
            yield Drawing(name, shapely.union_all(parts), plane)
        case "Point" | "LineString" as kind:
            yield "point" if kind == "Point" else "line"
        case "MultiPoint" | "MultiLineString" as kind:
            yield from ["point" if kind == "MultiPoint" else "line"] * len(node["coordinates"])
        case _:
            raise PlaqueError(
                "this is not GeoJSON. In QuPath, choose File > Export objects as GeoJSON."
            )


def _with_holes(rings: list[Any]) -> shapely.Geometry:
    outer, *holes = map(enclosed, rings or [[]])
    return outer.difference(shapely.union_all(holes)) if holes else outer


def _class_name(properties: Mapping[str, Any]) -> str:
    """The classification, or else the object's own name."""
    found = properties.get("classification")
    if isinstance(found, dict):
        found = found.get("name") or found.get("names")
    if isinstance(found, list):
        found = ": ".join(found)
    return str(found or properties.get("name") or "").strip()


def _feature(drawing: Drawing, colors: Mapping[str, str]) -> dict[str, Any]:
    geometry = mapping(shapely.orient_polygons(drawing.shape))
    if drawing.slice is not None:
        geometry["plane"] = {"c": -1, "z": int(drawing.slice), "t": 0}
    properties: dict[str, Any] = {"objectType": "annotation"}
    if drawing.name:
        color = bytes.fromhex(colors.get(drawing.name, "#808080").removeprefix("#"))
        properties["classification"] = {"name": drawing.name, "color": list(color[:3])}
    return {"type": "Feature", "geometry": geometry, "properties": properties}
