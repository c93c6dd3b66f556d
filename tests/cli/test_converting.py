import csv
import json
import shutil
import tomllib

import numpy as np
import pytest
import shapely
import SimpleITK as sitk
from PIL import Image

from napari_plaque import PlaqueError, Volume, agree, read_volume, write_volume
from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import stored_index
from napari_plaque.io.slides.pictures import open_picture
from napari_plaque.io.volumes import read_labels, write_labels
from napari_plaque.study.exchange.describing import describe
from tests.dicom_builder import write_series
from tests.geometry import oblique_grid, stored_as
from tests.small_study import run_command, stored_labels, write_study

GRID = oblique_grid()
RAMP = Volume(np.arange(np.prod(GRID.shape), dtype=np.uint16).reshape(GRID.shape), GRID)


def test_a_series_converts_once_it_is_chosen(tmp_path, capsys):
    for number in (4, 7):
        write_series(tmp_path / "in", Volume(RAMP.data + number, GRID), number, f"scan {number}")
    out = tmp_path / "out.nii.gz"
    assert run_command("convert", tmp_path / "in", out) == 2
    assert "7: 24 × 20 × 6  scan 7" in capsys.readouterr().err and not out.exists()
    assert run_command("convert", tmp_path / "in", out, "--series", 7) == 0
    image = sitk.ReadImage(out)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), RAMP.data + 7)
    place = image.TransformIndexToPhysicalPoint((3, 2, 1))
    np.testing.assert_allclose(place, GRID.map_indices_to_patient([1, 2, 3]), atol=1e-3)
    assert "24 × 20 × 6 voxels of 0.3 × 0.6 × 2 mm, axial, tilted 12°" in describe(out)[0]
    assert run_command("convert", out, out) == run_command("convert", out, tmp_path / "a.doc") == 2


def test_a_size_is_asked_for_and_taken_columns_first(tmp_path, capsys):
    for index in range(3):
        Image.new("L", (5, 4), index).save(tmp_path / f"rec{index}.png")
    assert "voxel size unknown" in describe(tmp_path)[0]
    assert describe(tmp_path / "rec0.png") == ["Picture: 5 × 4 pixels, pixel size unknown, gray"]
    assert run_command("convert", tmp_path, tmp_path / "o/ct.nrrd") == 2
    assert "--spacing" in capsys.readouterr().err
    size = ("--spacing", 0.1, 0.2, 0.5)
    assert run_command("convert", tmp_path, tmp_path / "o/ct.nrrd", *size) == 0
    assert sitk.ReadImage(tmp_path / "o/ct.nrrd").GetSpacing() == pytest.approx((0.1, 0.2, 0.5))
    assert run_command("convert", tmp_path / "rec0.png", tmp_path / "o/a.ome.tif", *size) == 0
    assert open_picture(tmp_path / "o/a.ome.tif").pixel_mm == pytest.approx((0.2, 0.1))


def test_segment_names_are_kept_or_told(tmp_path, capsys):
    source = tmp_path / "a.seg.nrrd"
    write_labels(Volume(RAMP.data % 3, GRID), source, {1: "cap", 2: "LRNC"}, {})
    assert describe(source)[1] == "Segments: cap, LRNC"
    assert run_command("convert", source, tmp_path / "b.seg.nrrd") == 0
    assert read_labels(tmp_path / "b.seg.nrrd").names == {1: "cap", 2: "LRNC"}
    assert run_command("convert", source, tmp_path / "b.nii") == 0
    assert "1 cap, 2 LRNC" in capsys.readouterr().out


def test_outlines_become_geojson_and_points_csv(tmp_path):
    corners = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in [(0, 0), (8, 0), (8, 6)])
    (xml := tmp_path / "a.xml").write_text(
        f'<Annotations><Annotation Name="LRNC"><Regions><Region Type="0"><Vertices>{corners}'
        "</Vertices></Region></Regions></Annotation></Annotations>"
    )
    assert describe(xml) == ["Outlines: 1", "  LRNC: 1"]
    assert run_command("convert", xml, tmp_path / "a.csv") == 2
    assert run_command("convert", xml, tmp_path / "a.geojson") == 0
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert shapely.geometry.shape(feature["geometry"]).bounds == (0, 0, 8, 6)
    (pairs := tmp_path / "pairs.csv").write_text('"Pt-0","true","1","2","3","4"\n')
    assert run_command("convert", pairs, tmp_path / "b.csv") == 0
    (row,) = csv.DictReader((tmp_path / "b.csv").read_text().splitlines())
    assert [float(row[key]) for key in ("x", "y", "moving_x", "moving_y")] == [3, 4, 1, 2]


def test_info_says_what_a_case_has_and_lacks(tmp_path):
    study = write_study(tmp_path, 2)
    (study / "s1/T2.nii.gz").rename(study / "s1/Flair.nii.gz")
    (study / "s2/case.toml").write_text("nonsense")
    text = "\n".join(describe(study / "s1"))
    assert "Lacks: T2, PD" in text and "Not among the contrasts: Flair.nii.gz" in text
    _, _, good, bad = describe(study)
    assert good.split() == ["s1", "s1", "T1", "TOF", "yes", "to", "segment"]
    assert "not valid TOML" in bad
    assert "gaussian, trained on 2 simulated subjects" in describe(study / "small.plaque")[0]


