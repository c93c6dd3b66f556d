"""Left or right, only where the geometry proves it."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats
from napari_plaque.core.volume import Volume
from napari_plaque.vessel.arteries import Artery, Side

# The two carotids lie at least this far apart; the branches of one never do.
OPPOSITE_SIDES_MM = 30.0
OFF_MIDLINE_MM = 10.0
NECK_WIDTH_MM = (70.0, 220.0)
AIR_SHARE_OF_TISSUE = 0.15


def find_sides(arteries: Sequence[Artery], image: Volume) -> list[Side]:
    """The side of each artery, from each other or else from the outline of the neck in `image`."""
    unknown: list[Side] = ["unknown"] * len(arteries)
    if not arteries or not image.grid.anatomical:
        return unknown
    places = np.array([artery.anchor[0] for artery in arteries])
    ordered = np.sort(places)
    wide_gaps = np.flatnonzero(np.diff(ordered) >= OPPOSITE_SIDES_MM)
    if len(wide_gaps) == 1:
        midline = float(ordered[wide_gaps[0] : wide_gaps[0] + 2].mean())
    elif (found := neck_midline(arteries[0].anchor, image)) is not None:
        midline = found
    else:
        return unknown
    # In LPS, x grows toward the patient's left.
    return [
        "unknown" if abs(offset) < OFF_MIDLINE_MM else "left" if offset > 0 else "right"
        for offset in places - midline
    ]


def neck_midline(point: Floats, image: Volume) -> float | None:
    """Patient x halfway between the skin on both sides of a point, if air shows beyond both."""
    grid = image.grid
    if abs(grid.directions[0, 2]) < 0.9:
        return None
    index, row, column = grid.map_patient_to_indices(point).round().astype(int)
    band = int(np.ceil(10 / grid.spacing[1]))
    rows = np.nan_to_num(
        image.data[index, max(row - band, 0) : row + band].astype(float), posinf=0, neginf=0
    )
    profile = ndimage.uniform_filter1d(rows.mean(axis=0), int(np.ceil(2 / grid.spacing[2])))
    near = int(np.ceil(20 / grid.spacing[2]))
    level = np.median(profile[max(column - near, 0) : column + near])
    air = profile.min()
    tissue = np.flatnonzero(profile - air > AIR_SHARE_OF_TISSUE * (level - air))
    if air < 0 or air > 0.3 * level or not tissue.size:
        return None
    ends = tissue[[0, -1]]
    width = np.ptp(ends) * grid.spacing[2]
    # A coil on one side only fades into noise, which is not the skin: skin is a step.
    step = int(np.ceil(5 / grid.spacing[2]))
    if ends[0] < step or ends[1] + step >= len(profile):
        return None
    rises = profile[ends + np.array([step, -step])] - profile[ends - np.array([step, -step])]
    if not NECK_WIDTH_MM[0] <= width <= NECK_WIDTH_MM[1] or rises.min() < 0.3 * level:
        return None
    return float(grid.map_indices_to_patient([index, row, ends.mean()])[0])
