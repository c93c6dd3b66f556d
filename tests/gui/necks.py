"""Small simulated cases for the viewer, and places to aim at in them."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage

from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import write_volume
from napari_plaque.phantom.neck import simulate_neck
from tests.geometry import stored_as


@cache
def small_neck(seed=11, sides=("left",), pixels=128):
    return simulate_neck(seed, slices=6, pixels=pixels, sides=sides, contrasts=("T1", "T2", "TOF"))


def write_case(folder, neck=None, *, model="starter", vessel=True, move=None, order=None):
    """`move` is a transform of the patient, and `order` an axis order with flips for the files."""
    neck = neck or small_neck()
    for name, volume in {**neck.images, **({"vessel": neck.vessel} if vessel else {})}.items():
        volume = volume if move is None else replace(volume, grid=volume.grid.moved(move))
        write_volume(stored_as(volume, *order) if order else volume, folder / f"{name}.nii.gz")
    (folder / "case.toml").write_text(f'simulated = true\nmodel = "{model}"\n')
    return folder


def write_blank_case(folder):
    """A scan in which no carotid is to be found."""
    image = small_neck().images["T1"]
    noise = np.random.default_rng(0).rayleigh(100, image.data.shape)
    write_volume(replace(image, data=noise), folder / "T1.nii.gz")
    return folder


def deepest(mask):
    """The (row, column) furthest inside a flat mask."""
    assert mask.any()
    return np.array(np.unravel_index(ndimage.distance_transform_edt(mask).argmax(), mask.shape))


def in_wall(user):
    return deepest(user.session.mask[user.state.slice] == 2)


def value_at(volume: Volume, patient_point):
    return volume.data[tuple(volume.grid.map_patient_to_indices(patient_point).round().astype(int))]
