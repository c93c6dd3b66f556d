"""Grids and volumes in awkward orientations."""

from itertools import permutations, product

import numpy as np
from scipy.spatial.transform import Rotation

from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume

AXIS_ORDERS = list(product(permutations(range(3)), product((False, True), repeat=3)))


def rotation(degrees_xyz, translation=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees_xyz, degrees=True).as_matrix()
    matrix[:3, 3] = translation
    return matrix


def oblique_grid(shape=(6, 20, 24), spacing=(2.0, 0.6, 0.3)):
    return Grid.axial(shape, spacing).moved(rotation((10, -7, 15), (-12.0, 30.0, 5.5)))


def stored_as(volume, order, flips):
    """The same voxels in the same places, as a file with another axis order holds them."""
    data = volume.data.transpose(order)
    new_to_old = np.eye(4)[:, [*order, 3]]
    for axis in np.flatnonzero(flips):
        data = np.flip(data, axis)
        new_to_old[order[axis], [axis, 3]] = -1, data.shape[axis] - 1
    return Volume(data.copy(), Grid(data.shape, volume.grid.affine @ new_to_old))


def patient_points(grid):
    return grid.map_indices_to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
