"""Colors, depth and pixel size of slides and pictures, against OpenSlide and Pillow."""

import math

import imagecodecs
import numpy as np
import openslide
import pytest
import shapely
import tifffile
from PIL import Image, ImageOps

from napari_plaque import PlaqueError, read_volume
from napari_plaque.io.outlines import Outline, write_outlines
from napari_plaque.io.qupath import bounds_offset
from napari_plaque.io.slides.pictures import is_picture, open_picture
from napari_plaque.io.slides.whole_slides import open_whole_slide
from napari_plaque.study.histology.files import Slide

TILE = 32
TILED = {"tile": (TILE, TILE), "metadata": None}
ROWS, COLUMNS = np.indices((64, 96))
STAIN = np.uint8(np.dstack([205 - ROWS, 90 + COLUMNS, 150 + ROWS - COLUMNS]))
APERIO = "Aperio Image Library v12\r\n96x64 (32x32) J2K|AppMag = 20|MPP = 0.4990"


def pixels(path, **options):
    return np.asarray(open_picture(path, **options).levels[0])


def by_pillow(path, mode="RGB"):
    with Image.open(path) as image:
        image = ImageOps.exif_transpose(image).convert("RGBA")
    return np.array(
        Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert(mode)
    )


def by_openslide(path):
    with openslide.OpenSlide(path) as slide:
        region = slide.read_region((0, 0), 0, slide.dimensions)
        size = [float(slide.properties[f"openslide.mpp-{axis}"]) / 1000 for axis in "yx"]
    white = Image.new("RGBA", region.size, "white")
    return np.array(Image.alpha_composite(white, region).convert("RGB")), pytest.approx(size)


def tiles(data):
    """All but the second."""
    corners = [(y, x) for y in range(0, 64, TILE) for x in range(0, 96, TILE)]
    return [None if (y, x) == (0, TILE) else data[y : y + TILE, x : x + TILE] for y, x in corners]


def with_gap(data, white=255):
    data = data.copy()
    data[:TILE, TILE : 2 * TILE] = white
    return data


def write_tiled(target, data, **options):
    options = TILED | {"photometric": "rgb"} | options
    write = getattr(target, "write", lambda *args, **more: tifffile.imwrite(target, *args, **more))
    write(iter(tiles(data)), shape=data.shape, dtype=data.dtype, **options)


def microns(size):
    return {"resolution": (1e4 / size,) * 2, "resolutionunit": "centimeter"}


@pytest.mark.parametrize("description", [None, APERIO], ids=["generic", "aperio"])
@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "zstd", "jpeg"])
def test_compressions_agree_with_openslide(tmp_path, compression, description):
    path = tmp_path / "a.tif"
    write_tiled(path, STAIN, compression=compression, description=description, **microns(0.25))
    expected, size = by_openslide(path)
    assert open_picture(path).pixel_mm == size
    assert np.abs(pixels(path) - np.int16(expected)).max() <= (compression == "jpeg")
    assert np.abs(pixels(path) - np.int16(with_gap(STAIN))).max() <= 4


@pytest.mark.parametrize(
    ("code", "photometric", "description"),
    [
        (33003, "rgb", APERIO),
        (33003, "ycbcr", APERIO),
        (33005, "rgb", APERIO),
        (33003, "rgb", None),
        (33004, "ycbcr", None),
        (33004, "rgb", None),
        (34712, "ycbcr", None),
        (34712, "rgb", None),
    ],
)
def test_jpeg_2000_in_rgb_and_ycbcr(tmp_path, code, photometric, description):
    is_ycbcr = code == 33003 or photometric == "ycbcr"
    stored = np.array(Image.fromarray(STAIN).convert("YCbCr")) if is_ycbcr else STAIN
    packed = [
        b"" if tile is None else imagecodecs.jpeg2k_encode(tile.copy(), codecformat="j2k")
        for tile in tiles(stored)
    ]
    path = tmp_path / ("a.svs" if description else "a.tif")
    options = {"shape": STAIN.shape, "dtype": "u1", "tile": (TILE, TILE), "metadata": None}
    options |= {"photometric": photometric, "subsampling": (1, 1), "description": description}
    tifffile.imwrite(path, iter(packed), compression=code, **options)
    assert np.abs(pixels(path) - np.int16(with_gap(STAIN))).max() <= 3
    if description:
        np.testing.assert_array_equal(pixels(path), by_openslide(path)[0])


