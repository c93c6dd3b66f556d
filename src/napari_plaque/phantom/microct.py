"""A micro-CT of the specimen in air, in a pose and in gray values of its own."""

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.phantom.artery import BLOOD
from napari_plaque.phantom.block import lattice, random_pose
from napari_plaque.phantom.excised import Excised
from napari_plaque.phantom.randomness import Texture, stream

FIELD_MM = (17.0, 15.5)
MOST_TILT_DEGREES = 15.0
NOISE = 0.08
# By label, with air 0 and soft tissue 1.
_ATTENUATION = np.zeros(BLOOD + 1, np.float32)
_ATTENUATION[1:BLOOD] = 1.0, 0.92, 4.5, 0.97, 1.03


def scan_microct(specimen: Excised, voxel_mm: float, progress: Progress) -> tuple[Volume, Floats]:
    """The scan, and the 4 × 4 transform from its millimeters to the MRI's."""
    rng = stream(specimen.seed, "micro-CT")
    slices, pixels = (round(length / voxel_mm) for length in FIELD_MM)
    grid = Grid.axial((slices, pixels, pixels), (voxel_mm,) * 3, anatomical=False)
    to_mri = random_pose(rng, MOST_TILT_DEGREES, 0.6)
    to_mri[:3, 3] -= to_mri[:3, :3] @ grid.map_indices_to_patient(grid.corners.mean(axis=0))
    density = Texture.random(rng, (1.0, 1.0, 1.0), fields=1)
    air, gain = rng.uniform(10, 30), rng.uniform(25, 38)
    data = np.empty(grid.shape, np.uint8)
    plane = lattice(pixels) * voxel_mm
    for index, _ in progress.each(range(slices)):
        here = np.dstack([plane, np.full(plane.shape[:2], index * voxel_mm)])
        places = np.moveaxis(map_points(to_mri, here)[..., ::-1], -1, 0).astype(np.float32)
        values = _ATTENUATION[specimen.labels(*places)]
        calcium = values > 2
        values[calcium] *= np.exp(0.15 * density.at(places[:, calcium])[0])
        seen = ndimage.gaussian_filter(values, 0.5) + rng.normal(0, NOISE, values.shape)
        data[index] = (air + gain * seen).clip(0, 255).round()
    return Volume(data, grid), to_mri
