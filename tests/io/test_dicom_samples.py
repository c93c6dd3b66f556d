"""Real exports from GE, Philips and Siemens against the NIfTI files that came with them."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import reorder
from napari_plaque.core.volume import Volume
from napari_plaque.io.dicom.pixels import read_series
from napari_plaque.io.dicom.series import list_series

pytestmark = pytest.mark.real_data


@pytest.fixture
def samples(real_data):
    return real_data / "formats" / "dicom"


def reference_volumes(path):
    image = nibabel.load(path)
    data = image.get_fdata().reshape(*(*image.shape, 1)[:3], -1)
    grid = Grid(data.shape[:3], np.diag([-1, -1, 1, 1]) @ image.affine)
    return [Volume(volume, grid) for volume in np.moveaxis(data, 3, 0)]


@pytest.mark.parametrize(
    ("folder", "references"),
    [
        (folder, [f"{folder}_ground_truth.nii.gz"])
        for folder in (
            "d2n_ge_anatomical/001",
            "d2n_ge_anatomical/001_implicit",
            "d2n_ge_anatomical/001_single_slice",
            "d2n_generic_compressed_j2k/001",
            "d2n_generic_compressed_jpeg/001",
            "d2n_generic_compressed_rle/001",
            "d2n_philips_anatomical/001",
            "d2n_philips_enhanced_anatomical/001",
            "d2n_siemens_anatomical/001",
        )
    ]
    + [
        (folder, [f"{folder}/Ref/{name}" for name in names])
        for folder, names in {
            "qa_ge_fieldmap": ["*fieldmaphz.nii", "*Adv.nii"],
            "qa_philips_classic_rescale": ["*.nii"],
            "qa_siemens_multiecho": ["*e1.nii", "*e2.nii"],
        }.items()
    ],
)
def test_a_sample_matches_its_reference(samples, folder, references):
    expected = [v for name in references for v in reference_volumes(*samples.glob(name))]
    factors = []
    for series, reference in zip(list_series(samples / folder), expected, strict=True):
        volume = reorder(read_series(series), reference.grid.directions)
        assert volume.grid.matches(reference.grid)
        factors.append(reference.data.sum() / volume.data.sum() if "philips" in folder else 1)
        np.testing.assert_allclose(volume.data * factors[0], reference.data, rtol=1e-5)


def test_samples_without_a_reference_agree_with_simpleitk(samples):
    listed = list_series(samples / "d2n_mixed_orientation") + list_series(samples / "pydicom_misc")
    assert [series.key for series in listed] == ["202", "501", "18", "301"]
    assert "does not state the position" in listed.pop().problem
    for series in listed:
        image = sitk.ReadImage([str(file) for file in series.files])
        volume = read_series(series)
        np.testing.assert_array_equal(volume.data, sitk.GetArrayFromImage(image))
        last = [size - 1 for size in series.shape]
        corner = image.TransformIndexToPhysicalPoint(last[::-1])
        np.testing.assert_allclose(volume.grid.map_indices_to_patient(last), corner, atol=0.01)


def test_mosaics_are_refused_but_decode_alike_in_seven_syntaxes(samples):
    listed = list_series(samples / "qa_transfer_syntax")
    assert ["mosaic" in series.problem for series in listed] == [True] * 7
    flat = Grid.axial(listed[0].shape, (1, 1, 1))
    plain, *others = (read_series(replace(series, grid=flat)).data for series in listed)
    for picture in others:
        np.testing.assert_array_equal(picture, plain)
