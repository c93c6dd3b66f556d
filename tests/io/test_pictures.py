"""Pictures, slides and TIFF volumes."""

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.slides.pictures import Picture, is_picture, open_picture, write_picture
from napari_plaque.io.volumes import UnknownPixelSize, list_volumes, read_volume, write_volume
from napari_plaque.io.volumes.stacks import open_stack
from tests.geometry import oblique_grid
from tests.io.oracles import noise

RGB = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)
STACK = np.random.default_rng(1).integers(0, 999, (2, 5, 2, 8, 9), np.uint16)


def pixels(path):
    return np.asarray(open_picture(path).levels[0])


@pytest.mark.parametrize("suffix", [".PNG", ".jpg", ".tif", ".bmp"])
@pytest.mark.parametrize("dpi", [None, 72, 96, 300, 1200])
def test_print_resolution_is_no_pixel_size(tmp_path, suffix, dpi):
    path = tmp_path / f"coupe n°1{suffix}"
    Image.fromarray(RGB).save(path, **({"dpi": (dpi, dpi)} if dpi else {}))
    picture = open_picture(path)
    assert (is_picture(path), picture.rgb, picture.pixel_mm) == (True, True, None)
    with Image.open(path) as image:
        np.testing.assert_array_equal(picture.levels[0], image)
    with pytest.raises(UnknownPixelSize):
        read_volume(path, "1")


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_microscope_resolution_in_row_column_order(tmp_path, suffix):
    Image.fromarray(RGB).save(path := tmp_path / f"a{suffix}", dpi=(25400, 12700))
    assert open_picture(path).pixel_mm == pytest.approx((0.002, 0.001))


@pytest.mark.parametrize(("unit", "count"), [("inch", 72), ("cm", 28.3465), ("pixel", 1)])
def test_uncalibrated_imagej_picture(tmp_path, unit, count):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, RGB, imagej=True, resolution=(count, count), metadata={"unit": unit})
    assert open_picture(path).pixel_mm is None


def test_transparent_is_white_and_16_bits_are_kept(tmp_path):
    Image.new("RGBA", (3, 2)).save(tmp_path / "a.png")
    assert pixels(tmp_path / "a.png").tolist() == [[[255] * 3] * 3] * 2
    Image.fromarray(STACK[0, 0, 0]).save(tmp_path / "b.png")
    np.testing.assert_array_equal(pixels(tmp_path / "b.png"), STACK[0, 0, 0])


def test_ways_to_store_colors_in_tiff(tmp_path):
    planes = np.moveaxis(RGB, 2, 0)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "b.ome.tif", planes, photometric="minisblack")
    tifffile.imwrite(
        tmp_path / "c.tif", np.dstack([RGB, RGB[..., 0]]), photometric="rgb", extrasamples=[0]
    )
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(pixels(path), RGB)
    (indexed := Image.fromarray(RGB).quantize()).save(tmp_path / "d.tif")
    np.testing.assert_array_equal(pixels(tmp_path / "d.tif"), indexed.convert("RGB"))
    tifffile.imwrite(tmp_path / "e.tif", planes[0], photometric="miniswhite")
    np.testing.assert_array_equal(pixels(tmp_path / "e.tif"), 255 - planes[0])


@pytest.mark.parametrize(("name", "scale"), [("label image", 2), ("slide.svs #2", 0.5)])
def test_slide_label_is_never_offered(tmp_path, name, scale):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as writer:
        writer.write(RGB)
        writer.write(np.zeros((int(40 * scale),) * 2 + (3,), np.uint8), metadata={"Name": name})
    np.testing.assert_array_equal(pixels(path), RGB)
    assert {entry.shape for entry in list_volumes(path)} == {(1, 40, 56)}


