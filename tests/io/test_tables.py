import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.label_tables import read_label_table
from napari_plaque.io.tables import read_table, write_table


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read_xy(path):
    table = read_table(path, lambda row: {"x", "y"} <= set(row.keys))
    table.check_widths()
    return table.numbers([table.column("x"), table.column("y")]).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,-2\n3,4.25\n",
        "\ufeffX;Y\r\n1,5;-2\r\n;\r\n3;4,25",
        "sep=;\nx;y\n1.5;-2\n3;4.25",
        'My "points", 2nd try\n\n y \t x \n-2\t1,5\n4,25\t3\n',
        'x,y,,\r"1,5",−2,,\r3,"4,25",,\r',
        "  x   y\n 1.5  -2\n# checked\n x y\n 3e0 +4.25\n",
        "```csv\nx,y\n-,-\n1.5,-2\n3,4.25\0\n```",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read_xy(saved(tmp_path, text)) == [[1.5, -2], [3, 4.25]]


@pytest.mark.parametrize(
    "row", ['x,y\n"1,400.75",2.5', "x;y\n1.400,75;2,5", "x;y\n1\u202f400,75;2,5"]
)
def test_thousands_that_cannot_be_decimals(tmp_path, row):
    assert read_xy(saved(tmp_path, row)) == [[1400.75, 2.5]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('x,y\n"1,234",5', "line 2.*decimals or thousands"),
        ("x;y\n1.234;987", "decimals or thousands"),
        ("x;y\n1.5;2,5", "decimals or thousands"),
        ("x,y\n1,5,2,5", "line 2.*4 values for 2 columns"),
        ("x,y\n\n1,2\n3,", "line 4.*missing"),
        ("x;y\n1.400.5;2", "not a plain number"),
        ("x;y\n12 34;2", "not a plain number"),
        ("x,y\n1,NaN", "not a plain number"),
        ("x,y\n1,1e999", "not a plain number"),
        ("x,y,X\n1,2,3", "two columns"),
        ('x,y,name\n1,2,"a\n3,4,b\n', "quote"),
        ("x,y\n1,2".encode("utf-16"), "UTF-8"),
    ],
)
def test_doubt_is_named(tmp_path, content, cause):
    with pytest.raises(PlaqueError, match=rf"table\.csv.*{cause}"):
        read_xy(saved(tmp_path, content))


def test_a_huge_table_is_refused(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(11 * 10**6)
    with pytest.raises(PlaqueError, match=r"limit.* 10 MB"):
        read_xy(tmp_path / "big.csv")


def test_written_cells(tmp_path):
    row = [
        None,
        np.nan,
        np.True_,
        False,
        -1.5,
        np.float32(0.1),
        np.int64(-3),
        "-2.50",
        "=1+1",
        "-a",
    ]
    write_table(tmp_path / "t.csv", ["@a"], [row])
    assert (tmp_path / "t.csv").read_bytes() == (
        b"'@a\r\n,,TRUE,FALSE,-1.5,0.1,-3,-2.50,'=1+1,'-a\r\n"
    )


def test_excel_is_told_of_utf8(tmp_path):
    write_table(tmp_path / "t.csv", ["case"], [['Å, "b"']])
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["case"], ['Å, "b"']]


@given(st.lists(st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=2)))
def test_numbers_come_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, ["x", "y"], rows)
    assert read_xy(path) == rows


@pytest.mark.parametrize(
    "text",
    [
        '# IDX -R-\n 0 0 0 0 0 0 0 "Clear"\n 1 9 9 9 1.00 1 1 "lipid core"\n\n 7 9 9 9 1 1 1 "Ca"',
        "# Color table file\r\n0 Background 0 0 0 0\r\n1 lipid_core 9 9 9 255\r\n7\tCa 9 9 9 255",
        '"LabelValue","Name","Color_R"\n1,"lipid core",9\n7,"Ca",9\n',
        "Our labels\nName;Value\nlipid core;1\nCa;7\n",
    ],
)
def test_label_tables(tmp_path, text):
    assert read_label_table(saved(tmp_path, text)) == {1: "lipid core", 7: "Ca"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 a 9 9 9 255\n2 b 9 9", "line 2"),
        ("1 a 9 9 9 255\n1 b 9 9 9 255", "second name"),
        ("value,name\n1.5,a", "whole numbers"),
        ("Some notes", "no labels"),
    ],
)
def test_bad_label_tables(tmp_path, text, cause):
    with pytest.raises(PlaqueError, match=cause):
        read_label_table(saved(tmp_path, text))


@pytest.mark.real_data
def test_real_label_description(real_data):
    names = read_label_table(real_data / "formats/itksnap/MRIcrop-seg.label")
    assert (list(names), names[8]) == (list(range(1, 12)), "corpus-callosum")
