"""N4 beside SimpleITK's, on a tube of fluid around a plaque, under a known field."""

import numpy as np
import SimpleITK as sitk

from benchmarks.harness import Row, timed
from napari_plaque.intensity.n4 import estimate_n4_field

SHAPE, VOXEL_MM, SMOOTHNESS_MM = (96, 128, 128), 0.125, 8


def scene(seed):
    """The image, the logarithm of its field, the plaque and the fluid."""
    rng = np.random.default_rng(seed)
    z, y, x = ((axis - axis.mean()) * VOXEL_MM for axis in np.indices(SHAPE))
    plaque, tube = np.hypot(y - 1, x) < 4, np.hypot(y, x) < 7.8
    terms = np.array([z, y, x, z * z / 8, y * y / 8, x * x / 8, y * x / 8])
    field = np.tensordot(rng.normal(0, 0.025, len(terms)), terms, 1)
    signal = np.select([plaque, tube], [1.8, 1]) * np.exp(field)
    noise = rng.normal(0, 0.05, (2, *SHAPE))
    return np.hypot(signal + noise[0], noise[1]).astype(np.float32), field, plaque, tube & ~plaque


def ours(image, plaque, _):
    found = estimate_n4_field(image, np.full(3, VOXEL_MM), SMOOTHNESS_MM, plaque)
    return np.log(found.on_voxels())


def simpleitk(image, _, fluid):
    """Shrunk by 4, as is usual. Two levels of 50 rounds end at the same two spans as ours."""
    whole, mask = (sitk.GetImageFromArray(each) for each in (image, fluid.astype(np.uint8)))
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([50, 50])
    n4.Execute(sitk.Shrink(whole, [4] * 3), sitk.Shrink(mask, [4] * 3))
    return sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(whole))


def measure(method, scenes):
    timing = timed(lambda: [method(image, *masks) for image, _, *masks in scenes])
    errors = [
        (found - field)[plaque | fluid].std()
        for found, (_, field, plaque, fluid) in zip(timing.value, scenes, strict=True)
    ]
    return timing, f"{np.mean(errors):.1%} of shading left (simulated)"


def run():
    scenes = [scene(seed) for seed in range(3)]
    before = np.mean([field[plaque | fluid].std() for _, field, plaque, fluid in scenes])
    size = f"3 of 128 × 128 × 96, {before:.0%} shading"
    yield Row(
        "N4", "Python", size, *measure(ours, scenes), "SimpleITK", *measure(simpleitk, scenes)
    )
