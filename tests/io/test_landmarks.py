import json
from itertools import permutations

import numpy as np
import pytest
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.landmarks import read_landmarks, write_points

FCSV = (
    "# Markups fiducial file version = 5.6\n# CoordinateSystem = {}\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    'n0,1,2,3.5,0,0,0,1,1,1,0,"a, b",,,2,0\nn1,0,0,0,0,0,0,1,1,1,0,later,,,0,0\n'
)


def markups(**fields):
    points = [
        {"label": "a, b", "position": [1, 2, 3.5]},
        {"label": "later", "position": [0, 0, 0], "positionStatus": "undefined"},
    ]
    return json.dumps({"markups": [{"controlPoints": points, **fields}]})


@pytest.fixture
def read(tmp_path):
    def save_and_read(name, text, **options):
        (tmp_path / name).write_text(text)
        return read_landmarks(tmp_path / name, **options)

    return save_and_read


@pytest.mark.parametrize(
    ("text", "point"),
    [
        ("x,y\n1,2", [1, 2]),
        ("Y (px);X (px);Name\n2;1,5;a", [1.5, 2]),
        ("x,y,name\n[px],[px],\n1,2,a", [1, 2]),
        ("z_mm,x_mm,y_mm\n3,1,2", [1, 2, 3]),
        ("label,r,a,s\na,1,2,3", [-1, -2, 3]),
        ("label,l,p,s\na,1,2,3", [1, 2, 3]),
        (" \tArea\tMean\tX\tY\tSlice\n1\t0\t7\t1.500\t2\t4\nMean\t0\t7\t1\t2\t4\nSD\t0", [1.5, 2]),
        (" ,Area,X,Y\n1,4,2,3", [1.5, 2.5]),
    ],
)
def test_tables(read, text, point):
    assert read("points.csv", text).points.tolist() == [point]


@pytest.mark.parametrize(
    ("name", "text", "point"),
    [
        ("a.fcsv", FCSV.format("RAS"), [-1, -2, 3.5]),
        ("a.fcsv", FCSV.format("0"), [-1, -2, 3.5]),
        ("a.FCSV", FCSV.format("LPS,,,,"), [1, 2, 3.5]),
        ("a.fcsv", FCSV.format("1").replace(",,,", ",,\r,"), [1, 2, 3.5]),
        ("a.csv", FCSV.format("0"), [-1, -2, 3.5]),
        ("a.mrk.json", markups(coordinateSystem="RAS"), [-1, -2, 3.5]),
        ("a.mrk.json", markups(coordinateUnits=["um", "UCUM", "micrometer"]), [1e-3, 2e-3, 3.5e-3]),
    ],
)
def test_slicer(read, name, text, point):
    found = read(name, text)
    np.testing.assert_allclose(found.points, [point])
    assert (found.names, found.left_out) == (("a, b",), ("later",))


@pytest.mark.parametrize("order", list(permutations(range(5)))[::7])
def test_imagej_columns_in_any_order(read, order):
    rows = [" ,Label,Area,X,Y", "1,Doe.tif,4,2,3", "2,Doe.tif,0,5.5,6", "3,Mean,2,3.75,4.5"]
    text = "\n".join(",".join(row.split(",")[at] for at in order) for row in rows)
    found = read("a.csv", text)
    assert (found.points.tolist(), found.names) == ([[1.5, 2.5], [5.5, 6]], ("1", "2"))


def test_a_decimal_comma_is_no_row_number(read):
    with pytest.raises(PlaqueError, match="3 values for 2 columns"):
        read("a.csv", "X,Y\n1,5,2\n3,5,4")


def test_imagej_image_titles_are_not_names(read):
    assert read("a.csv", " ,Label,X,Y\n1,Doe_Jane.tif,1,2").names == ("1",)


def test_bigwarp(read):
    found = read(
        "pairs.csv",
        '"a","false","1","2","3","4"\n"b","true","5","6","7","8.5"\n'
        '"c","true","1","2","Infinity","Infinity"\n',
    )
    assert (found.points.tolist(), found.partners.tolist()) == ([[7, 8.5]], [[5, 6]])
    assert (found.names, found.left_out) == (("b",), ("a", "c"))
    assert read("3d.csv", "a,TRUE,1,2,3,4,5,6", image_axes=True).points.tolist() == [[4, 5, 6]]


