"""Where a picture has something to show, and what is only padding."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.register.engine.raster import Raster, gradient

_MARGIN = 0.08
# Padding's values differ by no more than this share of the picture's range, even in a JPEG.
_EVEN = 0.012


class Content(NamedTuple):
    """`outline` holds points around the content, with a margin; `radius` is its size without."""

    box: Floats
    outline: Floats
    center: Floats
    radius: float


def find_content(image: Raster, is_distance: bool) -> Content:
    corners = np.array(list(product(*image.box.T)))
    whole = Content(image.box, corners, corners.mean(axis=0), float(np.ptp(corners, 0).mean() / 2))
    if image.ndim == 3:
        return whole
    if is_distance:
        busy = image.data < image.spacing.max()
    else:
        edges = np.hypot(*gradient(image.data, np.ones(2)))
        strong = edges > 0.15 * np.percentile(edges, 99)
        # Dust is dropped.
        busy = strong & (cv2.blur(strong.astype(np.float32), (11, 11)) > 0.25)
    if np.count_nonzero(busy) < 20:
        return whole
    hull = cv2.convexHull(np.argwhere(busy)[:, ::-1].astype(np.int32))
    moments = cv2.moments(hull)
    if moments["m00"] < 20:
        return whole
    center = image.origin + image.spacing * [moments["m10"], moments["m01"]] / moments["m00"]
    radius = float(np.sqrt(moments["m00"] * image.spacing.prod() / np.pi))
    points = image.origin + hull[:, 0] * image.spacing
    outline = points[:, None] + 2 * _MARGIN * radius * np.vstack([np.eye(2), -np.eye(2)])
    outline = outline.reshape(-1, 2).clip(*image.box)
    return Content(np.array([outline.min(axis=0), outline.max(axis=0)]), outline, center, radius)


def without_padding(gray: Array) -> Floats:
    """NaN in the even, straight-edged frame or corners that turning or padding a picture leaves.

    An even background around a specimen stays: its outline is worth matching.
    """
    values = np.array(gray, dtype=np.float32)
    step = max(1, max(values.shape) // 400)
    small = values[::step, ::step]
    if min(small.shape) < 16 or not np.isfinite(small).all():
        return values
    tolerance = _EVEN * float(np.ptp(small))
    for fill in np.unique(small[[0, 0, -1, -1], [0, -1, 0, -1]]):
        polygon = _straight_edged(np.abs(small - fill) <= tolerance)
        if polygon is not None:
            inside = np.zeros(values.shape, np.uint8)
            cv2.fillConvexPoly(inside, polygon * step, (1,))
            # The rim is a blend of picture and padding.
            values[cv2.erode(inside, np.ones((2 * step + 3,) * 2, np.uint8)) == 0] = np.nan
            break
    return values


def _straight_edged(even: Mask) -> Array | None:
    """The polygon that the rest fills, if it has the few corners of a turned, cut rectangle."""
    rest = cv2.morphologyEx((~even).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(rest, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    contour = max(contours, key=cv2.contourArea)
    hull = cv2.convexHull(contour)
    area = cv2.contourArea(hull)
    fills = cv2.contourArea(contour) > 0.97 * area and area > 0.9 * np.count_nonzero(rest)
    straight = len(cv2.approxPolyDP(hull, max(1.5, 0.006 * np.sqrt(area)), True)) <= 8
    return hull if fills and straight and 400 < area < 0.98 * even.size else None