@pytest.mark.parametrize(
    ("order", "is_3d"), [((0, 1, 2), False), ((2, 1, 0), False), ((1, 0, 2), True)]
)
def test_exported_contours_enclose_just_the_exported_labels(tmp_path, order, is_3d, capsys):
    case = write_study(tmp_path, 1) / "s1"
    for path in case.glob("*.nii.gz") if is_3d else ():
        data, spacing = (volume := read_volume(path)).data, volume.grid.spacing[[1, 1, 2]]
        write_volume(Volume(data, Grid.axial(data.shape, spacing)), path)
    reference = stored_as(read_volume(case / "T1.nii.gz"), order, (True, False, True))
    write_volume(reference, case / "T1.nii.gz")
    assert run_command("export", case) == 2
    assert "segment` first" in capsys.readouterr().err
    assert run_command("segment", case) == 0
    assert run_command("export", case, "--to", case) == 2
    assert run_command("export", tmp_path, "--to", tmp_path / "x") == 0
    tissue, vessel = (read_labels(tmp_path / f"x/s1/{n}.seg.nrrd") for n in ("tissue", "vessel"))
    np.testing.assert_array_equal(tissue.volume.data, stored_labels(case / "results").data)
    assert tissue.names[2] == "necrotic core" and vessel.volume.grid.matches(reference.grid)
    features = json.loads((tmp_path / "x/s1/contours.geojson").read_text())["features"]
    for volume, names in (tissue, vessel):
        labels = volume.data if is_3d else np.moveaxis(volume.data, order.index(0), 0)
        drawn, (rows, columns) = np.zeros_like(labels), np.indices(labels.shape[1:]) + 0.5
        numbers = {name: label for label, name in names.items()}
        for feature in features:
            if label := numbers.get(feature["properties"]["classification"]["name"]):
                area = shapely.geometry.shape(feature["geometry"])
                drawn[feature["geometry"]["plane"]["z"]] += np.uint8(label) * shapely.contains_xy(
                    area, columns, rows
                )
        np.testing.assert_array_equal(drawn, labels)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 0, 1)])
def test_a_point_in_a_3d_scan_is_the_voxel_that_itk_means(order):
    scan = stored_as(Volume(RAMP.data, Grid.axial(GRID.shape, (0.7, 0.7, 0.6))), order, (0, 1, 0))
    index = tuple(stored_index(scan.grid, 4, 2, 3).astype(int))
    assert scan.data[index] == sitk.GetImageFromArray(scan.data).GetPixel(4, 2, 3)


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
def test_a_flat_file_has_areas_and_no_volumes(tmp_path, suffix):
    radius = np.hypot(*np.indices((60, 60)) - 29.5) * 0.25
    mask = np.select([radius < 3, radius < 5], [1, 2]).astype(np.uint8)
    (case := tmp_path / "case").mkdir()
    for name, data in (("T1", mask + 9), ("vessel", mask)):
        (image := sitk.GetImageFromArray(data)).SetSpacing((0.25, 0.25))
        sitk.WriteImage(image, tmp_path / f"{name}{suffix}")
    shutil.copy(tmp_path / f"vessel{suffix}", case)

    def measured(*options):
        assert run_command("convert", tmp_path / f"T1{suffix}", case / "T1.mha", *options) == 0
        assert run_command("measure", case) == 0
        (case / "T1.mha").unlink()
        return next(csv.DictReader((case / "results/arteries.csv").read_text().splitlines()))

    row = measured()
    assert float(row["min_lumen_area_mm2"]) == pytest.approx(9 * np.pi, rel=0.02)
    assert not any(value for column, value in row.items() if column.endswith("_mm3"))
    assert "no slice thickness" in row["empty_because"]
    vessel = case / f"vessel{suffix}"
    assert {row["measure"] for row in agree(vessel, vessel).tables["pairs"]} == {"area_mm2"}
    row = measured("--spacing", 9, 9, 2)
    assert float(row["wall_volume_mm3"]) == pytest.approx(2 * 16 * np.pi, rel=0.02)


@pytest.mark.real_data
def test_every_sample_is_described_or_refused_by_name(real_data):
    described = 0
    for path in sorted((real_data / "formats").glob("*/*")):
        try:
            described += bool(describe(path))
        except PlaqueError as error:
            assert path.name in str(error)
    assert described >= 60


def test_info_turns_a_labs_label_table_into_settings(tmp_path):
    (path := tmp_path / "lab.label").write_text('7 255 0 0 1 1 1 "LRNC"\n9 0 255 0 1 1 1 "Ca"\n')
    settings = tomllib.loads("\n".join(describe(path)[1:]))
    assert settings == {"labels": {"7": "LRNC", "9": "Ca"}}
