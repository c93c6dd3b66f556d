import json
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiwrite

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.outlines import Outline, read_outlines, write_outlines
from napari_plaque.io.qupath import bounds_offset

OUTER = [[10, 20], [40, 20], [40, 30], [10, 30]]
HOLE = [[12, 22], [16, 22], [16, 25], [12, 25]]
RING = shapely.box(9.5, 19.5, 39.5, 29.5).difference(shapely.box(11.5, 21.5, 15.5, 24.5))


def feature(kind, coordinates, properties=None, **geometry):
    geometry |= {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def region(vertices, kind=0, negative=0, text=""):
    points = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in vertices)
    return (
        f'<Region Type="{kind}" NegativeROA="{negative}" Text="{text}">'
        f"<Vertices>{points}</Vertices></Region>"
    )


def imagescope(*layers):
    parts = (
        f'<Annotation Id="{number}" Name="{name}"><Regions>{regions}</Regions></Annotation>'
        for number, (name, regions) in enumerate(layers, 1)
    )
    return f"<Annotations>{''.join(parts)}</Annotations>"


def composite(path, **fields):
    steps = np.array(path, dtype=np.float32)
    return ImagejRoi(
        roitype=ROI_TYPE.RECT, multi_coordinates=steps, shape_roi_size=len(steps), **fields
    )


def stroke(ring):
    return [*(value for at, point in enumerate(ring) for value in (min(at, 1), *point)), 4]


@pytest.fixture
def read(tmp_path):
    def save_and_read(name, content, **options):
        if name.endswith((".roi", ".zip")) and not isinstance(content, str):
            (tmp_path / name).unlink(missing_ok=True)
            roiwrite(tmp_path / name, content)
        else:
            (tmp_path / name).write_text(
                content if isinstance(content, str) else json.dumps(content)
            )
        return read_outlines(tmp_path / name, **options)

    return save_and_read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.geojson", feature("Polygon", [OUTER, HOLE], {"classification": {"name": "NC"}})),
        ("a.JSON", [feature("MultiPolygon", [[OUTER, HOLE]], {"name": "NC"})]),
        ("a.xml", imagescope(("NC", region(HOLE, negative=1) + region(OUTER, kind=1)))),
        ("a.xml", imagescope(("", region(OUTER, text="NC") + region(HOLE, negative=1)))),
        ("a.roi", composite(stroke(OUTER) + stroke(HOLE), name="NC")),
        ("a.zip", [composite(stroke(HOLE) + stroke(OUTER), name="NC")]),
    ],
)
def test_one_ring_from_every_tool(read, name, content):
    (outline,) = read(name, content)
    assert (outline.name, outline.slice) == ("NC", None)
    assert outline.shape.equals(RING)


def test_qupath_planes_classes_and_children(read):
    child = feature("Polygon", [HOLE], {"classification": {"names": ["Ca", "dense"]}, "name": "n"})
    parent = feature("Polygon", [OUTER], {"childObjects": [child]}, plane={"c": -1, "z": 3})
    found = read("a.geojson", {"type": "FeatureCollection", "features": [parent]})
    assert [(item.name, item.slice) for item in found] == [("", 3), ("Ca: dense", 0)]


def test_crossing_strokes_keep_all_that_they_surround(read):
    bow_tie = [[0, 0], [4, 4], [4, 0], [0, 4]]
    twice_round = [*OUTER, OUTER[0], *HOLE, HOLE[0]]
    found = read("a.geojson", [feature("Polygon", [ring]) for ring in (bow_tie, twice_round)])
    assert [item.shape.area for item in found] == [8, 300]


@given(st.lists(st.lists(st.tuples(*[st.integers(0, 9)] * 2), max_size=9), max_size=3))
def test_any_scribble_is_valid_or_reported(tmp_path_factory, rings):
    path, notes = tmp_path_factory.mktemp("scribble") / "a.geojson", []
    path.write_text(json.dumps(feature("Polygon", rings)))
    shapes = [item.shape for item in read_outlines(path, on_left_out=notes.append)]
    assert len(shapes) + len(notes) == 1
    assert all(shape.is_valid and shape.geom_type.endswith("Polygon") for shape in shapes)


def test_lines_and_points_are_counted(read):
    content = [
        feature("Polygon", [OUTER]),
        feature("LineString", HOLE),
        feature("MultiPoint", HOLE),
    ]
    with pytest.raises(PlaqueError, match="1 line, 4 points"):
        read("a.geojson", content)
    notes = []
    assert len(read("a.geojson", content, on_left_out=notes.append)) == 1
    assert "1 line, 4 points" in notes[0]
    with pytest.raises(PlaqueError, match="1 line, 1 stray negative region"):
        read("a.xml", imagescope(("a", region(HOLE[:2], kind=4) + region(HOLE, negative=1))))


def test_imagescope_islands_ellipses_and_layers(read):
    island = region([[13, 23], [14, 24]], kind=1)
    found = read(
        "a.xml",
        imagescope(
            ("NC", region(OUTER) + region(HOLE, negative=1) + island),
            ("", region([[40, 20], ["10,0", 30]], kind=2)),
        ),
    )
    assert [item.name for item in found] == ["NC", "NC", "Layer 2"]
    areas = [item.shape.area for item in found]
    np.testing.assert_allclose(areas, [288, 1, np.pi * 75], rtol=1e-4)


