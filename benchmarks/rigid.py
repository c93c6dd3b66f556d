"""Rigid alignment beside SimpleITK's Mattes mutual information, and volumes through `register`.

Without PLAQUE_TEST_DATA, only the simulated necks run.
"""

import os
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from benchmarks.harness import Row, timed
from napari_plaque.core.grid import map_points
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import read_volume
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.register.rigid import find_rigid_motion
from napari_plaque.study.registering.registration import register_images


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


def ours(fixed, moving):
    return find_rigid_motion(fixed, moving).fixed_to_moving


def random_motion(rng, center):
    """4 to 8 mm and 4 to 8 degrees, in random directions."""
    vectors = rng.normal(size=(2, 3))
    shift, turn = vectors * rng.uniform(4, 8, (2, 1)) / np.linalg.norm(vectors, axis=1)[:, None]
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
    motion[:3, 3] = shift + center - motion[:3, :3] @ center
    return motion


def brains(folder, rng):
    """The authors' transforms are affine, so no rigid motion quite reaches them."""
    flair = read_volume(folder / "study1_FLAIR.nii.gz")
    head = flair.grid.map_indices_to_patient(np.argwhere(flair.data > flair.data.mean())[::50])
    for name in ("T1W", "T2W"):
        moving = read_volume(folder / f"study1_{name}.nii.gz")
        authors = sitk.ReadTransform(str(folder / f"study1_{name}_intrastudy_to_FLAIR.txt"))
        target = map_points(to_matrix(authors), head)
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


def spell(runs):
    """The median run's time, and the distances of all."""
    timings, distances = zip(*runs, strict=True)
    mean, most = np.mean([each.mean() for each in distances]), max(map(np.max, distances))
    timing = sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]
    return timing, f"mean {mean:.2f} mm, max {most:.2f} mm"


def compare(trials, axes):
    results = defaultdict(lambda: ([], []))
    for title, fixed, moving, points, target, motion in trials:
        moved = Volume(moving.data, moving.grid.moved(motion))
        for method, runs in zip((ours, mattes), results[title], strict=True):
            timing = timed(partial(method, fixed, moved))
            misses = map_points(np.linalg.inv(motion) @ timing.value, points) - target
            runs.append((timing, np.linalg.norm(misses[:, :axes], axis=1)))
    for title, (mine, theirs) in results.items():
        size = f"{title}, {len(mine)} runs"
        yield Row("Rigid 3D", "Python", size, *spell(mine), "SimpleITK Mattes", *spell(theirs))


def beyond_rigid(trials):
    for title, fixed, moving, points, target, _ in trials:
        for kind in ("affine", "deformable") if "moved" not in title else ():
            timing = timed(partial(register_images, fixed, moving, kind))
            distances = np.linalg.norm(timing.value.map_fixed_to_moving(points) - target, axis=1)
            yield Row(f"Register volumes, {kind}", "Python", title, *spell([(timing, distances)]))


def run():
    if data := os.environ.get("PLAQUE_TEST_DATA"):
        heads = list(brains(Path(data) / "brain-raw", np.random.default_rng(1)))
        yield from compare(heads, axes=3)
        yield from beyond_rigid(heads)
    yield from compare(necks(np.random.default_rng(2)), axes=2)
