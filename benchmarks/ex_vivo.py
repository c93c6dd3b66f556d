"""A simulated specimen from files to files, beside a stock script, and one of 400³ voxels.

The stock script is this module: python -m benchmarks.ex_vivo CASE WEIGHTS OUT
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import Row, command, timed

CONTRASTS = ("GRE", "T1", "T2", "PD")
SEED = 7000


def write_specimens(study, seeds, slices, pixels):
    from napari_plaque.io.volumes import write_volume
    from napari_plaque.phantom.specimen import simulate_specimen

    for seed in seeds:
        made = simulate_specimen(seed, slices=slices, pixels=pixels, histology=False)
        for name, volume in {**made.images, "vessel": made.vessel, "truth": made.truth}.items():
            write_volume(volume, study / str(seed) / f"{name}.nii.gz")
    (study / "study.toml").write_text('protocol = "ex-vivo"\nsimulated = true\n')
    return study


def stock_features(case):
    """N4 (shrink 4, 2 × 30 iterations) on the fluid, then 42 features in the specimen's box."""
    import SimpleITK as sitk
    from scipy import ndimage

    mask = sitk.ReadImage(case / "vessel.nii.gz")
    vessel = sitk.GetArrayFromImage(mask)
    (box,) = ndimage.find_objects((vessel > 0).astype(np.uint8))
    wall, columns = vessel[box] == 2, []
    for name in CONTRASTS:
        image = sitk.Resample(sitk.ReadImage(case / f"{name}.nii.gz", sitk.sitkFloat32), mask)
        small = sitk.Shrink(image, [4] * 3)
        values = sitk.GetArrayFromImage(small)
        fluid = (small > 0.25 * np.percentile(values, 90)) & (sitk.Shrink(mask, [4] * 3) == 0)
        n4 = sitk.N4BiasFieldCorrectionImageFilter()
        n4.SetMaximumNumberOfIterations([30, 30])
        level = np.median(
            sitk.GetArrayFromImage(n4.Execute(small, fluid))[sitk.GetArrayFromImage(fluid) > 0]
        )
        image = image[box[::-1]]
        image = sitk.Cast(image / sitk.Exp(n4.GetLogBiasFieldAsImage(image)), sitk.sitkFloat32)
        image *= 1000 / float(level)
        filters = (
            sitk.SmoothingRecursiveGaussian,
            sitk.GradientMagnitudeRecursiveGaussian,
            sitk.LaplacianRecursiveGaussian,
        )
        for each in [image, *(apply(image, mm) for mm in (0.1, 0.2, 0.3) for apply in filters)]:
            columns.append(sitk.GetArrayViewFromImage(each)[wall])
    for away in (vessel != 1, vessel != 0):
        planes = [ndimage.distance_transform_edt(plane, mask.GetSpacing()[0]) for plane in away]
        columns.append(np.array(planes, dtype=np.float32)[vessel == 2])
    return mask, vessel == 2, np.column_stack(columns)


def stock_script(case, weights, out):
    import SimpleITK as sitk
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    lda = LinearDiscriminantAnalysis()
    vars(lda).update(np.load(weights))
    mask, wall, features = stock_features(case)
    chances = lda.predict_proba(features).astype(np.float32)
    labels = lda.classes_[chances.argmax(axis=1)]
    out.mkdir()
    for name, values in {"tissue": labels, **dict(enumerate(chances.T))}.items():
        whole = np.zeros(wall.shape, values.dtype)
        whole[wall] = values
        image = sitk.GetImageFromArray(whole)
        image.CopyInformation(mask)
        sitk.WriteImage(image, out / f"{name}.nii.gz")


def voxels(path):
    from napari_plaque.io.volumes import read_volume

    return read_volume(path).data


def train_stock(study, weights):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    rows, answers = [], []
    for case in sorted(study.glob("*/")):
        _, wall, features = stock_features(case)
        rows.append(features[::10])
        answers.append(voxels(case / "truth.nii.gz")[wall][::10])
    lda = LinearDiscriminantAnalysis().fit(np.concatenate(rows), np.concatenate(answers))
    np.savez(weights, coef_=lda.coef_, intercept_=lda.intercept_, classes_=lda.classes_)


def accuracy(case, results):
    truth, found = voxels(case / "truth.nii.gz"), voxels(results / "tissue.nii.gz")
    return f"{np.mean(found[truth > 0] == truth[truth > 0]):.1%} of voxels (simulated)"


def run():
    from napari_plaque import segment, train

    with TemporaryDirectory() as name:
        folder = Path(name)
        study = write_specimens(folder / "training", range(SEED, SEED + 8), 24, 160)
        train(study, "lda").save(model := folder / "lda.plaque")
        train_stock(study, weights := folder / "weights.npz")
        case = write_specimens(folder / "usual", [SEED + 8], 144, 160) / str(SEED + 8)
        line = [sys.executable, "-m", "benchmarks.ex_vivo", case, weights, folder / "stock"]
        stock = timed(lambda: subprocess.run(line, check=True))
        peer = "SimpleITK and scikit-learn", stock, accuracy(case, folder / "stock")
        job, size = "Ex vivo specimen by lda, files to files", "160 × 160 × 144, 4 contrasts"
        ours = timed(lambda: command("segment", case, "--model", model, "--out", folder / "a"))
        yield Row(job, "command", size, ours, accuracy(case, folder / "a"), *peer)
        ours = timed(lambda: segment(case, model, out=folder / "b") and None)
        yield Row(job, "Python", size, ours, accuracy(case, folder / "b"), *peer)
        case = write_specimens(folder / "large", [SEED + 8], 400, 400) / str(SEED + 8)
        ours = timed(lambda: command("segment", case, "--model", model, "--out", folder / "c"))
        yield Row(job, "command", "400³, 4 contrasts", ours, accuracy(case, folder / "c"))


if __name__ == "__main__":
    stock_script(*map(Path, sys.argv[1:]))
