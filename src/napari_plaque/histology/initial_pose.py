"""One section's turn and mirroring on a plane, and how sure that choice is."""

from dataclasses import dataclass

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import map_points
from napari_plaque.histology.mri_fields import TEXTURE, MriFields
from napari_plaque.histology.sample_points import PosedPoints, SamplePoints
from napari_plaque.histology.stack_search import PlaneShapes, every_start
from napari_plaque.register.engine import Transform

# Two poses are rivals if their points lie this far apart.
DISTINCT_MM = 0.7
# The outlines of a turn are plausible up to this misfit beyond twice the best.
_PLAUSIBLE = 0.05
_SECTORS = 12


@dataclass(frozen=True, eq=False)
class SectionPose:
    """One section on its plane. `lead` is by how much its cost beats any other turn or mirror.

    `unedited_lead` is by how much another pose beats it once the user's choices are set aside.
    """

    posed: PosedPoints
    plane: Floats
    lead: float
    height_error_mm: float = 0.0
    unedited_lead: float = 0.0


def find_section_pose(
    anatomy: MriFields, samples: SamplePoints, plane: Floats, each_side: int = 3
) -> SectionPose:
    """The best of the section's likely turns and mirror images on a plane."""
    section = samples.section
    starts = _likely_starts(anatomy, samples, plane, each_side)
    if len(section.pairs) >= 2:
        places = map_points(np.linalg.inv(anatomy.frame), section.pairs[:, 2:])[:, :2]
        starts += [_through(samples, places, mirror) for mirror in (1, -1)]
    if section.mirrored is not None:
        starts = [each for each in starts if _is_mirrored(samples, each) == section.mirrored]
    tried = [
        PosedPoints.at(samples, _fitted(samples, start)).settled(anatomy, plane) for start in starts
    ]
    best = min(tried, key=lambda posed: posed.cost)
    rivals = [each for each in tried if gap(each.flat, best.flat) > DISTINCT_MM]
    leads = [_lead(best, rival) for rival in rivals]
    return SectionPose(best, plane, min(leads, default=np.inf))


def unedited_lead(anatomy: MriFields, pose: SectionPose, unedited: SamplePoints) -> float:
    """By how much the images favor the pose that the section takes when left to itself."""
    free, told = find_section_pose(anatomy, unedited, pose.plane).posed, pose.posed
    ours, theirs = (affine_between(x.samples.pixels, x.flat) for x in (free, told))
    if gap(*(each.map_points(unedited.pixels) for each in (ours, theirs))) <= DISTINCT_MM:
        return 0.0
    middle = unedited.pixels.mean(axis=0)
    sums, costs = [], []
    for posed in (free, told):
        # The landmarks' own cost is left out, as only one of the two pays it.
        sums.append(_by_sector(posed.samples.pixels - middle, posed.shares))
        costs.append(float(posed.shares.sum() + posed.amounts @ posed.amounts / 2))
    return _less_error(costs[1] - costs[0], sums[1] - sums[0], unedited)


def affine_between(source: Floats, target: Floats) -> Transform:
    """As the engine's landmark fit, without leaving each of hundreds of points out in turn."""
    rows = np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), target)[0].T
    return Transform.linear(np.vstack([rows, [0, 0, 1]]))


def gap(first: Floats, second: Floats) -> float:
    return float(np.linalg.norm(first - second, axis=1).mean())


def _likely_starts(
    anatomy: MriFields, samples: SamplePoints, plane: Floats, each_side: int
) -> list[Floats]:
    """The turns that the outlines favor and, as a round vessel favors none, the texture's."""
    starts, misfits = every_start(samples, PlaneShapes(anatomy, plane[None]))
    plausible = misfits < 2 * misfits.min(axis=1, keepdims=True) + _PLAUSIBLE
    flat = starts[plausible][:, samples.kinds[2]][:, ::2]
    points = map_points(anatomy.frame, np.dstack([flat, plane[0] + flat @ plane[1:]]))
    left_over = np.full(misfits.shape, np.inf)
    left_over[plausible] = [
        samples.blend(each, slice(None, None, 2))[1].var()
        for each in anatomy.values(points, TEXTURE)
    ]
    chosen = []
    for turns, misfit, left in zip(starts, misfits, left_over, strict=True):
        best = _dips(misfit)[:each_side]
        for turn in _dips(left)[:each_side]:
            if all(gap(turns[turn], turns[other]) > DISTINCT_MM for other in best):
                best.append(turn)
        chosen += list(turns[best])
    return chosen


def _dips(costs: Floats) -> list[int]:
    """Local minima around the circle, the deepest first."""
    lowest = (costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)) & np.isfinite(costs)
    return sorted(np.flatnonzero(lowest).tolist(), key=costs.__getitem__)


def _lead(best: PosedPoints, rival: PosedPoints) -> float:
    """The difference in cost, less its standard error between sectors of the wall (Vuong's test).

    A lead that one side of the section gives and another takes away is worth little.
    """
    by_sector = _by_sector(best.samples.shape, rival.shares - best.shares)
    return _less_error(rival.cost - best.cost, by_sector, best.samples)


def _by_sector(places: Floats, shares: Floats) -> Floats:
    return np.histogram(np.angle(places @ [1, 1j]), _SECTORS, (-np.pi, np.pi), weights=shares)[0]


def _less_error(lead: float, by_sector: Floats, samples: SamplePoints) -> float:
    # Where no other section vouches for the mix of contrasts, each pose picks what flatters it.
    errors = 2 if samples.usual_blend is None else 1
    return max(0, lead - errors * float(by_sector.std(ddof=1) * _SECTORS**0.5))


def _through(samples: SamplePoints, places: Floats, mirror: int) -> Floats:
    """The similarity that takes the section's landmarks to these places."""
    ours, theirs = samples.pixels @ [1, mirror * 1j], places @ [1, 1j]
    marks = ours[samples.kinds[3]]
    turn = np.vdot(marks - marks.mean(), theirs) / (np.var(marks) * len(marks) + 1e-9)
    laid = theirs.mean() + (turn or 1) * (ours - marks.mean())
    return np.column_stack([laid.real, laid.imag])


def _fitted(samples: SamplePoints, start: Floats) -> Floats:
    """The probes' shape, which a photograph has freed of its warp, in the start's pose."""
    ours, theirs = samples.shape - samples.shape.mean(axis=0), start - start.mean(axis=0)
    left, strengths, right = np.linalg.svd(ours.T @ theirs)
    size = samples.usual_size_mm or strengths.sum() / (ours**2).sum()
    return np.asarray(start.mean(axis=0) + size * ours @ left @ right)


def _is_mirrored(samples: SamplePoints, flat: Floats) -> bool:
    return affine_between(samples.pixels, flat).mirrored