def test_imagej_points(tmp_path):
    points = ImagejRoi.frompoints([[1.5, 2.0], [30.0, 4.25]], name="tip")
    points.roitype = ROI_TYPE.POINT
    roiwrite(
        tmp_path / "set.zip", [points, ImagejRoi.frompoints([[0, 0], [4, 0], [0, 4]], name="a")]
    )
    found = read_landmarks(tmp_path / "set.zip")
    assert found.points.tolist() == [[1.5, 2], [30, 4.25]]
    assert (found.names, found.left_out) == (("tip 1", "tip 2"), ("a",))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "1,2,3\n4,5,6", "names the columns"),
        ("a.csv", "", "names the columns"),
        ("a.csv", "x,y\n", "no points"),
        ("a.csv", "x (mm),y (mm)\n1,2", "in pixels"),
        ("a.csv", "x,y\nmm,mm\n1,2", "in pixels"),
        ("a.csv", "x,y,z (um)\n1,2,3", "patient mm"),
        ("a.csv", "x,y,slice\n1,2,1\n1,2,2", "2 slices"),
        ("a.csv", "name,x,y\nmean,1,2\na,1,2", "follows"),
        ("a.csv", "a,true,1,2,3,4,5,6", "3D BigWarp"),
        ("a.csv", "a,true,1,2,3\nb,true,1,2,3,4", "line 1"),
        ("a.fcsv", FCSV.format("2"), "left and right"),
        ("a.fcsv", FCSV.format(""), "left and right"),
        ("a.fcsv", "id,x,y,z\na,1,2,3", "columns"),
        ("a.json", "[]", "no 3D Slicer markups"),
        ("a.json", markups()[:-5], "damaged"),
        ("a.json", markups().replace("3.5", "NaN"), "not a number"),
    ],
)
def test_refusals_name_the_file_and_cause(read, name, text, cause):
    with pytest.raises(PlaqueError, match=f"{name}.*{cause}"):
        read(name, text)


@pytest.mark.parametrize(("name", "axes"), [("p.csv", 2), ("p.csv", 3), ("p.mrk.json", 3)])
def test_written_points_come_back(tmp_path, name, axes):
    points, names = np.random.default_rng(0).normal(0, 50, (3, axes)), ("=A1", 'µ; "b"', "")
    write_points(points, names, tmp_path / name)
    found = read_landmarks(tmp_path / name)
    assert (found.points.tolist(), found.names) == (points.tolist(), names)


def test_written_files(tmp_path):
    write_points([[1, -2], [np.nan, np.nan]], None, tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text() == "x,y\n1.0,-2.0\n,\n"
    write_points([[1, -2, 3], [np.nan] * 3], ["a", "b"], tmp_path / "p.mrk.json")
    assert "NaN" not in (tmp_path / "p.mrk.json").read_text()
    with pytest.raises(PlaqueError, match="in a volume"):
        write_points([[1, 2]], None, tmp_path / "p.mrk.json")


@pytest.mark.real_data
def test_real_landmarks(real_data):
    slicer = real_data / "formats/slicer-markups"
    ras, lps = (read_landmarks(slicer / f"Gorilla_template_LM1.{end}") for end in ("fcsv", "json"))
    np.testing.assert_allclose(ras.points, lps.points)
    assert ras.names == lps.names
    for path in slicer.glob("*.fcsv"):
        lines = path.read_bytes().replace(b"\r", b"").decode().splitlines()
        expected = np.loadtxt(lines, delimiter=",", usecols=(1, 2, 3)) * (-1, -1, 1)
        np.testing.assert_array_equal(read_landmarks(path).points, expected)
    for path in real_data.glob("sections/*/*.csv"):
        expected = np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:]
        np.testing.assert_array_equal(read_landmarks(path).points, expected)
    for path in real_data.glob("formats/bigwarp/*.csv"):
        found = read_landmarks(path, image_axes=True)
        expected = np.loadtxt(path, str, delimiter=",", quotechar='"')[:, 2:].astype(float)
        np.testing.assert_array_equal(np.hstack([found.partners, found.points]), expected)
    for name in ("point", "multipoint"):
        path = real_data / f"formats/imagej-roi/read-roi/{name}.roi"
        (expected,) = json.loads(path.with_suffix(".json").read_text()).values()
        np.testing.assert_allclose(read_landmarks(path).points.T, [expected["x"], expected["y"]])
