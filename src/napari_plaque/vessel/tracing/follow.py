"""Follow a lumen from slice to slice, up, down and into its branch."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.vessel.tracing.network import PIXEL_MM
from napari_plaque.vessel.tracing.patches import Lumen, Stack, lumens_in, patch_corner, patch_mask

LEAST_CERTAINTY = 0.7
# A lumen that is lost is sought on one more slice, and within this distance.
GAP_MM = 4.5
# A lumen that moves aside and grows by this factor must be this certain.
LEAP_GROWTH, LEAP_CERTAINTY = 1.4, 0.8
# A branch is this wide and this long, unless the stack ends first.
BRANCH_WIDTH_MM = 2.2
BRANCH_LENGTH_MM = 6.0
BRANCHES_TRIED = 5
# Over this length the branches part, and the lumen's area falls by this share or more.
FORK_LENGTH_MM = 16.0
FORK_NARROWING = 0.15
# The narrowing lies up to that length past the fork, and a branch is sought as far again past it.
WAY_BACK_MM = 2.5 * FORK_LENGTH_MM
# A branch is round, and moves sideways by at most this many mm per mm as it leaves the trunk.
BRANCH_ROUNDNESS = 0.7
STEEPEST_BRANCH = 1.5
SPOTS_BESIDE = 5
# Of a lumen that overlaps a known one, less than this share is the same vessel.
OWN_SHARE = 0.4


@dataclass
class Course:
    """The lumens of one artery. Thin slices are visited only every 2 mm or so.

    `fixed` are the reader's slices, to which nothing is added. `is_taken` tells which lumens
    belong to another artery.
    """

    stack: Stack
    fixed: Collection[int] = ()
    is_taken: Callable[[Lumen], bool] = lambda lumen: False
    lumens: dict[int, list[Lumen]] = field(default_factory=dict)
    visited: list[int] = field(default_factory=list)

    def follow(self, seeds: Sequence[Lumen], progress: Progress = SILENT) -> "Course":
        count, step = len(self.stack), self.stack.step
        regular = range(seeds[0].index % step, count, step)
        self.visited = sorted({0, count - 1, *regular, *self.fixed, *(s.index for s in seeds)})
        self._add(seeds)
        for seed, part in progress.each(seeds):
            for way, _ in part.each((-1, 1)):
                self._add(self._path(seed, way))
        return self

    def add_branch(self, grid: Grid, progress: Progress = SILENT) -> bool:
        """Whether a fork was found. There is one, toward the head; side branches are left out."""
        if any(len(self.lumens.get(index, ())) > 1 for index in self.fixed):
            return False
        headward = grid.directions[2, 0]
        ways = [int(np.sign(headward))] if grid.anatomical and abs(headward) > 0.5 else [1, -1]
        for starts in (self._proposed_starts, self._starts_beside):
            branches = [
                branch
                for way, _ in progress.each(ways)
                for branch in self._branches(starts(way), way)
            ]
            if branches:
                self._add(max(branches, key=_branch_score))
                return True
            progress = progress.part(1, 1)
        return False

    def _add(self, lumens: Sequence[Lumen] | None) -> None:
        for lumen in lumens or ():
            self.lumens.setdefault(lumen.index, []).append(lumen)

    def _beyond(self, index: int, way: int) -> list[int]:
        return [at for at in self.visited[::way] if (at - index) * way > 0]

    def _path(self, last: Lumen, way: int) -> list[Lumen] | None:
        """Up to where the lumen ends or joins a known one; None if a fixed slice denies it."""
        path: list[Lumen] = []
        skipped: list[int] = []
        for index in self._beyond(last.index, way):
            if len(skipped) > 1 and abs(index - last.index) * self.stack.spacing[0] > GAP_MM:
                break
            known = self.lumens.get(index, [])
            if index in self.fixed and not path and not skipped:
                break
            found = next(iter(self._candidates(last, index)), None)
            if index in self.fixed:
                return None if without(found or last, known, share=0.9) else path
            if found is None or self._is_leap(last, found):
                skipped.append(index)
                continue
            if (found := without(found, known)) is None:
                break
            path += [*(_between(last, found, at) for at in skipped), found]
            last, skipped = found, []
        return path

    def _is_leap(self, last: Lumen, found: Lumen) -> bool:
        """Whether a much wider lumen to the side is a neighbor: unclear, or leading elsewhere."""
        if found.area < LEAP_GROWTH * last.area or not without(last, [found], share=0.7):
            return False
        back = self._candidates(found, last.index)
        return found.certainty < LEAP_CERTAINTY or bool(back and without(last, back, share=0.7))

    def _candidates(self, lumen: Lumen, index: int) -> list[Lumen]:
        return [
            each
            for each in self.stack.following(lumen, index)
            if each.certainty >= LEAST_CERTAINTY and not self.is_taken(each)
        ]

    def _proposed_starts(self, way: int) -> list[Lumen]:
        """Lumens that a known one leads to, and that are not known yet."""
        starts = []
        for index, (trunk, *_) in self.lumens.items():
            for ahead in self._beyond(index, way)[:1]:
                if ahead in self.fixed or ahead not in self.lumens:
                    continue
                known, found = self.lumens[ahead], self._candidates(trunk, ahead)
                # What is left of the trunk beside the known lumen may lead to the other branch.
                rest = without(trunk, known, share=0.2)
                if rest and known[0].area < 0.8 * trunk.area:
                    found = [*found, *self._candidates(rest, ahead)]
                new = (without(each, known, share=0.25) for each in found)
                starts += [each for each in new if each and each.area < 1.3 * trunk.area]
        return sorted(starts, key=lambda each: -each.area * each.certainty)

    def _starts_beside(self, way: int) -> list[Lumen]:
        """Vessels beside the lumen just past where it narrows most, as it does at a fork."""
        lumens = [self.lumens[index][0] for index in sorted(self.lumens)[::way]]
        areas = np.array([each.area for each in lumens])
        reach = max(round(FORK_LENGTH_MM / 2 / self.stack.gap_mm), 1)
        trunks = np.array(
            [areas[max(at - reach, 0) : at + 1].max() for at in range(len(areas) - 1)]
        )
        losses = trunks - [areas[at + 1 :][:reach].mean() for at in range(len(trunks))]
        if not (losses > FORK_NARROWING * trunks).any():
            return []
        fork, starts = int(losses.argmax()), []
        for ahead in sorted({min(fork + step, len(lumens) - 1) for step in (reach, 2 * reach)}):
            lumen = lumens[ahead]
            corner = patch_corner(lumen.center)
            for spot in self.stack.round_spots(lumen.index, corner)[:SPOTS_BESIDE]:
                found = self.stack.at_click(lumen.index, spot)
                is_sized = found and found.width >= BRANCH_WIDTH_MM and found.area < trunks[fork]
                if found and is_sized and not self.is_taken(found):
                    starts.append(found)
        return [each for each in starts if each.index not in self.fixed]

    def _branches(self, starts: Sequence[Lumen], way: int) -> list[list[Lumen]]:
        tried: list[list[Lumen]] = []
        for start in starts:
            known = [each for path in tried for each in path if each.index == start.index]
            if len(tried) < BRANCHES_TRIED and without(start, [*known, *self.lumens[start.index]]):
                back = self._way_back(start, -way)
                onward = None if back is None else self._path(start, way)
                tried.append([] if back is None or onward is None else [*back[::-1], *onward])
        return list(filter(self._is_branch, tried))

    def _way_back(self, start: Lumen, way: int) -> list[Lumen] | None:
        """Followed back, a branch enters the trunk, while a vessel beside it stays beside it."""
        path, skipped = [start], list[int]()
        for index in self._beyond(start.index, way):
            known, found = self.lumens.get(index, []), self._candidates(path[-1], index)
            if found and not without(found[0], known, share=0.8):
                return path
            # An artery cannot begin nowhere: one that is lost beside the trunk came out of it.
            if not (found or skipped) and known and path[-1].roundness >= BRANCH_ROUNDNESS:
                reach_mm = STEEPEST_BRANCH * abs(index - path[-1].index) * self.stack.spacing[0]
                apart = np.linalg.norm(path[-1].center - known[0].center) * PIXEL_MM
                if apart <= known[0].width / 2 + reach_mm:
                    return path
            is_far = abs(index - start.index) * self.stack.spacing[0] > WAY_BACK_MM
            if is_far or index in self.fixed or not known or (skipped and not found):
                break
            if found:
                path += [*(_between(path[-1], found[0], at) for at in skipped), found[0]]
            skipped = [] if found else [index]
        return None

    def _is_branch(self, path: Sequence[Lumen]) -> bool:
        if not path or np.median([each.width for each in path]) < BRANCH_WIDTH_MM:
            return False
        length = abs(path[-1].index - path[0].index) * self.stack.spacing[0]
        return bool(length >= BRANCH_LENGTH_MM) or path[-1].index in (0, len(self.stack) - 1)


def _branch_score(path: Sequence[Lumen]) -> float:
    return sum(each.width * each.certainty**2 for each in path)


def without(lumen: Lumen, others: Sequence[Lumen], share: float = OWN_SHARE) -> Lumen | None:
    """The part of a lumen outside the others, if that is at least `share` of it."""
    corner = patch_corner(lumen.center)
    own, taken = patch_mask([lumen], corner), patch_mask(others, corner)
    if not (own & taken).any():
        return lumen
    # Opening removes the sliver that two outlines of one vessel leave.
    rest = cv2.morphologyEx((own & ~taken).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    for piece in lumens_in(rest.astype(np.float32), lumen.index, corner)[:1]:
        if piece.area >= share * lumen.area:
            return replace(piece, certainty=lumen.certainty)
    return None


def _between(first: Lumen, second: Lumen, index: int) -> Lumen:
    """A guess for a slice on which the lumen was not seen."""
    share = (index - first.index) / (second.index - first.index)
    moved = (share * (second.center - first.center)).round().astype(int)
    return Lumen(index, first.points + moved, certainty=0)
