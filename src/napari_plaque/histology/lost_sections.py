"""Gaps in the stack that the sections' numbers do not show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.progress import Progress
from napari_plaque.histology.initial_pose import SectionPose
from napari_plaque.histology.mri_fields import MriFields
from napari_plaque.histology.stack_search import STRETCH_SPREAD, USUAL_STRETCH, Stack

# Prices in log likelihood: of a gap, of one where the numbers have failed elsewhere, and of a
# section that is out of its order.
_GAP, _FURTHER_GAP, _STRAY = 4.0, 3.0, 6.0
# A section's place is doubted if another explanation comes this close.
_CLOSE = 2.0
_STEP_MM = 0.35
_STRETCHES = np.arange(0.95, 1.35, 0.025)
_LOST = np.arange(5)


class Gaps(NamedTuple):
    """For each section: how many are lost up to it, its position with them, and any doubt."""

    lost: Array
    positions: Floats
    doubtful: Mask
    stack: Stack


def find_gaps(
    anatomy: MriFields,
    poses: Sequence[SectionPose],
    positions: Floats,
    stack: Stack,
    progress: Progress,
) -> Gaps:
    """Each section is tried at other heights, and the stack is laid through the best of them."""
    step = float(np.median(np.diff(np.unique(positions))))
    count = round(np.clip(1.8 * step, 1, 6) / _STEP_MM)
    shifts = _STEP_MM * np.arange(-count, count + 1)
    alone = np.array([_costs_along(anatomy, pose, shifts) for pose, _ in progress.each(poses)])
    now, order = np.array([pose.plane[0] for pose in poses]), np.argsort(positions, kind="stable")
    # Rows are the stack's heights and stretches, and columns the counts of lost sections.
    offsets = np.arange(shifts[0], shifts[-1], _STEP_MM / 4)
    stretches = np.copysign(_STRETCHES, stack.stretch)
    offset, stretch = (each.reshape(-1, 1) for each in np.meshgrid(offsets, stretches))
    height = now[order[0]] + offset - stretch * positions[order[0]]
    moves = height + stretch * (positions[:, None, None] + step * _LOST) - now[:, None, None]
    costs = np.array(
        [
            np.interp(x, shifts, own, own.max(), own.max())
            for x, own in zip(moves, alone, strict=True)
        ]
    )
    prior = ((abs(stretch) - USUAL_STRETCH) / STRETCH_SPREAD) ** 2 / 2
    costs[order[0]] += np.where(_LOST == 0, prior, np.inf)
    totals = np.empty_like(costs)
    for price in (_GAP, _FURTHER_GAP):
        totals[order] = _least_totals(costs[order], price)
        best = totals[0].min(axis=1).argmin()
        lost = totals[:, best].argmin(axis=1)
        if not lost.any():
            break
    doubtful = np.zeros(len(poses), dtype=bool)
    for index, (total, own) in enumerate(zip(totals, alone, strict=True)):
        move, apart = moves[index, best, lost[index]], max(_STEP_MM, step / 2)
        other = total[abs(moves[index] - move) > apart].min(initial=np.inf) - total.min()
        stray = own[abs(shifts - move) > apart].min(initial=np.inf) - np.interp(move, shifts, own)
        doubtful[index] = min(other, stray + _STRAY) < _CLOSE
    found = Stack(float(height[best, 0]), float(stretch[best, 0]), stack.slopes)
    return Gaps(lost, positions + step * lost, doubtful, found)


def _costs_along(anatomy: MriFields, pose: SectionPose, shifts: Floats) -> Floats:
    """From its own height, which is the middle shift, the section follows the artery each way."""
    costs, middle = np.empty(len(shifts)), len(shifts) // 2
    for indices in (range(middle, -1, -1), range(middle + 1, len(shifts))):
        posed = pose.posed
        for index in indices:
            plane = pose.plane + np.array([shifts[index], 0, 0])
            posed = posed.settled(anatomy, plane, steps=2, softness=1)
            costs[index] = posed.cost
    return costs


def _least_totals(costs: Floats, price: float) -> Floats:
    """The whole stack's least cost with each section in each state: Viterbi's sums both ways."""
    more = _LOST[:, None] - _LOST
    jumps = np.where(more < 0, np.inf, price * np.sqrt(abs(more)))
    before, after = np.zeros((2, *costs.shape))
    for index in range(1, len(costs)):
        before[index] = ((before[index - 1] + costs[index - 1])[:, None] + jumps).min(axis=2)
        after[-index - 1] = ((after[-index] + costs[-index])[:, None] + jumps.T).min(axis=2)
    return np.asarray(before + costs + after)
