"""Made-up sections whose true transform is known."""

import cv2
import numpy as np

from napari_plaque.register.engine import Transform
from napari_plaque.register.engine.spline import Spline


def section(seed, size=200):
    """Textured, lobed tissue between 0 and 1 on a background of 0."""
    rng = np.random.default_rng(seed)
    noise = sum(cv2.GaussianBlur(rng.normal(size=(size, size)), (0, 0), s) * s for s in (1.5, 4, 9))
    y, x = np.indices((size, size)) / size - 0.5
    angle = np.arctan2(y, x)
    rim = 0.36 + sum(0.03 * np.cos(k * angle + rng.uniform(0, 6)) for k in (2, 3, 4))
    return ((0.6 + 0.3 * noise).clip(0.1, 1) * (np.hypot(x, y) < rim)).astype(np.float32)


def pose(degrees, scale=1.0, mirror=False, old_center=100, new_center=150):
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, scale) * (-1 if mirror else 1, 1, 1)
    matrix[:, 2] = new_center - matrix[:, :2].sum(axis=1) * old_center
    return Transform.linear(np.vstack([matrix, [0, 0, 1]]))


def bend(seed, size=200, amount=5.0, ndim=2):
    still = Spline.still(np.array([[0.0] * ndim, [size] * ndim]), size / 4)
    values = np.random.default_rng(seed).normal(0, amount, still.coefficients.shape)
    return Transform((Spline(values, still.origin, still.spacing),))


def restained(image, fixed_to_moving, size=300):
    """Dark on white, where the transform says."""
    places = np.dstack(np.meshgrid(np.arange(size), np.arange(size)))
    source = fixed_to_moving.inverse().map_points(places).astype(np.float32)
    return (250 - 220 * np.sqrt(cv2.remap(image, source, None, cv2.INTER_LINEAR))).astype(np.uint8)


def inside(image):
    return np.argwhere(image > 0)[::37, ::-1].astype(float)


def distance(first, second):
    return np.linalg.norm(first - second, axis=-1)
