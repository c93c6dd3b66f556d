"""Volumes as SimpleITK and nibabel see them."""

import numpy as np
import SimpleITK as sitk

from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from tests.geometry import oblique_grid


def noise(grid=None, dtype="i2", seed=0):
    grid = grid or oblique_grid()
    return Volume(np.random.default_rng(seed).integers(0, 100, grid.shape).astype(dtype), grid)


def to_itk(volume):
    image = sitk.GetImageFromArray(volume.data)
    image.SetSpacing(volume.grid.spacing[::-1])
    image.SetDirection(volume.grid.directions[:, ::-1].ravel())
    image.SetOrigin(volume.grid.affine[:3, 3])
    return image


def from_itk(path):
    image = sitk.ReadImage(path)
    if image.GetDimension() == 2:
        image = sitk.JoinSeries([image], 0, min(image.GetSpacing()))
    if image.GetDimension() == 4:
        image = image[:, :, :, 0]
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    affine[:3, 3] = image.GetOrigin()
    return Volume(sitk.GetArrayFromImage(image), Grid(image.GetSize()[::-1], affine))


def nifti_affine(grid):
    return np.diag([-1, -1, 1, 1]) @ grid.affine[:, [2, 1, 0, 3]]


def assert_same(found, expected):
    np.testing.assert_array_equal(found.data, expected.data)
    np.testing.assert_allclose(found.grid.affine, expected.grid.affine, atol=1e-4)
    assert found.grid.anatomical == expected.grid.anatomical
