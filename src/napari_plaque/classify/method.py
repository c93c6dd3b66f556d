"""A method is a choice of features and classifier, with parameters that are plain arrays."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from napari_plaque.classify.contours import ITERATIONS
from napari_plaque.classify.surroundings import Slab
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.progress import SILENT, Progress

Parameters: TypeAlias = Mapping[str, Array]
# A method may return this parameter: added to the log probabilities before tissues compete.
AREA_OFFSETS = "area_offsets"


class Method(NamedTuple):
    """`fit` takes features and classes 0, 1, ...; `score` gives log posteriors up to a constant.

    Features come a slab at a time, so that a large wall's are never all in memory. A method
    that `adapts` has its probabilities refined on each artery that it classifies.
    """

    slab_features: Callable[[Wall, Slab], Floats]
    fit: Callable[[Floats, Array, Progress], Parameters]
    score: Callable[[Parameters, Floats], Floats]
    contour_iterations: int = ITERATIONS
    voxels_per_artery: int | None = None
    adapts: bool = False

    def thinned(self, answers: LabelArray) -> LabelArray:
        """About as many of an artery's labels as are worth keeping, and 0 for the others.

        Every tissue is thinned alike, and none is lost.
        """
        total = np.count_nonzero(answers)
        if self.voxels_per_artery is None or total <= self.voxels_per_artery:
            return answers
        kept, rng = np.zeros_like(answers), np.random.default_rng(0)
        for label in np.unique(answers[answers > 0]):
            rows = np.flatnonzero(answers == label)
            count = -(-len(rows) * self.voxels_per_artery // total)
            kept[rng.choice(rows, count, replace=False)] = label
        return kept

    def pieces(self, wall: Wall, progress: Progress = SILENT) -> Iterator[tuple[slice, Floats]]:
        """Runs of rows, each with its features."""
        for slab, _ in progress.each(wall.surroundings.slabs):
            yield slab.rows, self.slab_features(wall, slab)

    def features(self, wall: Wall) -> Floats:
        return np.concatenate([found for _, found in self.pieces(wall)])

    def features_at(self, wall: Wall, chosen: Mask, progress: Progress = SILENT) -> Floats:
        """The features of the chosen wall voxels."""
        return np.concatenate([found[chosen[rows]] for rows, found in self.pieces(wall, progress)])