@pytest.mark.parametrize(
    ("suffix", "modes", "options"),
    [
        (".tif", "1 L LA P RGB RGBA CMYK", {}),
        (".tif", "1", {"compression": "group4"}),
        (".tif", "L P RGBA CMYK YCbCr", {"compression": "tiff_lzw"}),
        (".tif", "L RGB CMYK YCbCr", {"compression": "jpeg"}),
        (".png", "1 L LA P RGB RGBA", {}),
        (".png", "L P", {"transparency": 150}),
        (".jpg", "L RGB CMYK", {}),
        (".bmp", "1 L P RGB", {}),
    ],
)
def test_color_spaces_agree_with_pillow(tmp_path, suffix, modes, options):
    for mode in modes.split():
        image = Image.fromarray(np.dstack([STAIN, np.uint8(4 * ROWS)]))
        image = (image if "A" in mode else image.convert("RGB")).convert(mode)
        image.save(path := tmp_path / f"{mode}{suffix}", **options)
        found = pixels(path)
        assert (found.ndim == 2) == (mode in ("1", "L", "LA")), mode
        expected = by_pillow(path, "L" if found.ndim == 2 else "RGB")
        assert np.abs(found - np.int16(expected)).max() <= 1, mode


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (ROWS > 9, {"photometric": "miniswhite"}),
        (np.uint8(ROWS % 16), {"bitspersample": 4}),
        (np.dstack([STAIN // 2, np.full_like(STAIN[..., 0], 128)]), {"extrasamples": [1]}),
        (
            STAIN[..., 0],
            {"imagej": True, "colormap": np.uint16(np.arange(768) * 85).reshape(3, -1)},
        ),
    ],
    ids=["ink", "4 bits", "premultiplied", "imagej palette"],
)
def test_rarer_tiffs_agree_with_pillow(tmp_path, data, options):
    tifffile.imwrite(path := tmp_path / "a.tif", data, **options)
    assert np.abs(np.atleast_3d(pixels(path)) - np.int16(by_pillow(path))).max() <= 1


@pytest.mark.parametrize("samples", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ome.tif", "a.svs"])
def test_16_bits_are_kept(tmp_path, name, samples):
    colors = np.uint16(STAIN[..., : 3 if samples > 2 else 1]) * 251 + 1
    opaque = np.full((64, 96, 1 - samples % 2), 65535, np.uint16)
    data, expected = np.dstack([colors, opaque]), colors.copy()
    if samples % 2 == 0:
        data[-5:, :, -1], expected[-5:] = 0, 65535
    if name == "a.png":
        (tmp_path / name).write_bytes(imagecodecs.png_encode(data.squeeze()))
    else:
        options = {"photometric": "rgb" if samples > 2 else "minisblack"}
        options |= {"extrasamples": [2], "planarconfig": "contig"} if samples % 2 == 0 else {}
        options |= {"a.svs": {"description": APERIO}, "a.ome.tif": {"metadata": {}}}.get(name, {})
        write_tiled(tmp_path / name, data.squeeze(), **options)
        expected = with_gap(expected, 65535)
    assert pixels(tmp_path / name).dtype == np.uint16
    np.testing.assert_array_equal(pixels(tmp_path / name), expected.squeeze())


@pytest.mark.parametrize("overview", [(16, 24), (20, 20), (100, 200)])
@pytest.mark.parametrize("metadata", [None, {}])
def test_an_overview_before_the_scan(tmp_path, overview, metadata):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        writer.write(np.zeros((*overview, 3), np.uint8), metadata=metadata, **microns(16))
        writer.write(STAIN, metadata=metadata, **microns(0.5))
    assert open_picture(path).pixel_mm == pytest.approx((0.0005, 0.0005))
    np.testing.assert_array_equal(pixels(path), STAIN)


def leica(path):
    def image(ifd, x, y, nm):
        return (
            f'<image name="{ifd}"><creationDate>2020</creationDate><device model="a" version="1"/>'
            '<pixels sizeX="96" sizeY="64">'
            f'<dimension sizeX="96" sizeY="64" r="0" ifd="{ifd}"/></pixels>'
            f'<view sizeX="{96 * nm}" sizeY="{64 * nm}" offsetX="{x}" offsetY="{y}"/>'
            "<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>"
            "<illuminationSettings><illuminationSource>brightfield</illuminationSource>"
            "</illuminationSettings></scanSettings></image>"
        )

    xml = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="{96 * 4000}" sizeY="{64 * 4000}">'
        f"{image(0, 0, 0, 4000)}{image(1, 50000, 20000, 500)}</collection></scn>"
    )
    with tifffile.TiffWriter(path) as writer:
        writer.write(STAIN // 9, description=xml, **TILED, **microns(4))
        writer.write(with_gap(STAIN), **TILED, **microns(0.5))


def philips(path):
    def attribute(name, text):
        return f'<Attribute Name="{name}">{text}</Attribute>'

    def listed(name, kind, content):
        return attribute(
            name, f'<Array><DataObject ObjectType="{kind}">{content}</DataObject></Array>'
        )

    spacing = attribute("DICOM_PIXEL_SPACING", '"0.0005" "0.0005"')
    levels = listed("PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE", "PixelDataRepresentation", spacing)
    scan = attribute("PIM_DP_IMAGE_TYPE", "WSI") + spacing + levels
    scans = listed("PIM_DP_SCANNED_IMAGES", "DPScannedImage", scan)
    xml = f'<?xml version="1.0"?><DataObject ObjectType="DPUfsImport">{scans}</DataObject>'
    write_tiled(path, STAIN, description=xml, software="Philips DP v1.0")


def ventana(path):
    xml = b'<iScan Magnification="20" ScanRes="0.5"/>'
    with tifffile.TiffWriter(path) as writer:
        tags = [(700, 1, len(xml), xml, True)]
        writer.write(STAIN[:9], description="Label Image", extratags=tags, **TILED)
        writer.write(with_gap(STAIN), description="level=0 mag=20", **TILED)


def akoya(path):
    def description(kind):
        root = "PerkinElmer-QPI-ImageDescription"
        return f'<?xml version="1.0"?><{root}><ImageType>{kind}</ImageType></{root}>'

    with tifffile.TiffWriter(path) as writer:
        more = {"software": "PerkinElmer-QPI", "metadata": None}
        write_tiled(
            writer, STAIN, description=description("FullResolution"), **more, **microns(0.5)
        )
        writer.write(STAIN[::4, ::4], description=description("Thumbnail"), **more)
        writer.write(np.zeros((99, 99, 3), np.uint8), description=description("Overview"), **more)


@pytest.mark.parametrize(
    ("name", "write", "vendor"),
    [
        ("a.scn", leica, "leica"),
        ("a.tiff", philips, "philips"),
        ("a.bif", ventana, "ventana"),
        ("a.qptiff", akoya, "generic-tiff"),
    ],
)
def test_vendors(tmp_path, name, write, vendor):
    write(path := tmp_path / name)
    assert openslide.OpenSlide.detect_format(path) == vendor
    assert is_picture(path) and bounds_offset(path) == (0, 0)
    assert open_picture(path).pixel_mm == by_openslide(path)[1] == (0.0005, 0.0005)
    np.testing.assert_array_equal(pixels(path), with_gap(STAIN))


def test_a_slide_is_cropped_to_what_was_scanned(tmp_path):
    leica(path := tmp_path / "a.scn")
    (level,), _ = open_whole_slide(path)
    assert by_openslide(path)[0].shape == (512, 768, 3)
    np.testing.assert_array_equal(level[:, :], with_gap(STAIN))
    np.testing.assert_array_equal(level[40:60:3, 5:50:2], STAIN[40:60:3, 5:50:2])


@pytest.mark.parametrize("suffix", [".mrxs", ".czi", ".vsi"])
def test_a_slide_that_does_not_open_names_the_way(tmp_path, suffix):
    write_tiled(path := tmp_path / f"a{suffix}", STAIN)
    for read in (open_picture, read_volume):
        with pytest.raises(PlaqueError, match=rf"a\{suffix}.*OME-TIFF"):
            read(path)


def photograph(path, orientation):
    picture = np.full((60, 80, 3), 240, np.uint8)
    picture[8:30, 10:24] = 90, 30, 120
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(picture).save(path, exif=exif, dpi=(25400, 12700))
    return picture


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_photograph_lies_as_its_outlines_were_drawn(tmp_path, suffix, orientation):
    stored = photograph(path := tmp_path / f"03{suffix}", orientation)
    undo = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}[orientation]
    upright = np.array(Image.fromarray(stored).transpose(undo))
    if suffix != ".tif":
        np.testing.assert_array_equal(pixels(path), by_pillow(path))
    np.testing.assert_array_equal(pixels(path)[..., 1] < 128, upright[..., 1] < 128)
    assert math.isclose(open_picture(path).pixel_mm[0], 0.001 if orientation > 4 else 0.002)
    for shown in (stored, upright):
        rows, columns = np.nonzero(dark := shown[..., 1] < 128)
        box = shapely.box(columns.min() - 2, rows.min() + 1, columns.max(), rows.max() + 2)
        write_outlines([Outline("wall", box)], tmp_path / "03.geojson", {})
        np.testing.assert_array_equal(pixels(path)[..., 1] < 128, dark)
        for held, seen in ((False, stored), (True, upright)):
            (outline,) = Slide("03", path, upright=held).outlines()
            rows, columns = np.nonzero(seen[..., 1] < 128)
            assert shapely.intersects_xy(outline.shape, columns, rows).mean() == pytest.approx(
                shapely.intersects_xy(box, *np.nonzero(dark)[::-1]).mean()
            )


def test_landmarks_alone_do_not_say_how_a_photograph_was_shown(tmp_path):
    photograph(path := tmp_path / "03.jpg", 6)
    (tmp_path / "03.csv").write_text("x,y,name\n15,20,a")
    with pytest.raises(PlaqueError, match=r"03\.jpg has an EXIF rotation"):
        Slide("03", path).landmarks()
    write_outlines([Outline("wall", shapely.box(10, 8, 23, 29))], tmp_path / "03.geojson", {})
    assert Slide("03", path).landmarks()["a"].tolist() == [15, 20]


@pytest.mark.parametrize("point", ["0.05,0.07", "150,200"], ids=["inches", "micrometers"])
def test_landmarks_in_a_pictures_scale_are_refused(tmp_path, point):
    photograph(path := tmp_path / "03.png", 1)
    (tmp_path / "03.csv").write_text(f" ,X,Y\n1,{point}")
    with pytest.raises(PlaqueError, match="not in pixels"):
        Slide("03", path).landmarks()
