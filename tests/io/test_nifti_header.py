import nibabel
import numpy as np
import pytest

from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import read_volume, write_volume
from tests.geometry import AXIS_ORDERS, oblique_grid, rotation, stored_as
from tests.io.oracles import from_itk

GRIDS = [Grid.axial((2, 3, 4), (2, 0.6, 0.3)), oblique_grid((2, 3, 4))]


@pytest.mark.parametrize("grid", GRIDS)
def test_quaternions_agree_with_nibabel_in_every_axis_order(tmp_path, grid):
    for order, flips in AXIS_ORDERS:
        volume = stored_as(Volume(np.zeros(grid.shape, np.uint8), grid), order, flips)
        write_volume(volume, tmp_path / "a.nii")
        image = nibabel.load(tmp_path / "a.nii", mmap=False)
        np.testing.assert_allclose(image.get_qform(), image.get_sform(), atol=1e-4)
        image.set_sform(None, 0)
        nibabel.save(image, tmp_path / "b.nii")
        assert read_volume(tmp_path / "b.nii").grid.matches(volume.grid)


def test_a_long_axis_is_written_as_nifti_2(tmp_path):
    data = np.arange(40_000, dtype=np.float32).reshape(1, 1, -1)
    write_volume(Volume(data, oblique_grid(data.shape)), tmp_path / "a.nii.gz")
    image = nibabel.load(tmp_path / "a.nii.gz")
    assert isinstance(image, nibabel.Nifti2Image)
    np.testing.assert_array_equal(image.get_fdata().T, data)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("a.nii", {}),
        ("a.hdr", {}),
        ("a.nii", {"xyzt_units": 1}),
        ("a.nii", {"xyzt_units": 3 + 8}),
        ("a.nii", {"scl_slope": 0, "scl_inter": 5}),
        ("a.hdr", {"scl_slope": -2, "scl_inter": 5}),
    ],
)
def test_a_left_handed_qform_with_an_extension_lies_where_itk_puts_it(
    tmp_path, order, name, fields
):
    kind = nibabel.Nifti1Image if name == "a.nii" else nibabel.Nifti1Pair
    data = np.arange(60, dtype=np.float32).reshape(5, 4, 3)
    image = kind(data, None, kind.header_class(endianness=order))
    image.set_qform(rotation((10, -20, 30), (5, 6, 7)) @ np.diag([0.3, 0.6, -2, 1]), 1)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"x" * 1000))
    nibabel.save(image, path := tmp_path / name)
    with path.open("r+b") as file:
        header = kind.header_class.from_fileobj(file)
        for field, value in fields.items():
            header[field] = value
        file.seek(0)
        file.write(header.binaryblock)
    volume = read_volume(path)
    assert volume.grid.matches(from_itk(path).grid)
    np.testing.assert_array_equal(volume.data.T, nibabel.load(path, mmap=False).get_fdata())
