"""The pose of the whole stack in the MRI: its position, direction, tilt and shrinkage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import map_points
from napari_plaque.core.least_squares import Linearization, gauss_newton
from napari_plaque.core.progress import Progress
from napari_plaque.histology.initial_pose import (
    DISTINCT_MM,
    SectionPose,
    affine_between,
    find_section_pose,
    gap,
)
from napari_plaque.histology.lost_sections import Gaps, find_gaps
from napari_plaque.histology.mri_fields import TEXTURE, MriFields
from napari_plaque.histology.quality import CLEAR_LEAD
from napari_plaque.histology.sample_points import PosedPoints, SamplePoints
from napari_plaque.histology.stack_search import STRETCH_SPREAD, USUAL_STRETCH, Stack, likely_stacks

# How far a cut may lie from where the spacing puts it.
CUT_ERROR_MM = 0.07
_SLOPE_SPREAD = 0.2
_CANDIDATES = 4
# The fit ends when no point 4 mm from the axis moves further than this along it.
_SETTLED_MM = 0.005


@dataclass(frozen=True, eq=False)
class StackFit:
    poses: list[SectionPose]
    stack: Stack
    cost: float
    lead: float = np.inf
    gaps: Gaps | None = None


def fit_stack(anatomy: MriFields, sections: Sequence[SamplePoints], progress: Progress) -> StackFit:
    positions = np.array([each.section.position_mm for each in sections])
    positions -= positions.mean()
    starts = likely_stacks(anatomy, sections, positions, _CANDIDATES, progress.part(0, 0.2))
    starts += _from_landmarks(anatomy, sections, positions)
    fits = [
        _fit_from(anatomy, sections, positions, stack, 1, part)
        for stack, part in progress.part(0.2, 0.45).each(starts)
    ]
    # Squeezed sections pass for tilted cuts, and a wrong tilt drags the rest along.
    first = min(fits, key=lambda fit: fit.cost).stack
    stretch = float(np.copysign(USUAL_STRETCH, first.stretch))
    fits += [
        _fit_from(anatomy, sections, positions, Stack(height, stretch, (0, 0)), 1, part)
        for height, part in progress.part(0.45, 0.6).each(first.height + np.array([-0.6, 0.6]))
    ]
    best = min(fits, key=lambda fit: fit.cost)
    rivals = [fit.cost - best.cost for fit in fits if _apart(fit, best) > DISTINCT_MM]
    for _, part in progress.part(0.6, 0.85).each(range(3)):
        informed = _pooled(anatomy, best.poses)
        last, best = best, _fit_from(anatomy, informed, positions, best.stack, 3, part)
        if _apart(last, best) < 0.04:
            break
    gaps = None
    if np.ptp(positions) and len(sections) > 2:
        gaps = find_gaps(anatomy, best.poses, positions, best.stack, progress.part(0.85, 0.9))
    if gaps and gaps.lost.any():
        best = _fit_from(anatomy, informed, gaps.positions, gaps.stack, 3, progress.part(0.9, 1))
    return replace(best, lead=min(rivals, default=np.inf), gaps=gaps)


def _fit_from(
    anatomy: MriFields,
    sections: Sequence[SamplePoints],
    positions: Floats,
    stack: Stack,
    each_side: int,
    progress: Progress,
) -> StackFit:
    poses = [
        find_section_pose(anatomy, sections[index], stack.plane(positions[index]), each_side)
        for index, _ in progress.part(0, 0.6).each(range(len(sections)))
    ]
    poses = _as_photographed(anatomy, poses)
    return _optimize(anatomy, poses, positions, stack, 10 + 5 * each_side, progress.part(0.6, 1))


def _pooled(anatomy: MriFields, poses: list[SectionPose]) -> list[SamplePoints]:
    """Sections of one block shrink and stain alike. One that clearly differs keeps its own way."""
    sections = [replace(pose.posed.samples, usual_blend=None, usual_size_mm=None) for pose in poses]
    if len(poses) < 3:
        return sections
    blends, scales, radii = [], [], []
    for pose, samples in zip(poses, sections, strict=True):
        points = map_points(anatomy.frame, pose.posed.lifted(pose.plane))[samples.kinds[2]]
        blends.append(samples.blend(anatomy.values(points, TEXTURE))[0])
        radii.append(samples.radius * (samples.section.pixel_mm or 1))
        scales.append(affine_between(samples.shape, pose.posed.flat).scale / radii[-1])
    blend, scale = np.median(blends, axis=0), float(np.median(scales))
    return [
        replace(
            samples,
            usual_blend=blend if own_blend @ blend > 0 else None,
            usual_size_mm=scale * radius if abs(own_scale / scale - 1) < 0.15 else None,
        )
        for samples, own_blend, own_scale, radius in zip(
            sections, blends, scales, radii, strict=True
        )
    ]


def _as_photographed(anatomy: MriFields, poses: list[SectionPose]) -> list[SectionPose]:
    """Sections tied to stacked photographs share one turn, which settles the doubtful ones."""
    tied = {
        index: section.to_block.map_points(pose.posed.samples.pixels)
        for index, pose in enumerate(poses)
        if (section := pose.posed.samples.section).to_block and section.stacked
    }
    if len(tied) < 3:
        return poses
    # The block need not be cut along the artery, so only turns are compared, never shifts.
    blocks = {index: block - block.mean(axis=0) for index, block in tied.items()}
    flats = {i: poses[i].posed.flat - poses[i].posed.flat.mean(axis=0) for i in tied}
    votes = [affine_between(blocks[i], flats[i]) for i in tied]
    gaps = np.array([[gap(vote.map_points(blocks[i]), flats[i]) for i in tied] for vote in votes])
    leads = np.array([poses[i].lead for i in tied]).clip(0.1, 3 * CLEAR_LEAD)
    winner = int(((gaps <= 2 * DISTINCT_MM) @ leads).argmax())
    agrees = gaps[winner] <= 2 * DISTINCT_MM
    shared_lead = float(leads[agrees].sum() - leads[~agrees].sum())
    if shared_lead < CLEAR_LEAD:
        return poses
    poses = list(poses)
    for index, agreeing in zip(tied, agrees, strict=True):
        pose, posed = poses[index], poses[index].posed
        if agreeing:
            poses[index] = replace(pose, lead=max(pose.lead, shared_lead))
        elif posed.samples.section.mirrored is None:
            start = votes[winner].map_points(blocks[index]) + posed.flat.mean(axis=0)
            told = PosedPoints.at(posed.samples, start).settled(anatomy, pose.plane)
            # Where the images clearly contradict the photographs, the user has to look.
            overruled = told.cost - posed.cost < CLEAR_LEAD
            poses[index] = (
                SectionPose(told, pose.plane, shared_lead) if overruled else replace(pose, lead=0)
            )
    return poses


def _optimize(
    anatomy: MriFields,
    poses: list[SectionPose],
    positions: Floats,
    stack: Stack,
    steps: int,
    progress: Progress,
) -> StackFit:
    """Gauss-Newton in the stack's four numbers and each cut's error, the slack solved out."""
    count = len(poses)
    values = np.r_[stack.height, stack.stretch, stack.slopes, np.zeros(count)]
    usual = np.r_[stack.height, np.copysign(USUAL_STRETCH, stack.stretch), np.zeros(count + 2)]
    firmness = np.r_[10, STRETCH_SPREAD, [_SLOPE_SPREAD] * 2, [CUT_ERROR_MM] * count] ** -2.0
    to_plane = np.zeros((count, 3, count + 4))
    to_plane[:, 0] = np.column_stack(
        [np.ones(count), positions, np.zeros((count, 2)), np.eye(count)]
    )
    to_plane[:, 1, 2] = to_plane[:, 2, 3] = 1
    # Of the last step: the whole curvature, and how each section's slack follows its plane.
    whole, follows = np.diag(firmness), np.zeros((count, len(poses[0].posed.amounts), 4))

    def linearize(state: tuple[Floats, list[PosedPoints]], _: int) -> Linearization:
        now, sections = state
        slope, curvature = np.zeros_like(now), np.zeros_like(whole)
        for posed, own, inner in zip(sections, to_plane, follows, strict=True):
            *_rest, fall, bend = posed.equations(anatomy, own @ now)
            inner[:] = np.linalg.solve(bend[:-3, :-3], np.column_stack([fall[:-3], bend[:-3, -3:]]))
            slope += own.T @ (fall[-3:] - bend[-3:, :-3] @ inner[:, 0])
            curvature += own.T @ (bend[-3:, -3:] - bend[-3:, :-3] @ inner[:, 1:]) @ own
        whole[:] = curvature + np.diag(firmness)
        return Linearization(slope, curvature, firmness * (usual - now), np.diag(firmness))

    def move(
        state: tuple[Floats, list[PosedPoints]], step: Floats
    ) -> tuple[Floats, list[PosedPoints]]:
        parts = zip(state[1], follows, to_plane @ step, strict=True)
        return state[0] + step, [x.moved(inner @ np.r_[1.2, -own]) for x, inner, own in parts]

    start = values, [pose.posed for pose in poses]
    values, fitted = gauss_newton(
        start,
        linearize,
        move,
        steps,
        length=lambda step: float((np.abs(to_plane @ step) @ (1, 4, 4)).max()),
        tolerance=_SETTLED_MM,
        progress=progress,
    )
    errors = np.sqrt(np.diag(to_plane[:, 0] @ np.linalg.inv(whole) @ to_plane[:, 0].T))
    poses = [
        SectionPose(posed.scored(anatomy, plane), plane, pose.lead, error)
        for posed, plane, pose, error in zip(fitted, to_plane @ values, poses, errors, strict=True)
    ]
    cost = sum(pose.posed.cost for pose in poses) + firmness @ (values - usual) ** 2 / 2
    return StackFit(poses, Stack(values[0], values[1], (values[2], values[3])), float(cost))


def _from_landmarks(
    anatomy: MriFields, sections: Sequence[SamplePoints], positions: Floats
) -> list[Stack]:
    places = np.vstack([each.section.pairs[:, 2:] for each in sections])
    along = np.repeat(positions, [len(each.section.pairs) for each in sections])
    if len(places) < 4 or not np.ptp(along):
        return []
    x, y, z = map_points(np.linalg.inv(anatomy.frame), places).T
    terms = np.column_stack([np.ones(len(z)), along, x, y])
    height, stretch, *slopes = np.linalg.solve(terms.T @ terms + np.diag([0, 0, 1, 1]), terms.T @ z)
    return [Stack(height, stretch, (slopes[0], slopes[1]))]


def _apart(first: StackFit, second: StackFit) -> float:
    heights = [abs(a.plane[0] - b.plane[0]) for a, b in zip(first.poses, second.poses, strict=True)]
    return float(np.mean(heights))
