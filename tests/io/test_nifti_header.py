import nibabel
import numpy as np
import pytest

from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import read_volume, write_volume
from tests.geometry import AXIS_ORDERS, oblique_grid, stored_as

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
