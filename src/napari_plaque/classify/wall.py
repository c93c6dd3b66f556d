"""One artery as the classifiers see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_plaque.classify.surroundings import Surroundings
from napari_plaque.core.arrays import Floats, LabelArray, Mask
from napari_plaque.core.tissues import WALL
from napari_plaque.vessel.morphology import Morphology, measure_morphology


@dataclass(frozen=True, eq=False)
class Wall:
    """Normalized images (contrast first, NaN where missing) and the vessel labels they share.

    Features have one row per wall voxel, in array order, and are computed once.
    """

    images: Floats
    vessel: LabelArray
    spacing: Floats

    @cached_property
    def mask(self) -> Mask:
        return np.asarray(self.vessel == WALL)

    @cached_property
    def intensities(self) -> Floats:
        return self.images[:, self.mask].T

    @cached_property
    def morphology(self) -> Morphology:
        return measure_morphology(self.vessel, self.spacing)

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.images, self.vessel, self.spacing)
