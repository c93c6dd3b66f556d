"""Folders of micro-CT slices."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.volumes import UnknownPixelSize, list_volumes, read_volume, volume_files
from napari_plaque.io.volumes.slice_names import is_stack_folder
from napari_plaque.io.volumes.stacks import open_stack

SCAN_LOG = """[System]
Camera Pixel Size (um)=74.8
[Acquisition]
Filename Prefix=Tube7
Image Pixel Size (um)=    1.66
"""
RECONSTRUCTION = """[Reconstruction]
Section to Section Step={step}
Result Image Width (pixels)=12
Result Image Height (pixels)=10
Pixel Size (um)=1.65905
Undersampling factor=1
[File name convention]
Filename Prefix=Tube7_rec
"""


def save_slices(folder, pattern, numbers, shape=(10, 12)):
    for number in numbers:
        Image.fromarray(np.full(shape, number % 256, np.uint8)).save(
            folder / pattern.format(number)
        )


def firsts(array):
    return np.asarray(array[:, 0, 0]).tolist()


@pytest.mark.parametrize("pattern", ["é {}.png", "S2_{}_of_12.TIF", "{}.bmp", "z{:03}_c1.jpg"])
def test_natural_order(tmp_path, pattern):
    save_slices(tmp_path, pattern, range(8, 13))
    (tmp_path / ("._" + pattern.format(13))).write_text("resource fork")
    (tmp_path / "Thumbs.db").write_text("")
    assert is_stack_folder(tmp_path)
    stack = open_stack(tmp_path)
    assert (firsts(stack.levels[0]), stack.grid) == ([8, 9, 10, 11, 12], None)
    assert stack.display_range == (0, 255)
    with pytest.raises(UnknownPixelSize):
        read_volume(tmp_path)
    assert firsts(read_volume(tmp_path, spacing=(1, 1, 1)).data) == [8, 9, 10, 11, 12]


@pytest.mark.parametrize(("logged", "kept"), [(1, 1), (2, 2), (1, 3)])
@pytest.mark.parametrize("mark", [".", ","])
def test_skyscan_folder(tmp_path, logged, kept, mark):
    numbers = list(range(100, 112, kept))
    save_slices(tmp_path, "Tube7_rec{:08}.png", numbers)
    save_slices(tmp_path, "Tube7{:08}.tif", range(20))
    save_slices(tmp_path, "Tube7_rec_pp{}.png", range(4))
    save_slices(tmp_path, "Tube7_rec_spr.bmp", [0])
    (tmp_path / "Tube7.log").write_text(SCAN_LOG)
    log = (SCAN_LOG + RECONSTRUCTION.format(step=logged)).replace(".", mark)
    (tmp_path / "Tube7_rec.log").write_text(log, newline="\r\n")
    volume = read_volume(tmp_path)
    assert firsts(volume.data) == numbers
    assert volume.grid.spacing == pytest.approx(np.array([kept, 1, 1]) * 0.00165905, rel=1e-9)
    assert not volume.grid.anatomical
    assert len(volume_files(tmp_path)) == len(numbers) + 1


def test_log_of_resized_slices_is_not_believed(tmp_path):
    save_slices(tmp_path, "Tube7_rec{:04}.png", range(4), shape=(5, 6))
    (tmp_path / "Tube7_rec.log").write_text(RECONSTRUCTION.format(step=1))
    assert open_stack(tmp_path).grid is None


def test_projections_are_no_slices(tmp_path):
    save_slices(tmp_path, "Tube7{:08}.tif", range(5))
    (tmp_path / "Tube7.log").write_text(SCAN_LOG)
    with pytest.raises(PlaqueError, match="projections"):
        open_stack(tmp_path)


@pytest.mark.parametrize("opener", [open_stack, read_volume])
def test_missing_slice_is_named(tmp_path, opener):
    save_slices(tmp_path, "s{}.png", [1, 2, 4, 5])
    with pytest.raises(PlaqueError, match=r"Slice 3 is missing after s2\.png"):
        opener(tmp_path)


def test_odd_and_damaged_slices_are_named(tmp_path):
    save_slices(tmp_path, "s{}.png", range(5))
    save_slices(tmp_path, "s{}.png", [3], shape=(4, 4))
    (tmp_path / "s4.png").write_bytes(b"")
    voxels = open_stack(tmp_path).levels[0]
    with pytest.raises(PlaqueError, match=r"s3\.png \(4 × 4, uint8\) does not match"):
        np.asarray(voxels[3])
    with pytest.raises(PlaqueError, match=r"s4\.png is cut short"):
        np.asarray(voxels[4])


def test_two_stacks_in_one_folder(tmp_path):
    save_slices(tmp_path, "scan1_{}.png", range(4))
    save_slices(tmp_path, "scan2_{}.png", range(10, 13))
    assert [entry.description for entry in list_volumes(tmp_path)] == ["scan1_#.png", "scan2_#.png"]
    assert firsts(open_stack(tmp_path, "2").levels[0]) == [10, 11, 12]
    with pytest.raises(PlaqueError, match="holds 2 volumes"):
        open_stack(tmp_path)


def test_huge_stack_opens_from_two_slices_and_is_not_loaded_whole(tmp_path):
    for number in range(2000):
        (tmp_path / f"s{number}.png").touch()
    save_slices(tmp_path, "s{}.png", [0, 1000], shape=(2000, 2000))
    stack = open_stack(tmp_path)
    assert [level.shape for level in stack.levels] == [(2000,) * 3, (125,) * 3]
    assert np.asarray(stack.levels[1][62]).mean() == 1000 % 256
    with pytest.raises(PlaqueError, match="can be loaded whole"):
        read_volume(tmp_path, spacing=(1, 1, 1))


def test_two_pictures_are_no_stack(tmp_path):
    save_slices(tmp_path, "T{}.tif", [1, 2])
    assert not is_stack_folder(tmp_path)
    with pytest.raises(PlaqueError, match="holds no DICOM files, Bruker scans or numbered slices"):
        read_volume(tmp_path)


def test_overview_of_a_tiff_stack_takes_evenly_spread_voxels(tmp_path):
    data = np.random.default_rng(0).integers(5, 200, (130, 300, 500), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", data)
    stack = open_stack(tmp_path / "a.tif")
    np.testing.assert_array_equal(stack.levels[1], data[1::2, 1::3, 2::4])
    np.testing.assert_array_equal(stack.levels[1][7, 3:20:2], data[15, 1::3, 2::4][3:20:2])
    assert stack.display_range == (5, 199)
