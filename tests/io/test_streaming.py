import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.volumes import read_volume, stream_volume

NAMES = ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.mhd"]


def save(path, packed):
    data = np.random.default_rng(0).integers(0, 9, (200, 128, 160), np.int16)
    image = sitk.GetImageFromArray(data)
    image.SetSpacing((0.01, 0.02, 0.03))
    sitk.WriteImage(image, path, packed)
    return data


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_slices_come_in_order_and_never_all_at_once(tmp_path, name, packed):
    data = save(tmp_path / name, packed)
    grid, slices = stream_volume(tmp_path / name)
    tracemalloc.start()
    same = [np.array_equal(*pair) for pair in zip(slices, data, strict=True)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all(same)
    assert peak < data.nbytes / 2
    assert np.allclose(grid.spacing, (0.03, 0.02, 0.01))


@pytest.mark.parametrize("name", NAMES[:4])
def test_a_file_cut_short_is_named(tmp_path, name):
    path = tmp_path / name
    save(path, packed=True)
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(PlaqueError, match=f"{name} is cut short"):
        list(stream_volume(path)[1])


def test_dicom_slices(tmp_path):
    for index in range(3):
        image = sitk.GetImageFromArray(np.full((4, 5), index, np.int16))
        tags = {
            "0008|0060": "CT",
            "0020|000d": "1.2.3",
            "0020|000e": "1.2.3.4",
            "0020|0032": f"0\\0\\{-index}",
            "0020|0037": "1\\0\\0\\0\\1\\0",
        }
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        writer = sitk.ImageFileWriter()
        writer.KeepOriginalImageUIDOn()
        writer.SetFileName(str(tmp_path / f"{index}.dcm"))
        writer.Execute(image)
    slices = list(stream_volume(tmp_path)[1])
    assert [plane[0, 0] for plane in slices] == [2, 1, 0]
    assert np.array_equal(slices, read_volume(tmp_path).data)