def test_slide_of_50000_pixels_opens_lazily(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif", bigtiff=True) as writer:
        for level, side in enumerate((50000, 12500, 3125)):
            empty = [None] * ((-(-side // 1024)) ** 2 - 1)
            writer.write(
                iter([np.full((1024, 1024, 3), 7, np.uint8), *empty]),
                shape=(side, side, 3),
                dtype="u1",
                tile=(1024, 1024),
                subifds=None if level else 2,
                metadata=None if level else {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5},
            )
    picture = open_picture(path)
    assert [len(level) for level in picture.levels] == [50000, 12500, 3125]
    assert picture.pixel_mm == (0.0005, 0.00025)
    assert np.asarray(picture.levels[0][1023:1025, 5, 0]).tolist() == [7, 255]


@pytest.mark.parametrize("pixel_mm", [None, (0.002, 0.0005)])
@pytest.mark.parametrize("rgb", [True, False])
def test_written_picture(tmp_path, pixel_mm, rgb):
    data = np.tile(RGB, (14, 10, 1)) if rgb else np.tile(STACK[0, 0, 0], (1, 1000))
    picture = Picture([data, data[::2, ::2]], pixel_mm, rgb)
    for name in ("a.ome.tif", "b.ome.tif"):
        write_picture(picture, path := tmp_path / name)
    assert path.read_bytes() == (tmp_path / "a.ome.tif").read_bytes()
    back = open_picture(path)
    assert (back.pixel_mm, back.rgb) == (pixel_mm, rgb)
    np.testing.assert_array_equal(back.levels[1], picture.levels[1])
    with Image.open(path) as image:
        np.testing.assert_array_equal(image, data)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".svs"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_cut_picture_is_named_quietly(tmp_path, capfd, caplog, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    Image.fromarray(RGB).save(path, "TIFF" if suffix == ".svs" else None)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(PlaqueError, match=r"cut\..* cut short"):
        open_picture(path)
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


def test_file_replaced_while_open(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", RGB)
    picture = open_picture(path)
    tifffile.imwrite(path, RGB[:30])
    with pytest.raises(PlaqueError, match="has changed"):
        np.asarray(picture.levels[0])


def test_flat_metaimage_is_a_picture_too(tmp_path):
    image = sitk.GetImageFromArray(RGB, isVector=True)
    image.SetSpacing((0.01, 0.02))
    sitk.WriteImage(image, tmp_path / "a.mha")
    np.testing.assert_array_equal(pixels(tmp_path / "a.mha"), RGB)
    assert open_picture(tmp_path / "a.mha").pixel_mm == (0.02, 0.01)


@pytest.mark.parametrize("truncate", [False, True], ids=["pages", "as above 4 GB"])
def test_imagej_hyperstack(tmp_path, truncate):
    path = tmp_path / "a.tif"
    fields = {"axes": "TZCYX", "unit": "micron", "spacing": 20, "cf": 0, "c0": -500, "c1": 2}
    options = {"imagej": True, "resolution": (0.2, 0.1), "truncate": truncate}
    tifffile.imwrite(path, STACK, metadata=fields, **options)
    assert not is_picture(path)
    assert [entry.description for entry in list_volumes(path)][2] == "time 2, channel 1"
    volume = read_volume(path, "3")
    np.testing.assert_array_equal(volume.data, STACK[1, :, 0] * 2.0 - 500)
    assert volume.grid.spacing == pytest.approx((0.02, 0.01, 0.005))
    assert not volume.grid.anatomical
    np.testing.assert_array_equal(open_stack(path, "3").levels[0], volume.data)
    with pytest.raises(PlaqueError, match="Open it as a volume"):
        open_picture(path)


@pytest.mark.parametrize("metadata", [None, {}], ids=["plain", "shaped"])
def test_stack_saved_page_by_page(tmp_path, metadata):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        for plane in STACK[0, :, 0]:
            writer.write(plane, metadata=metadata)
    with pytest.raises(UnknownPixelSize):
        read_volume(path)
    np.testing.assert_array_equal(read_volume(path, spacing=(1, 1, 1)).data, STACK[0, :, 0])
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages[3].offset
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(PlaqueError, match="cut short"):
        list_volumes(path)


def test_written_volume_as_other_tools_see_it(tmp_path):
    write_volume(volume := noise(), path := tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)), volume.data)
    xml = tifffile.tiffcomment(path)
    fields = tifffile.xml2dict(xml)["OME"]["Image"]["Pixels"]
    assert [fields[f"PhysicalSize{axis}"] for axis in "ZYX"] == pytest.approx([2000, 600, 300])
    rescaled = xml.replace("PhysicalSizeZ=", 'PhysicalSizeZUnit="nm" PhysicalSizeZ=')
    tifffile.tiffcomment(path, rescaled)
    grid = read_volume(path).grid
    assert (grid.spacing[0], grid.anatomical) == (pytest.approx(0.002), False)


def test_our_own_single_slice_stays_a_volume(tmp_path):
    write_volume(noise(oblique_grid((1, 8, 9))), tmp_path / "a.ome.tif")
    assert not is_picture(tmp_path / "a.ome.tif")
