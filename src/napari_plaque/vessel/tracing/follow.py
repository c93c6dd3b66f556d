"""Follow lumens from slice to slice, up, down and into branches."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.progress import Progress
from napari_plaque.vessel.tracing.lumen import Lumen, outline_lumen
from napari_plaque.vessel.tracing.masks import distance_from, distance_to, highest_place

# A lumen that continues the artery may be fainter than one that adds to it.
LEAST_CLOSURE, BRANCH_CLOSURE = 0.65, 0.75
LEAST_LEVEL, BRANCH_LEVEL = 0.65, 0.78
# A second lumen this many times larger than the one it leaves is mostly a leak into dark fat.
SWELLING, SWOLLEN_CLOSURE = 3.0, 0.9
# Radii of the least blood that continues a lumen, that forks off within it, and beside it.
SEED_MM = 0.45
FORK_MM = 0.55
BRANCH_MM = 1.0
MOST_LUMENS = 3
LEAST_OVERLAP = 0.3
# Sideways mm per mm along the stack.
DRIFT = 0.5
# An artery may be lost for this long, or for one slice, and be found again.
GAP_MM = 3.0


@dataclass(frozen=True, eq=False)
class Course:
    """The lumens found so far. `closure` is that of each slice's least clear one; 0 at a break."""

    blood: Floats
    spacing: Floats
    lumen: Mask
    closure: Floats
    settled: Mask
    _outlined: dict[int, list[Mask]] = field(default_factory=lambda: defaultdict(list))

    def begin(self, start: Mask) -> None:
        """Outline the lumens of `start` on this blood map, or else keep them as they are."""
        for index in np.flatnonzero(start.any(axis=(1, 2)) & ~self.settled).tolist():
            for piece in _pieces(start[index]):
                self._extend(piece, index, 0)
            if not (self.lumen[index] & start[index]).any():
                self.lumen[index], self.closure[index] = start[index], 0

    def follow(self, progress: Progress) -> None:
        """Down, up and down again: a branch is only met on the way back from the common."""
        count = len(self.lumen)
        reach = 1 + max(1, int(GAP_MM / self.spacing[0]))
        for step, sweep in progress.each((-1, 1, -1)):
            order = range(count)[::step]
            for position, index in enumerate(order):
                sweep.report(position / count)
                # Each branch on its own, so that a tight stenosis is not given up for a wide one.
                for piece in _pieces(self.lumen[index]):
                    for target in order[position + 1 : position + 1 + reach]:
                        if self._extend(piece, target, abs(target - index)):
                            break
                        self.closure[[index, target]] = 0

    def drop_dead_ends(self, start: Mask) -> None:
        """Remove lumens that run into a settled slice where it has none, back to their source."""
        count = len(self.lumen)
        for index in np.flatnonzero(self.settled & self.lumen.any(axis=(1, 2))).tolist():
            for order in (range(index, count), range(index, -1, -1)):
                for last, target in pairwise(order):
                    known, found = self.lumen[last], self._outlined[target]
                    near = distance_to(known, self.spacing[1:]) <= DRIFT * self.spacing[0]
                    kept = [
                        mask
                        for mask in found
                        if _overlaps(mask, near, known) or (mask & start[target]).any()
                    ]
                    if len(kept) in (0, len(found)):
                        break
                    self._outlined[target], self.lumen[target] = kept, np.any(kept, axis=0)

    def _extend(self, known: Mask, target: int, slices_away: int) -> bool:
        """Add what continues one known lumen on another slice, and say whether anything does."""
        if self.settled[target]:
            return True
        pixel = self.spacing[1:]
        drift = DRIFT * slices_away * self.spacing[0]
        box = _surroundings(known, pixel)
        known, found, blood = known[box], self.lumen[target][box], self.blood[target][box]
        near = distance_to(known, pixel) <= drift
        depth = ndimage.gaussian_filter(distance_to(blood < 0.6, pixel), 0.2 / pixel)
        untried = near & ~found
        for _ in range(MOST_LUMENS):
            goes_on = _goes_on(known, near, found)
            least = np.where(known, FORK_MM, BRANCH_MM) if goes_on else SEED_MM
            room = depth * (untried & ~found & (depth >= least))
            if not room.any():
                return goes_on
            seed = highest_place(room * (1 + known), pixel)
            untried &= distance_from(seed, room.shape, pixel) > room.max()
            lumen = outline_lumen(blood, pixel, seed)
            if _continues(lumen, near, known, goes_on):
                if ndimage.label(found | lumen.mask)[1] > MOST_LUMENS:
                    break
                found |= lumen.mask
                self._outlined[target].append(np.zeros_like(self.lumen[target]))
                self._outlined[target][-1][box] = lumen.mask
                self.closure[target] = min(self.closure[target], lumen.closure)
        return _goes_on(known, near, found)


def _pieces(mask: Mask) -> list[Mask]:
    numbered, count = ndimage.label(mask)
    return [numbered == number for number in range(1, count + 1)]


def _goes_on(known: Mask, near: Mask, found: Mask) -> bool:
    return bool((found & known).any() or (found & near).sum() > LEAST_OVERLAP * known.sum())


def _surroundings(mask: Mask, pixel: Floats) -> tuple[slice, ...]:
    places, margin = np.argwhere(mask), np.ceil(7 / pixel).astype(int)
    return tuple(map(slice, (places.min(0) - margin).clip(0), places.max(0) + margin))


def _continues(lumen: Lumen, near: Mask, known: Mask, goes_on: bool) -> bool:
    is_new = goes_on and (lumen.mask & known).sum() < 0.5 * lumen.mask.sum()
    is_swollen = is_new and lumen.mask.sum() > SWELLING * known.sum()
    return bool(
        lumen.is_tubular
        and (not is_swollen or lumen.closure >= SWOLLEN_CLOSURE)
        and lumen.closure >= (BRANCH_CLOSURE if is_new else LEAST_CLOSURE)
        and lumen.level >= (BRANCH_LEVEL if is_new else LEAST_LEVEL)
        and _overlaps(lumen.mask, near, known)
    )


def _overlaps(mask: Mask, near: Mask, known: Mask) -> bool:
    return bool((mask & near).sum() > LEAST_OVERLAP * min(mask.sum(), 1.5 * known.sum()))
