"""One artery as the classifiers see it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import ndimage, sparse

from napari_plaque.classify.surroundings import Surroundings
from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.tissues import WALL
from napari_plaque.vessel.morphology import Morphology, measure_morphology


@dataclass(frozen=True, eq=False)
class Wall:
    """Normalized images (contrast first, NaN where missing) and the vessel labels they share.

    Features have one row per wall voxel, in array order, and are computed once. `resampled` is the
    same wall in a model's voxels, if those differ; its `start` is its first voxel in this one's.
    """

    images: Floats
    vessel: LabelArray
    spacing: Floats
    resampled: "Wall | None" = None
    start: Floats | float = 0.0

    @property
    def working(self) -> "Wall":
        """The wall to learn from and to classify."""
        return self.resampled or self

    def copy(self) -> "Wall":
        """One that shares no computed features, so that they go when it does."""
        return replace(self, resampled=self.resampled and self.resampled.copy())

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

    def from_working(self, values: Floats) -> Floats:
        """Rows of the working wall, interpolated at this one's voxels."""
        return np.asarray(self.interpolation @ values) if self.resampled else values

    def to_working(self, labels: LabelArray) -> LabelArray:
        """One label for each of this wall's voxels, carried to the working one's."""
        if not self.resampled:
            return labels
        carried: LabelArray = labels[self._sources]
        # A stroke that is finer than the working voxels must not fall between them.
        if (lost := (labels > 0) & ~np.isin(labels, carried)).any():
            carried[np.ravel(self.interpolation[lost].argmax(axis=1))] = labels[lost]
        return carried

    @cached_property
    def interpolation(self) -> sparse.csr_array:
        """The weights of `from_working`."""
        working = self.working
        places = (np.argwhere(self.mask) - working.start) * self.spacing / working.spacing
        below, share = np.divmod(places.round(4), 1)
        corners = np.array(list(product((0, 1), repeat=3)))[:, None]
        weights = np.where(corners, share, 1 - share).prod(axis=2).astype(np.float32)
        corner, rows = np.nonzero(weights)
        columns = working._nearest_rows(below[rows] + corners[corner, 0])
        shape = len(places), np.count_nonzero(working.mask)
        return sparse.csr_array((weights[corner, rows], (rows, columns)), shape)

    @cached_property
    def _sources(self) -> Array:
        working = self.working
        places = np.argwhere(working.mask) * working.spacing / self.spacing + working.start
        return self._nearest_rows(np.floor(places + 0.5))

    def _nearest_rows(self, voxels: Floats) -> Array:
        nearest = ndimage.distance_transform_edt(
            ~self.mask, self.spacing, return_distances=False, return_indices=True
        )
        inside = voxels.astype(int).clip(0, np.subtract(self.mask.shape, 1))
        rows = self.mask.cumsum(dtype=np.int32).reshape(self.mask.shape) - 1
        return np.asarray(rows[tuple(nearest[:, *inside.T])])
