"""Aperio ImageScope's XML annotations."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import shapely

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.annotations.drawings import (
    MAX_OUTLINE_MB,
    Drawing,
    Drawn,
    ellipse,
    enclosed,
    rectangle,
)
from napari_plaque.io.small_files import parse_xml, read_bytes

_RECTANGLE, _ELLIPSE = "1", "2"
# Arrows, rulers and counter marks.
_NOT_AREAS = {"3": "line", "4": "line", "5": "point"}


def read_imagescope(path: Path) -> list[Drawn]:
    root = parse_xml(read_bytes(path, MAX_OUTLINE_MB))
    if root.tag != "Annotations":
        raise PlaqueError(
            "this XML holds no ImageScope annotations. Save them from ImageScope, "
            "or export GeoJSON from QuPath."
        )
    layers = [layer for layer in root.findall("Annotation") if layer.find(".//Region") is not None]
    return [item for layer in layers for item in _read_layer(layer, alone=len(layers) == 1)]


def _read_layer(layer: Element, alone: bool) -> Iterator[Drawn]:
    layer_name = layer.get("Name", "").strip() or _description(layer)
    # Layers without names may still be different classes.
    fallback = "" if alone else f"Layer {layer.get('Id', '')}".strip()
    areas, holes = [], []
    for region in layer.iter("Region"):
        if kind := _NOT_AREAS.get(region.get("Type", "")):
            yield kind
        elif region.get("NegativeROA") == "1":
            holes.append(_shape(region))
        else:
            names = dict.fromkeys(filter(None, (layer_name, region.get("Text", "").strip())))
            areas.append(Drawing(": ".join(names) or fallback, _shape(region)))
    tree, unused = shapely.STRtree(holes), set(range(len(holes)))
    for area in areas:
        # An area drawn inside a hole is an island.
        cuts = [
            at for at in tree.query(area.shape, "intersects") if not holes[at].covers(area.shape)
        ]
        unused.difference_update(cuts)
        cut = shapely.union_all([holes[at] for at in cuts])
        yield replace(area, shape=area.shape.difference(cut)) if cuts else area
    yield from ["stray negative region"] * len(unused)


def _description(layer: Element) -> str:
    found = layer.find("Attributes/Attribute[@Name='Description']")
    return "" if found is None else found.get("Value", "").strip()


def _shape(region: Element) -> shapely.Geometry:
    vertices = [
        [float(vertex.attrib[axis].replace(",", ".")) for axis in "XY"]
        for vertex in region.iter("Vertex")
    ]
    if len(vertices) == 2 and region.get("Type") in (_RECTANGLE, _ELLIPSE):
        in_box = ellipse if region.get("Type") == _ELLIPSE else rectangle
        return in_box(*vertices[0], *vertices[1])
    return enclosed(vertices)
