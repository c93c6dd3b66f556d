"""Why Bruker scans are read here, and not by brukerapi or SimpleITK.

The error is the largest of any slice's far corner. It is counted from the first pixel, since the
readers disagree by half a pixel on where that lies.
"""

import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from benchmarks.harness import Row
from napari_plaque import PlaqueError
from napari_plaque.io.volumes import list_volumes, read_volume
from tests.io.test_bruker import TURN, array, scan

SCANS = {
    "6 even slices": ([0, 2, 4, 6, 8, 10], [TURN] * 6),
    "2 stacks with a gap": ([0, 2, 4, 12, 14, 16], [TURN] * 6),
    "2 stacks at right angles": ([0, 2, 4, 6, 8, 10], [TURN] * 3 + [TURN[[2, 1, 0]]] * 3),
}


def write(folder, depths, turns):
    """The file, and where each slice's far corner lies."""
    firsts = np.array([depth * turn[2] for depth, turn in zip(depths, turns, strict=True)])
    file = scan(
        folder,
        CreatorVersion="( 65 )\n<6.0.1>",
        CoreOrientation=array(np.reshape(turns, (6, 9))),
        CorePosition=array(firsts),
        FGOrderDescDim=1,
        FGOrderDesc="( 1 )\n(6, <FG_SLICE>, <>, 0, 2)",
        GroupDepVals="( 2 )\n(<VisuCoreOrientation>, 0) (<VisuCorePosition>, 0)",
    )
    return file, firsts + np.array([4 * 0.3, 3 * 0.6, 0]) @ np.array(turns)


def ours(file):
    grids = [read_volume(file, entry.key).grid for entry in list_volumes(file)]
    corners = [
        grid.map_indices_to_patient([index, 2.5, 3.5])
        for grid in grids
        for index in range(grid.shape[0])
    ]
    return np.array(corners) - grids[0].map_indices_to_patient([0, -0.5, -0.5])


def brukerapi(file):
    from brukerapi.dataset import Dataset

    dataset = Dataset(file)
    packages = [
        (dataset.affine_of_package(number), count)
        for number, (_, count) in enumerate(dataset.slice_packages_index())
    ]
    corners = [affine @ (4, 3, index, 1) for affine, count in packages for index in range(count)]
    return np.array(corners)[:, :3] - packages[0][0][:3, 3]


def simpleitk(file):
    image = sitk.ReadImage(file)
    corners = [image.TransformIndexToPhysicalPoint((4, 3, index)) for index in range(6)]
    return np.array(corners) - image.GetOrigin()


def outcome(read, file, truth):
    try:
        return f"{np.linalg.norm(read(file) - truth, axis=1).max():.1f} mm off"
    except (PlaqueError, RuntimeError):
        return "refused"


def run():
    for name, (depths, turns) in SCANS.items():
        with tempfile.TemporaryDirectory() as folder:
            file, truth = write(Path(folder), depths, turns)
            own = outcome(ours, file, truth)
            for peer, read in {"brukerapi": brukerapi, "SimpleITK": simpleitk}.items():
                theirs = outcome(read, file, truth)
                yield Row(
                    "Read Bruker", "Python", f"simulated, {name}", None, own, peer, None, theirs
                )