def test_imagej_shapes(read):
    box = {"left": 10, "top": 20, "right": 40, "bottom": 30}
    fine = {"xd": 1.5, "yd": 2, "widthd": 3.25, "heightd": 2, "version": 228}
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    spline = ImagejRoi.frompoints(50 + 10 * np.c_[np.cos(angles), np.sin(angles)], name="spline")
    spline.options |= ROI_OPTIONS.SPLINE_FIT
    found = read(
        "a.zip",
        [
            ImagejRoi(roitype=ROI_TYPE.OVAL, **box, name="oval", position=2),
            ImagejRoi(roitype=ROI_TYPE.RECT, **box, name="0005-0025-0025", rounded_rect_arc_size=8),
            ImagejRoi(
                roitype=ROI_TYPE.RECT, options=ROI_OPTIONS.SUB_PIXEL_RESOLUTION, name="b", **fine
            ),
            composite([0, 0, 0, 2, 6, 12, 12, 0, 4], name="0003-0006", group=7, z_position=1),
            spline,
        ],
    )
    names = [(item.name, item.slice) for item in found]
    assert names == [("oval", 1), ("", 4), ("b", None), ("7", 0), ("spline", None)]
    areas = [np.pi * 75, 300 - (4 - np.pi) * 16, 6.5, 48, np.pi * 100]
    np.testing.assert_allclose([item.shape.area for item in found], areas, rtol=3e-3)
    assert found[0].shape.bounds == (9.5, 19.5, 39.5, 29.5)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.geojson", '{"type": "Feat', "damaged"),
        ("a.geojson", {"markups": []}, "not GeoJSON"),
        ("a.geojson", feature("Polygon", [[*OUTER, [np.nan, 0]]]), "coordinate"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "DOCTYPE"),
        ("a.xml", "<ASAP_Annotations/>", "no ImageScope"),
        ("a.roi", "Iout", "damaged"),
        ("a.zip", [], "neither DICOM files nor ImageJ ROIs"),
        ("a.qpdata", "", "not an outline file"),
    ],
)
def test_refusals_name_the_file_and_cause(read, name, content, cause):
    with pytest.raises(PlaqueError, match=f"{name}.*{cause}"):
        read(name, content)


def test_a_zip_that_unpacks_too_large_is_refused(tmp_path):
    with ZipFile(tmp_path / "a.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.roi", bytes(51 * 10**6))
    with pytest.raises(PlaqueError, match=r"limit.* 50 MB"):
        read_outlines(tmp_path / "a.zip")


def test_written_geojson(tmp_path):
    path = tmp_path / "a.geojson"
    outlines = [Outline("NC", RING, 2), Outline("", RING.union(shapely.box(0, 0, 1, 1)), 0)]
    write_outlines(outlines, path, {"NC": "#f0e442"}, offset=(-100, 0))
    first = json.loads(path.read_text())["features"][0]
    assert first["properties"]["classification"] == {"name": "NC", "color": [240, 228, 66]}
    assert first["geometry"]["plane"] == {"c": -1, "z": 2, "t": 0}
    assert shapely.from_geojson(json.dumps(first)).bounds == (110, 20, 140, 30)
    for found, outline in zip(read_outlines(path, offset=(-100, 0)), outlines, strict=True):
        assert (found.name, found.slice) == (outline.name, outline.slice)
        assert found.shape.equals(outline.shape)


@pytest.mark.parametrize(("regions", "offset"), [(2, (0, 0)), (3, (-40, -6))])
def test_offset_of_a_slide_with_several_regions(tmp_path, regions, offset):
    views = [
        (0, 0, 90000, 90000, 900),
        (30000, 8000, 32000, 32000, 64),
        (10000, 5000, 8000, 8000, 16),
    ]
    images = "".join(
        f'<image><pixels sizeX="{pixels}" sizeY="{pixels}"/>'
        f'<view offsetX="{x}" offsetY="{y}" sizeX="{wide}" sizeY="{high}"/></image>'
        for x, y, wide, high, pixels in views[:regions]
    )
    xml = f'<scn xmlns="scn"><collection sizeX="90000" sizeY="90000">{images}</collection></scn>'
    tifffile.imwrite(tmp_path / "a.scn", np.zeros((4, 4), np.uint8), description=xml, metadata=None)
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((4, 4), np.uint8))
    assert bounds_offset(tmp_path / "a.scn") == offset
    assert bounds_offset(tmp_path / "a.tif") == (0, 0)


@pytest.mark.real_data
def test_real_geojson_has_the_area_that_geos_reads(real_data):
    for path in (real_data / "formats/qupath-geojson").glob("*.geojson"):
        content = json.loads(path.read_text())
        features = content if isinstance(content, list) else content.get("features", [content])
        expected = [shapely.from_geojson(json.dumps(item)).area for item in features]
        np.testing.assert_allclose([item.shape.area for item in read_outlines(path)], expected)


@pytest.mark.real_data
def test_real_xml_has_the_area_that_imagescope_states(real_data):
    (path,) = (real_data / "formats/imagescope-xml").glob("*.xml")
    stated = [abs(float(item.get("Area"))) for item in ElementTree.parse(path).iter("Region")]
    errors = np.abs(np.divide([item.shape.area for item in read_outlines(path)], stated) - 1)
    assert np.median(errors) < 0.01


@pytest.mark.real_data
def test_real_rois_fill_the_box_that_imagej_states(real_data):
    for path in (real_data / "formats/imagej-roi").rglob("*.roi"):
        roi, notes = ImagejRoi.fromfile(path), []
        found = read_outlines(path, on_left_out=notes.append)
        assert bool(notes) == ("line" in path.name or "point" in path.name) != bool(found)
        for item in found:
            box = roi.left, roi.top, roi.right, roi.bottom
            np.testing.assert_allclose(np.add(item.shape.bounds, 0.5), box, atol=1)
    with pytest.raises(PlaqueError, match="3 lines, 20 points"):
        read_outlines(real_data / "formats/imagej-roi/ijzip.zip")
