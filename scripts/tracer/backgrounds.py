"""Real MRI to draw arteries into. Only images whose license allows it, and never a carotid."""

import csv
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from napari_plaque import read_volume
from napari_plaque.core.orientation import reorder, stored_index, upright

# Each file, how often it is drawn, and the points that say where its carotids run.
SOURCES = (
    ("necks/rescan-a1/GRE.nii.gz", 3, "necks/rescan-a1/points.csv"),
    ("necks/rescan-a2/GRE.nii.gz", 3, "necks/rescan-a1/points.csv"),
    ("necks/t1-3d/T1.nii.gz", 4, "necks/t1-3d/points.csv"),
    ("brain-raw/study1_T2W.nii.gz", 2, None),
    ("brain-raw/study1_T1W.nii.gz", 2, None),
    ("brain-raw/study1_FLAIR.nii.gz", 1, None),
)
# On every slice, all that lies this near to the course of a carotid is left out.
CAROTID_REACH_MM = 14.0


class Background:
    def __init__(self, image: Path, points: Path | None):
        stored = read_volume(image)
        volume = reorder(stored, upright(stored.grid).directions)
        self.data, self.spacing = volume.data.astype(np.float32), volume.grid.spacing
        self.near_carotid = np.zeros(self.data.shape[1:], dtype=bool)
        if points:
            for row in csv.DictReader(points.read_text().splitlines()):
                if row["vessel"] in ("common", "branch"):
                    at = stored_index(
                        stored.grid, *(int(row[k]) for k in ("column", "row", "slice"))
                    )
                    at = volume.grid.map_patient_to_indices(stored.grid.map_indices_to_patient(at))
                    self.near_carotid[round(at[1]), round(at[2])] = True
            away = ndimage.distance_transform_edt(~self.near_carotid, self.spacing[1:])
            self.near_carotid = away < CAROTID_REACH_MM
        smooth = ndimage.uniform_filter(self.data[:, ::4, ::4], (1, 9, 9))
        self.places = np.argwhere(smooth > 0.6 * smooth.mean()) * (1, 4, 4)

    def cut(self, rng, z_mm, size, pixel_mm):
        """Slices at these heights, turned and scaled at random."""
        while True:
            index, row, column = self.places[rng.integers(len(self.places))]
            step = pixel_mm / self.spacing[1] * rng.uniform(0.7, 1.3)
            turn = cv2.getRotationMatrix2D((size / 2, size / 2), rng.uniform(0, 360), step)
            turn[:, 2] += column - size / 2, row - size / 2

            def sample(image, turn=turn, how=cv2.INTER_CUBIC):
                flags = how | cv2.WARP_INVERSE_MAP
                return cv2.warpAffine(
                    image, turn, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT
                )

            if not sample(self.near_carotid.view(np.uint8), how=cv2.INTER_NEAREST).any():
                break
        slices = (index + z_mm / self.spacing[0]).round().astype(int).clip(0, len(self.data) - 1)
        cut = np.stack([sample(self.data[at]) for at in slices]).clip(min=0)
        return cut / max(cut.mean(), 1e-6)


def load_backgrounds(folder: Path):
    return [
        background
        for image, count, points in SOURCES
        for background in [Background(folder / image, points and folder / points)] * count
    ]
