"""The script that a lab would write from stock parts, as the peer of `in_vivo`.

python -m benchmarks.stock_in_vivo FOREST CASE...
"""

import sys
from pathlib import Path

import joblib
import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage.restoration import denoise_tv_chambolle
from sklearn.ensemble import RandomForestClassifier

CONTRASTS = ("T1", "T2", "PD", "TOF", "CET1")
REGION_MM = 40


def read(case, name):
    return sitk.ReadImage(Path(case, f"{name}.nii.gz"), sitk.sitkFloat32)


def shifted(fixed, moving):
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.01, 100)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetInitialTransform(sitk.TranslationTransform(2))
    shift = method.Execute(fixed, moving)
    return sitk.GetArrayFromImage(sitk.Resample(moving, shift, useNearestNeighborExtrapolator=True))


def corrected(image):
    small = sitk.Shrink(image, (4, 4, 1))
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([30, 30])
    n4.Execute(small, small > 0)
    return image / sitk.Cast(sitk.Exp(n4.GetLogBiasFieldAsImage(image)), sitk.sitkFloat32)


def arteries(case):
    """For each artery its box, its wall in the box, and features of the wall's voxels."""
    images = [read(case, name) for name in CONTRASTS]
    vessel = sitk.GetArrayFromImage(read(case, "vessel"))
    pixel = images[0].GetSpacing()[0]
    pieces, count = ndimage.label(vessel, np.ones((3, 3, 3)))
    for number in range(1, count + 1):
        middle = np.argwhere(pieces == number).mean(0).astype(int)
        half = round(REGION_MM / 2 / pixel)
        box = (slice(None), *(slice(max(at - half, 0), at + half) for at in middle[1:]))
        labels = vessel[box] * (pieces[box] == number)
        crops = [corrected(image[box[::-1]]) for image in images]
        stacks = [sitk.GetArrayFromImage(crops[0])] + [
            np.stack([shifted(crops[0][:, :, z], crop[:, :, z]) for z in range(len(labels))])
            for crop in crops[1:]
        ]
        features = [stack / np.median(stack) for stack in stacks] + [
            np.stack([ndimage.distance_transform_edt(plane) * pixel for plane in mask])
            for mask in (labels != 1, labels > 0)
        ]
        yield box, labels == 2, np.stack(features, -1)[labels == 2]


def train(cases, path):
    features, answers = [], []
    for case in cases:
        truth = sitk.GetArrayFromImage(read(case, "truth"))
        for box, wall, found in arteries(case):
            features.append(found)
            answers.append(truth[box][wall].astype(np.uint8))
    forest = RandomForestClassifier(50, min_samples_leaf=5, random_state=0)
    joblib.dump(forest.fit(np.concatenate(features), np.concatenate(answers)), path)


def segment(case, forest):
    reference = read(case, "vessel")
    tissue = np.zeros(reference.GetSize()[::-1], np.uint8)
    for box, wall, features in arteries(case):
        chances = np.zeros((*wall.shape, len(forest.classes_)), np.float32)
        chances[wall] = forest.predict_proba(features)
        smooth = np.stack([denoise_tv_chambolle(plane, 0.2, channel_axis=-1) for plane in chances])
        tissue[box][wall] = forest.classes_[smooth[wall].argmax(1)]
    image = sitk.GetImageFromArray(tissue)
    image.CopyInformation(reference)
    sitk.WriteImage(image, Path(case, "stock.nii.gz"))


if __name__ == "__main__":
    trained = joblib.load(sys.argv[1])
    for folder in sys.argv[2:]:
        segment(folder, trained)
