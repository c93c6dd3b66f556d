"""Stained neighbor sections in any pose, beside elastix on the upright pair.

Needs the `peers` extra, and PLAQUE_TEST_DATA with the lung and kidney pairs of Borovec's BIRL.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Row, command, timed

PAIRS = {"lung": "prospc", "kidney": "cytokeratin"}
POSES = 6


def elastix(fixed, moving):
    """Rigid, affine and a B-spline with 64 pixels between knots, each with its default map."""
    import itk

    maps = itk.ParameterObject.New()
    for kind in (("rigid",), ("affine",), ("bspline", 4, 64.0)):
        maps.AddParameterMap(maps.GetDefaultParameterMap(*kind))
    grays = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype("f4") for each in (fixed, moving))
    fixed, moving = map(itk.image_from_array, grays)
    image, found = itk.elastix_registration_method(fixed, moving, parameter_object=maps)
    return image, moving, found


def elastix_points(result, points, folder):
    import itk

    field = itk.transformix_deformation_field(*result[1:], output_directory=str(folder))
    columns, rows = points.astype(int).T
    return points + itk.array_from_image(field)[rows, columns]


def elastix_files(fixed, moving, out):
    import itk

    itk.imwrite(elastix(read(fixed), read(moving))[0], str(out))


def read(path):
    return cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)


def turned(picture, points, degrees, mirror):
    """On a white canvas that holds all of it."""
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1) * (-1 if mirror else 1, 1, 1)
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * picture.shape[1::-1] @ matrix[:, :2].T
    matrix[:, 2] = -corners.min(axis=0)
    size = np.ptp(corners, axis=0).astype(int).tolist()
    picture = cv2.warpAffine(picture, matrix, size, borderValue=(255,) * 3)
    return picture, points @ matrix[:, :2].T + matrix[:, 2]


def spell(misses):
    """`misses` is (pose, landmark, x and y)."""
    errors = np.linalg.norm(misses, axis=-1)
    medians = np.median(errors, axis=1)
    worst = f" (worst pose {medians.max():.2f})" if len(errors) > 1 else ""
    return f"median {medians.mean():.2f} px{worst}, mean {errors.mean():.2f} px"


def compare(source, stain, scratch, rng):
    from napari_plaque.io.landmarks import read_landmarks, write_points
    from napari_plaque.study.registering.registration import register_images

    def work(fixed, moving):
        result = register_images(fixed, moving)
        result.registered()
        return result

    files = source / "he.jpg", source / f"{stain}.jpg"
    fixed, moving = map(read, files)
    here, there = (read_landmarks(path.with_suffix(".csv")).points for path in files)
    count = min(len(here), len(there))
    here, there = here[:count], there[:count]
    size = f"{source.name}, {fixed.shape[1]} × {fixed.shape[0]}"
    theirs = timed(partial(elastix, fixed, moving))
    peer = spell([elastix_points(theirs.value, here, scratch) - there])

    timings, misses = [], []
    for index in range(POSES):
        picture, target = turned(moving, there, rng.uniform(0, 360), index % 2)
        timings.append(timed(partial(work, fixed, picture)))
        misses.append(timings[-1].value.map_fixed_to_moving(here) - target)
    ours = sorted(timings, key=lambda timing: timing.seconds)[POSES // 2]
    job = "Register sections, any pose"
    yield Row(job, "Python", size, ours, spell(misses), "elastix, upright", theirs, peer)

    refit = timed(partial(timings[-1].value.with_landmarks, (here[:3], target[:3])), 3)
    others = spell([refit.value.map_fixed_to_moving(here[3:]) - target[3:]])
    yield Row("Refit with three landmarks", "Python", size, refit, f"others: {others}")

    cv2.imwrite(str(scratch / "turned.png"), picture[..., ::-1])
    write_points(here, None, scratch / "here.csv")
    options = "--out", scratch / "out", "--points", scratch / "here.csv"
    ours = timed(partial(command, "register", files[0], scratch / "turned.png", *options), 3)
    found = read_landmarks(scratch / "out" / "points.csv").points
    script = "import sys; from benchmarks.sections import *; elastix_files(*sys.argv[1:])"
    line = [sys.executable, "-c", script, *files, scratch / "elastix.mha"]
    whole = timed(partial(subprocess.run, line, check=True, capture_output=True))
    accuracy = spell([found - target])
    yield Row(job, "command", size, ours, accuracy, "elastix, upright, as a script", whole, peer)
    yield Row(job, "command", size, ours, accuracy, "elastix, without its start-up", theirs, peer)


def run():
    if not (data := os.environ.get("PLAQUE_TEST_DATA")):
        return
    folder, rng = Path(data) / "sections", np.random.default_rng(2027)
    import itk

    # ITK loads its modules at first use, which is no part of the time in process.
    itk.ElastixRegistrationMethod[itk.Image[itk.F, 2], itk.Image[itk.F, 2]].New()
    for name, stain in PAIRS.items():
        with tempfile.TemporaryDirectory() as scratch:
            yield from compare(folder / name, stain, Path(scratch), rng)
