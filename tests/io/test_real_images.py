"""Images from scanners and other programs, against independent readers."""

import io
import shutil

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.slides.pictures import open_picture
from napari_plaque.io.volumes import (
    list_volumes,
    read_labels,
    read_volume,
    volume_files,
    volume_name,
)
from napari_plaque.io.volumes.stacks import open_stack
from tests.io.oracles import from_itk, nifti_affine

pytestmark = pytest.mark.real_data


def volumes_in(root, *folders):
    files = [file for name in folders for file in (root / name).iterdir() if file.is_file()]
    found = list(filter(volume_name, files))
    assert found
    return found


def test_nifti_matches_nibabel(real_data):
    for path in volumes_in(real_data, "formats/nifti", "brain-raw", "carotid-slice"):
        image, volume = nibabel.load(path), read_volume(path, list_volumes(path)[-1].key)
        expected = image.get_fdata().reshape(*image.shape[:3], -1)[..., -1].T
        np.testing.assert_allclose(volume.data, expected, rtol=1e-6)
        assert volume.grid.anatomical != path.name.startswith("minimal")
        if volume.grid.anatomical:
            np.testing.assert_allclose(nifti_affine(volume.grid), image.affine, atol=1e-6)


def test_volumes_match_itk(real_data):
    folders = ("formats/nifti", "formats/nrrd", "formats/metaimage", "sections/jaw")
    scan = real_data / "formats/bruker/bru_banana/1/pdata/1/2dseq"
    for path in [*volumes_in(real_data, *folders), scan]:
        # ITK reads neither NIfTI-2 nor bzip2; the layered segmentation has a test of its own.
        if not any(word in path.name for word in ("nifti2", "Overlapping")):
            expected = from_itk(path.with_name(path.name.replace("_bz2", "")))
            volume = read_volume(path, "1")
            np.testing.assert_allclose(volume.data, expected.data, rtol=1e-5)
            assert volume.grid.matches(expected.grid), path


def test_slicer_segmentation_with_two_layers(real_data):
    path = real_data / "formats/nrrd/SegmentationOverlapping.seg.nrrd"
    labels, names = read_labels(path)
    organs, sphere = np.moveaxis(sitk.GetArrayFromImage(sitk.ReadImage(path)), -1, 0)
    assert (names[1], names[8]) == ("ribs", "overlapping sphere")
    np.testing.assert_array_equal(labels.data[sphere == 0], organs[sphere == 0])
    assert (labels.data[(sphere > 0) & (organs == 7)] == 8).all()


def test_pictures_match_pillow(real_data):
    formats = real_data / "formats"
    sizes = dict.fromkeys(
        [
            *real_data.glob("sections/*/*.[pj][np]g"),
            formats.parent / "carotid-slice/histology/00.png",
        ]
    )
    sizes |= dict.fromkeys(
        [*formats.glob("imagej-tiff/*.tif"), formats / "ome-tiff/cells.ome.tif"], 0.00025
    )
    sizes[formats / "svs/cmu-1-small-region.svs"] = 0.000499
    for path, size in sizes.items():
        picture = open_picture(path)
        assert picture.pixel_mm == (size and pytest.approx((size, size))), path
        with Image.open(path) as image:
            expected = np.array(image.convert("RGB") if picture.rgb else image)
        assert np.abs(np.asarray(picture.levels[0], np.float32) - expected).mean() < 0.5, path


def test_ome_channels_times_and_slices_match_pillow(real_data):
    for name in ("cells-2c.ome.tif", "cells-2t.ome.tif", "cells-2z.ome.tif", "ome.tiff"):
        path = real_data / "formats/ome-tiff" / name
        volumes = [read_volume(path, one.key, spacing=(9, 9, 9)) for one in list_volumes(path)]
        assert volumes[0].grid.spacing[2] == (9 if name == "ome.tiff" else 0.00025)
        with Image.open(path) as image:
            image.seek(1)
            np.testing.assert_array_equal(volumes[-1].data[-1], image)


def test_ndpi_matches_its_jpeg_decoded_whole(real_data):
    path = next(real_data.glob("formats/ndpi/*.ndpi"))
    picture = open_picture(path)
    assert picture.pixel_mm == pytest.approx((10 / 43826,) * 2)
    assert [len(level) for level in picture.levels] == [4864, 2432, 1216, 608, 304, 152, 76]
    content = path.read_bytes()
    with Image.open(io.BytesIO(content[content.index(b"\xff\xd8\xff") :])) as image:
        np.testing.assert_array_equal(picture.levels[0], image)


@pytest.mark.parametrize(
    ("name", "size", "micrometers"),
    [
        ("104016", (1488, 864), 13.00145),
        ("Control01", (2184, 2184), 1.65905),
        ("Tooth001", (1632, 1632), 8.55949),
    ],
)
def test_skyscan_logs(real_data, tmp_path, name, size, micrometers):
    for log in real_data.glob(f"formats/skyscan/{name}*.log"):
        shutil.copy(log, tmp_path)
    for number in range(500, 503):
        Image.new("L", size).save(tmp_path / f"{name}_rec{number:08}.png")
    # A grid gives its spacing to six digits.
    assert open_stack(tmp_path).grid.spacing == pytest.approx((micrometers / 1000,) * 3, rel=5e-6)


def test_refused_by_name(real_data):
    with pytest.raises(PlaqueError, match=r"gipl\.gz is in no format"):
        read_volume(real_data / "formats/itksnap/MRIcrop-seg.gipl.gz")
    for key in "23":
        with pytest.raises(PlaqueError, match="contradict their orientation"):
            read_volume(real_data / "formats/bruker/bru_banana", key)


def test_dicom_folder_is_a_volume(real_data):
    reference = min(real_data.glob("formats/dicom/**/*_ground_truth.nii.gz"))
    folder = reference.with_name(reference.name.removesuffix("_ground_truth.nii.gz"))
    assert read_volume(folder).data.sum() == nibabel.load(reference).get_fdata().sum()
    assert volume_files(folder)
