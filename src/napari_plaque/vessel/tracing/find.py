"""Find the carotids with no click: round spots are followed as vessels, and anatomy chooses."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.vessel.sides import neck_midline
from napari_plaque.vessel.tracing.follow import Course, without
from napari_plaque.vessel.tracing.network import Network
from napari_plaque.vessel.tracing.patches import Lumen, Stack

SLICES_SEARCHED = 5
SPOTS_PER_SLICE = 24
VESSELS_FOLLOWED = 16
# A vessel that runs this far counts as running through the whole scan.
FULL_LENGTH_MM = 100.0
FORK_BONUS = 1.6
# From the midline: the vertebral arteries lie nearer, and the outer veins of the neck farther.
OFF_MIDLINE_MM = (12.0, 19.0, 34.0, 44.0)
SHEATH_MM = 5.0
VERTEBRAL_MM = 7.0
VEIN_SHARE = 0.3
# The carotids lie this far apart from side to side, and about equally far forward.
PAIR_MM = (30.0, 85.0)
PAIR_SKEW = 0.4
# To be taken, a vessel scores this much, and others on its side score under this share of it.
LEAST_SCORE = 0.2
LEAST_SCORE_ALONE = 0.35
RIVAL_SHARE = 0.8
SAME_SIDE_MM = 30.0


@dataclass(frozen=True, eq=False)
class Vessel:
    """A round spot, followed through the slices from `seed`."""

    seed: Lumen
    course: Course
    grid: Grid

    @cached_property
    def lumens(self) -> list[Lumen]:
        return [found[0] for found in self.course.lumens.values()]

    @cached_property
    def places(self) -> dict[int, Floats]:
        """The patient point of its middle on each slice."""
        return {
            each.index: self.grid.map_indices_to_patient(self._voxel(each)) for each in self.lumens
        }

    @cached_property
    def middle(self) -> Floats:
        return np.asarray(np.median(list(self.places.values()), axis=0))

    @cached_property
    def width(self) -> float:
        """Of its wider part, which a stenosis leaves alone."""
        return float(np.percentile([each.width for each in self.lumens], 70))

    @cached_property
    def roundness(self) -> float:
        return float(np.percentile([each.roundness for each in self.lumens], 60))

    @property
    def click(self) -> Floats:
        return self._voxel(self.seed)

    @cached_property
    def likeness(self) -> float:
        """From 0 to 1: a carotid is long, clear, round, and wider than a vertebral artery."""
        stack = self.course.stack
        full = min(len(self.course.visited), FULL_LENGTH_MM / stack.gap_mm)
        clear = np.interp([each.certainty for each in self.lumens], (0.7, 0.92), (0, 1)).sum()
        return float(
            min(clear / full, 1)
            * np.interp(self.width, (2.8, 4.4, 8.5, 10.5), (0, 1, 1, 0))
            * np.interp(self.roundness, (0.6, 0.92), (0, 1))
        )

    def offset_to(self, other: "Vessel") -> Floats:
        """The patient vector to the other, on the slices that they share if there are any."""
        if shared := self.places.keys() & other.places.keys():
            return np.asarray(np.median([other.places[at] - self.places[at] for at in shared], 0))
        return np.asarray(other.middle - self.middle)

    def joins(self, other: "Vessel") -> bool:
        return any(
            not without(each, first.course.lumens.get(each.index, ()))
            for first, second in ((self, other), (other, self))
            for each in second.lumens
        )

    def _voxel(self, lumen: Lumen) -> Floats:
        return np.array([lumen.index, *lumen.center * self.course.stack.zoom])


def find_carotids(reference: Volume, progress: Progress = SILENT) -> list[Floats]:
    """A (slice, row, column) of upright `reference` in each carotid that is found beyond doubt."""
    vessels = find_vessels(reference, progress.part(0, 0.8))
    scores = score_vessels(vessels, reference, progress.part(0.8, 1))
    likely = [each for each in vessels if scores[each] >= LEAST_SCORE]
    pairs = [pair for pair in combinations(likely, 2) if _is_pair(*pair)]
    alone = [(each,) for each in likely if scores[each] >= LEAST_SCORE_ALONE]
    best = max([*pairs, *alone], key=lambda some: sum(scores[each] for each in some), default=())
    reach = SAME_SIDE_MM if len(best) == 2 else np.inf

    def has_rival(chosen: Vessel) -> bool:
        return any(
            scores[other] >= RIVAL_SHARE * scores[chosen]
            and np.hypot(*chosen.offset_to(other)[:2]) < reach
            and not (chosen.joins(other) or _is_vertebral(other, chosen))
            for other in vessels
            if other not in best
        )

    # From right to left, as arteries are numbered.
    return [x.click for x in sorted(best, key=lambda each: each.middle[0]) if not has_rival(x)]


def score_vessels(
    vessels: list[Vessel], reference: Volume, progress: Progress = SILENT
) -> dict[Vessel, float]:
    """How much each is like a carotid: in itself, by its fork, and by where it lies."""
    found = [neck_midline(each.middle, reference) for each in vessels if reference.grid.anatomical]
    known = [each for each in found if each is not None]
    midline = float(np.median(known)) if known else None
    scores = {}
    for vessel, _ in progress.each(vessels):
        score = vessel.likeness
        if midline is not None:
            score *= float(np.interp(abs(vessel.middle[0] - midline), OFF_MIDLINE_MM, (0, 1, 1, 0)))
        has_fork = score * FORK_BONUS > LEAST_SCORE and vessel.course.add_branch(reference.grid)
        scores[vessel] = score * (FORK_BONUS if has_fork else 1)
    arteries = [each for each in vessels if scores[each] >= LEAST_SCORE / 2]
    return {
        each: score * VEIN_SHARE if any(_is_vein_of(each, x, midline) for x in arteries) else score
        for each, score in scores.items()
    }


def _is_vein_of(vein: Vessel, artery: Vessel, midline: float | None) -> bool:
    """The jugular vein lies against the carotid, farther out, and is wider and less round."""
    offset = artery.offset_to(vein)
    gap = np.hypot(*offset[:2]) - (vein.width + artery.width) / 2
    is_outside = midline is None or offset[0] * np.sign(vein.middle[0] - midline) > artery.width / 2
    is_flatter = vein.width > artery.width and vein.roundness < artery.roundness - 0.05
    return bool(gap < SHEATH_MM and is_outside and is_flatter and not vein.joins(artery))


def _is_vertebral(other: Vessel, carotid: Vessel) -> bool:
    """A vertebral artery can be as wide and round as the internal carotid, but lies behind it."""
    across, behind = carotid.offset_to(other)[:2]
    return bool(other.grid.anatomical and behind > max(VERTEBRAL_MM, abs(across)))


def _is_pair(first: Vessel, second: Vessel) -> bool:
    offset = first.offset_to(second)
    across, forward = np.abs(offset[:2]) if first.grid.anatomical else (np.hypot(*offset[:2]), 0)
    return bool(PAIR_MM[0] <= across <= PAIR_MM[1] and forward <= PAIR_SKEW * across)


def find_vessels(reference: Volume, progress: Progress = SILENT) -> list[Vessel]:
    stack = Stack(Network(), [reference.data], reference.grid.spacing)
    middles = (np.arange(SLICES_SEARCHED) + 0.5) / SLICES_SEARCHED * len(stack)
    slices = np.unique(middles // stack.step * stack.step).astype(int).tolist()
    size = np.ceil(reference.grid.shape[1:] / stack.zoom).astype(int).tolist()
    seeds = [
        lumen
        for index, _ in progress.part(0, 0.4).each(slices)
        for spot in stack.round_spots(index, np.zeros(2), size)[:SPOTS_PER_SLICE]
        if (lumen := stack.at_click(index, spot)) and 3 < lumen.width < 11
    ]
    seeds.sort(key=lambda each: -(each.certainty**4) * each.roundness * min(each.width, 5))
    vessels: list[Vessel] = []
    for seed, _ in progress.part(0.4, 1).each(seeds):
        known = [each for one in vessels for each in one.course.lumens.get(seed.index, ())]
        if len(vessels) < VESSELS_FOLLOWED and without(seed, known):
            vessels.append(Vessel(seed, Course(stack).follow([seed]), reference.grid))
    return vessels
