"""A wall with all that a stroke leaves unchanged, so that the next stroke is answered at once."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple, TypeAlias

import numpy as np

from napari_plaque.classify.contours import QUICK_ITERATIONS, compete, softmax
from napari_plaque.classify.discriminant import log_likelihoods
from napari_plaque.classify.methods import METHODS
from napari_plaque.classify.mixture import LEAST, Mixture
from napari_plaque.classify.model import Model
from napari_plaque.classify.scribbles import ScribbleModel, Voxels, fit_scribbles, join
from napari_plaque.classify.surroundings import Slab, unit_voxels
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.progress import SILENT, Progress

# The case's say against the model.
SAY = 0.4
ADAPTING_VOXELS = 8000
# By slice of the wall: one byte for each of its voxels, which is a label, or 0 if not painted.
Strokes: TypeAlias = Mapping[int, bytes]
SAMPLE_VOXELS = 1000
PAINTED_PER_TISSUE_AND_SLICE = 200
# Contours settle in about one iteration for each pixel of this length.
BORDER_TRAVEL_MM = 2.0


def adapted_probabilities(model: Model, wall: Wall, progress: Progress) -> Floats:
    """Like `Model.probabilities`, but fitted to the case at hand, with no help from the reader.

    A tissue varies less within one subject than between subjects. So the voxels that the model
    gives a tissue show how it looks in this case, and that decides the doubtful ones.
    """

    def opinion(features: Floats) -> Floats:
        scores = METHODS[model.card.method].score(model.parameters, features)
        return softmax(np.ascontiguousarray(scores.T), axis=0)

    around = wall.surroundings
    sample = around.sample(ADAPTING_VOXELS, progress.part(0, 0.1))
    mixture, shares = Mixture(sample), opinion(sample)
    gaussians = mixture.gaussians(shares)
    log_shares = np.log(shares.sum(axis=1, keepdims=True) + LEAST)
    found = np.empty((len(shares), around.slabs[-1].rows.stop), dtype=np.float32)
    for slab, _ in progress.part(0.1, 1).each(around.slabs):
        features = around.features(slab)
        own = softmax(log_likelihoods(gaussians, features, mixture.columns).T + log_shares, axis=0)
        blend = SAY * np.log(own + LEAST) + (1 - SAY) * np.log(opinion(features) + LEAST)
        found[:, slab.rows] = softmax(blend, axis=0)
    return found.T


class Posterior(NamedTuple):
    """One row per wall voxel: the posterior, and what the competing contours made of it."""

    probabilities: Floats
    memberships: Floats


class WallClassifier:
    """Works a slab at a time, so that one slice comes out exactly as in the whole.

    `corner` is the wall's first voxel in the case, which keeps one artery's strokes off another.
    """

    def __init__(
        self,
        wall: Wall,
        model: Model | None,
        progress: Progress = SILENT,
        corner: Sequence[int] = (0, 0, 0),
    ) -> None:
        self._stored, self.model = wall, model
        corner_mm, wall = np.multiply(corner, wall.spacing), wall.working
        self.wall = wall
        self._corner = (corner_mm / wall.spacing / unit_voxels(wall.spacing)).astype(np.float32)
        none = np.empty((wall.surroundings.slabs[-1].rows.stop, 0), dtype=np.float32)
        if model and METHODS[model.card.method].adapts:
            self._prior = adapted_probabilities(model, wall, progress)
        else:
            self._prior = model.probabilities(wall, progress) if model else none
        self._painted: dict[int, tuple[bytes, Voxels, LabelArray]] = {}

    def labels(self, scribbles: ScribbleModel | None) -> list[int]:
        return scribbles.labels if scribbles else self.model.labels if self.model else []

    def classify(self, scribbles: ScribbleModel | None, progress: Progress = SILENT) -> Posterior:
        shape = len(self._prior), len(self.labels(scribbles))
        # Tissue by tissue in memory, as they are computed and as they are read.
        whole = Posterior(*(np.empty(shape, np.float32, order="F") for _ in Posterior._fields))
        for slab, _ in progress.each(self.wall.surroundings.slabs):
            for target, found in zip(whole, self._classify(slab, scribbles), strict=True):
                target[slab.rows] = found
        return Posterior(*map(self._stored.from_working, whole))

    def classify_slice(self, scribbles: ScribbleModel | None, index: int) -> LabelArray:
        """The label of each wall voxel of one slice, which must have some."""
        if self._stored.resampled:
            weights = self._stored.interpolation[np.nonzero(self._stored.mask)[0] == index]
            found = np.zeros((weights.shape[1], len(self.labels(scribbles))), np.float32)
            for slab in self.wall.surroundings.slabs:
                if weights[:, slab.rows].nnz:
                    found[slab.rows] = self._classify(slab, scribbles).memberships
            found = weights @ found
        else:
            slab, rows = self.wall.surroundings.locate(index)
            found = self._classify(slab, scribbles).memberships[rows]
        return np.asarray(np.take(self.labels(scribbles), found.argmax(axis=1)), dtype=np.uint8)

    def carried(self, strokes: Strokes) -> Strokes:
        """The strokes on the voxels that are classified."""
        if not (strokes and self._stored.resampled):
            return strokes
        counts = self._stored.mask.sum(axis=(1, 2)).tolist()
        said = b"".join(strokes.get(index, bytes(count)) for index, count in enumerate(counts))
        labels = self._stored.to_working(np.frombuffer(said, np.uint8))
        planes = np.split(labels, self.wall.mask.sum(axis=(1, 2)).cumsum())
        return {index: plane.tobytes() for index, plane in enumerate(planes) if plane.any()}

    @cached_property
    def sample(self) -> Voxels:
        """Spread evenly over the wall."""
        slabs, rows = self.wall.surroundings.spread(SAMPLE_VOXELS)
        return join([self._voxels(slab).chosen(rows) for slab in slabs])

    def painted(self, index: int, said: bytes) -> tuple[Voxels, LabelArray]:
        """The painted voxels of a slice and their labels, thinned out where there are many."""
        if (kept := self._painted.get(index)) is None or kept[0] != said:
            labels = np.frombuffer(said, dtype=np.uint8)
            groups = (np.flatnonzero(labels == each) for each in np.unique(labels[labels > 0]))
            chosen = np.concatenate(
                [group[:: 1 + len(group) // PAINTED_PER_TISSUE_AND_SLICE] for group in groups]
            )
            slab, rows = self.wall.surroundings.locate(index)
            voxels = self._voxels(slab).chosen(rows.start + chosen)
            kept = self._painted[index] = said, voxels, labels[chosen]
        return kept[1:]

    def _voxels(self, slab: Slab) -> Voxels:
        features, places = self.wall.surroundings.described(slab)
        return Voxels(features, places + self._corner, self._prior[slab.rows])

    def _classify(self, slab: Slab, scribbles: ScribbleModel | None) -> Posterior:
        found = scribbles.probabilities(self._voxels(slab)) if scribbles else self._prior[slab.rows]
        mask, spacing = self.wall.mask[slab.slices], self.wall.spacing
        if self.model:
            return Posterior(
                found, self.model.memberships(found, mask, spacing, self.labels(scribbles))
            )
        iterations = min(ceil(BORDER_TRAVEL_MM / spacing[1:].min()), QUICK_ITERATIONS)
        return Posterior(found, compete(found, mask, spacing, iterations=iterations))


def learn_from_strokes(
    classifiers: Sequence[WallClassifier], strokes: Sequence[Strokes], progress: Progress = SILENT
) -> ScribbleModel:
    """One scribbles for all the arteries of a case, from the strokes on any of them."""
    slices = [
        (classifier, *each)
        for classifier, own in zip(classifiers, strokes, strict=True)
        for each in classifier.carried(own).items()
    ]
    voxels, said = [], []
    for (classifier, index, labels), _ in progress.each(slices):
        found = classifier.painted(index, labels)
        voxels.append(found[0])
        said.append(found[1])
    sample = join([each.sample for each in classifiers])
    sample = sample.chosen(slice(None, None, 1 + len(classifiers) // 3))
    return fit_scribbles(join(voxels), np.concatenate(said), sample, classifiers[0].labels(None))
