"""NIfTI 1 and 2."""

from pathlib import Path
from typing import cast

import nibabel
import numpy as np

from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume

# NIfTI counts (column, row, slice) and measures in RAS.
_RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_AXES = [2, 1, 0, 3]


def read_nifti(path: Path) -> Volume:
    image = cast(nibabel.Nifti1Image, nibabel.load(path))
    data = np.atleast_3d(np.asanyarray(image.dataobj)).T
    return Volume(data, Grid(data.shape, (_RAS_LPS @ image.affine)[:, _AXES]))


def write_nifti(volume: Volume, path: Path) -> None:
    affine = _RAS_LPS @ volume.grid.affine[:, _AXES]
    nibabel.save(nibabel.Nifti1Image(volume.data.T, affine), path)
