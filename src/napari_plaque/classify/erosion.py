"""Erosion of the truth, which drops the voxels that a slight misregistration would mislabel."""

import numpy as np

from napari_plaque.core.arrays import Floats, LabelArray, Mask
from napari_plaque.core.tissues import Tissues, slug

# van Engelen's disks are 5 voxels of 0.1 mm wide, and 3 for calcium, which micro-CT places better.
PAPER_EROSION_MM = 0.5
CALCIUM_SHARE = 3 / 5


def erode_truth(
    labels: LabelArray, wall: Mask, spacing: Floats, diameter_mm: float, tissues: Tissues
) -> LabelArray:
    """Clear each voxel within half a diameter of another known tissue, or of the wall's border.

    Unknown voxels do not erode, so a tilted section one voxel thick loses only its own borders.
    """
    eroded = labels.copy()
    for label, name in tissues.items():
        if diameter_mm > 0 and (own := labels == label).any():
            radius = diameter_mm / 2 * (CALCIUM_SHARE if slug(name).startswith("calci") else 1)
            near = _widen((labels > 0) & ~own, spacing, radius, beyond=False)
            # The first and last slices are cuts, not borders, so the wall erodes within slices.
            near |= _widen(~wall, np.array([2 * radius, *spacing[1:]]), radius, beyond=True)
            eroded[own & near] = 0
    return eroded


def _widen(mask: Mask, spacing: Floats, radius_mm: float, *, beyond: bool) -> Mask:
    """Dilate by a ball. `beyond` is what lies past the edges of each slice."""
    import cv2

    radius_mm *= 1 + 1e-4  # a header's rounding must not decide
    reach = np.minimum(radius_mm // spacing, mask.shape).astype(int)
    offsets = np.meshgrid(*(np.arange(-n, n + 1) for n in reach), indexing="ij")
    ball = np.linalg.norm(np.stack(offsets, axis=-1) * spacing, axis=-1) <= radius_mm
    out = np.zeros(mask.shape, dtype=np.uint8)
    for index, plane in enumerate(mask.astype(np.uint8)):
        for step, disk in enumerate(ball[reach[0] :].astype(np.uint8)):
            wide = cv2.dilate(plane, disk, borderType=cv2.BORDER_CONSTANT, borderValue=[beyond])
            for target in {index - step, index + step}.intersection(range(len(mask))):
                out[target] |= wide
    return out > 0
