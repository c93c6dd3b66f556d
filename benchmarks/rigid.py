"""Rigid alignment beside SimpleITK's Mattes mutual information, in accuracy and CPU time.

    PLAQUE_TEST_DATA=FOLDER python benchmarks/rigid.py

Without the folder, only the simulated necks run.
"""

import os
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from napari_plaque.core.grid import map_points
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import read_volume
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.register.rigid import find_rigid_motion


def to_itk(volume):
    image = sitk.GetImageFromArray(np.nan_to_num(volume.data).astype(np.float32))
    image.SetSpacing(volume.grid.spacing[::-1].tolist())
    image.SetDirection(volume.grid.directions[:, ::-1].ravel().tolist())
    image.SetOrigin(volume.grid.affine[:3, 3].tolist())
    return image


def to_matrix(transform):
    origin, *axes = (np.array(transform.TransformPoint(p)) for p in np.eye(4, 3, -1).tolist())
    return np.vstack([np.column_stack([*(axis - origin for axis in axes), origin]), [0, 0, 0, 1]])


def mattes(fixed, moving):
    motion = sitk.Euler3DTransform()
    motion.SetCenter(fixed.grid.map_indices_to_patient(fixed.grid.corners.mean(0)).tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    shares = [min(1.0, 20_000 * shrink**3 / fixed.data.size) for shrink in (4, 2, 1)]
    method.SetMetricSamplingPercentagePerLevel(shares, seed=1)
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.005, 200, 0.6, 1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(motion)
    return to_matrix(method.Execute(to_itk(fixed), to_itk(moving)))


METHODS = {
    "napari-plaque": lambda fixed, moving: find_rigid_motion(fixed, moving).fixed_to_moving,
    "SimpleITK": mattes,
}


def random_motion(rng, center):
    """4 to 8 mm and 4 to 8 degrees, in random directions."""
    vectors = rng.normal(size=(2, 3))
    shift, turn = vectors * rng.uniform(4, 8, (2, 1)) / np.linalg.norm(vectors, axis=1)[:, None]
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
    motion[:3, 3] = shift + center - motion[:3, :3] @ center
    return motion


def brains(folder, rng):
    flair = read_volume(folder / "study1_FLAIR.nii.gz")
    head = flair.grid.map_indices_to_patient(np.argwhere(flair.data > flair.data.mean())[::50])
    for name in ("T1W", "T2W"):
        moving = read_volume(folder / f"study1_{name}.nii.gz")
        authors = sitk.ReadTransform(str(folder / f"study1_{name}_intrastudy_to_FLAIR.txt"))
        target = map_points(to_matrix(authors), head)
        # The authors' transforms are affine, so no rigid motion reaches them.
        ours, theirs = head - head.mean(0), target - target.mean(0)
        floor = np.linalg.norm(Rotation.align_vectors(theirs, ours)[0].apply(ours) - theirs, axis=1)
        print(f"{name}: the nearest rigid motion is {floor.mean():.2f} mm from the authors'")
        yield f"head {name}", flair, moving, head, target, np.eye(4)
        for _ in range(2):
            yield (
                f"head {name}, moved",
                flair,
                moving,
                head,
                target,
                random_motion(rng, head.mean(0)),
            )


def necks(rng):
    """The truth holds each slice's own shift, which no rigid motion follows exactly."""
    for seed in range(10, 13):
        neck = simulate_neck(seed, slices=14, pixels=256, sides=["left"])
        crop = neck.images["T1"].crop(np.s_[0:14, 48:208, 48:208])
        indices = np.argwhere(neck.vessel.data)[::20]
        wall = neck.vessel.grid.map_indices_to_patient(indices)
        for name in ("T2", "TOF", "CET1"):
            target = wall.copy()
            target[:, :2] += neck.shifts_mm["left"][name][indices[:, 0], ::-1]
            pair = crop, neck.images[name], wall, target
            yield "simulated artery", *pair, np.eye(4)
            yield "simulated artery, moved", *pair, random_motion(rng, wall.mean(0))


def compare(trials, axes):
    results = defaultdict(list)
    for title, fixed, moving, points, target, motion in trials:
        for name, method in METHODS.items():
            start = time.process_time()
            found = method(fixed, Volume(moving.data, moving.grid.moved(motion)))
            seconds = time.process_time() - start
            misses = map_points(np.linalg.inv(motion) @ found, points) - target
            distances = np.linalg.norm(misses[:, :axes], axis=1)
            results[title, name].append((distances.mean(), distances.max(), seconds))
    for (title, name), runs in results.items():
        means, maxima, seconds = np.transpose(runs)
        print(
            f"{title:24} {name:14} {len(runs)} runs  mean {means.mean():.2f} mm  "
            f"max {maxima.max():.2f} mm  {np.median(seconds):.2f} s"
        )


if __name__ == "__main__":
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    if data := os.environ.get("PLAQUE_TEST_DATA"):
        compare(brains(Path(data) / "brain-raw", np.random.default_rng(1)), axes=3)
    print("Simulated necks, distance within the slice:")
    compare(necks(np.random.default_rng(2)), axes=2)
