"""A simulated reader, who paints one short stroke inside each tissue on two slices."""

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

STROKE_PIXELS = 12
SMALLEST_DEPOSIT = 8


def paint_two_slices(truth, seed):
    """Labels that are 0 but for the strokes. The slices are the two that show the most tissue."""
    rng = np.random.default_rng(seed)
    areas = np.array([np.bincount(plane.ravel(), minlength=256)[1:] for plane in truth])
    areas = areas[:, areas.any(axis=0)]
    shown = np.sqrt(areas * (areas >= SMALLEST_DEPOSIT) / areas.max(axis=0))
    # The second slice lies some way from the first, and counts most for what that one lacks.
    first = shown.sum(axis=1).argmax()
    apart = np.abs(np.arange(len(truth)) - first) >= max(2, areas.any(axis=1).sum() // 8)
    second = (apart * (shown / (0.2 + shown[first])).sum(axis=1)).argmax()
    strokes = np.zeros_like(truth)
    for index in (first, second):
        for label in np.unique(truth[index][truth[index] > 0]):
            if (region := truth[index] == label).sum() >= SMALLEST_DEPOSIT:
                strokes[index][_stroke(region, rng)] = label
    return strokes


def _stroke(region, rng):
    """Three pixels wide, along the region's middle line, from a random place that favors depth."""
    line = np.argwhere(skeletonize(region))
    depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1][tuple(line.T)] ** 2
    start = line[rng.choice(len(line), p=depth / depth.sum())]
    nearest = line[np.argsort(np.linalg.norm(line - start, axis=1), kind="stable")[:STROKE_PIXELS]]
    path = np.zeros_like(region)
    path[tuple(nearest.T)] = True
    return ndimage.binary_dilation(path) & region
