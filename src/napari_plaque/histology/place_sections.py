"""From sections to their places in the MRI."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import map_points
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.histology.initial_pose import SectionPose, find_section_pose, unedited_lead
from napari_plaque.histology.mri_fields import TEXTURE, MriFields
from napari_plaque.histology.sample_points import SamplePoints
from napari_plaque.histology.section import NoTissue, Section
from napari_plaque.histology.section_fit import Advice, Fit, fit_section, plane_of
from napari_plaque.histology.stack import StackFit, fit_stack

_CLEAR_STACK_LEAD = 5.0


@dataclass(frozen=True, eq=False)
class PlacedStack:
    """`stretch` is MRI mm per mm of cutting, negative against the artery's axis.

    `doubts` are by section, beyond those of its own fit. `lost_before` counts the sections that
    are missing just before one, although the positions leave no room for them.
    """

    fits: dict[str, Fit]
    stretch: float | None
    doubts: dict[str, list[str]]
    lost_before: dict[str, int]


def place_sections(
    anatomy: MriFields,
    sections: Sequence[Section],
    chosen_planes: Mapping[str, Floats],
    progress: Progress = SILENT,
) -> PlacedStack:
    """Sections with a chosen plane (4 × 4, to the patient) lie on it; the rest form one stack."""
    samples = [_sample_points(anatomy, each) for each, _ in progress.part(0, 0.05).each(sections)]
    free = [each for each in samples if each.section.name not in chosen_planes]
    poses = [
        find_section_pose(anatomy, each, plane_of(anatomy, chosen_planes[each.section.name]))
        for each, _ in progress.part(0.05, 0.1).each(samples)
        if each.section.name in chosen_planes
    ]
    stretch, doubts, lost_before = None, {}, {}
    if free:
        found = fit_stack(anatomy, free, progress.part(0.1, 0.7, "Placing the stack"))
        poses += found.poses
        stretch = float(found.stack.stretch) if len(free) > 1 else None
        doubts = {each.section.name: _doubts(found, index) for index, each in enumerate(free)}
        if found.gaps:
            order = np.argsort(found.gaps.positions, kind="stable")
            counts = np.diff(found.gaps.lost[order], prepend=0).tolist()
            lost_before = {free[i].section.name: n for i, n in zip(order, counts, strict=True) if n}
    fits = {
        pose.posed.samples.section.name: fit_section(
            anatomy, _checked_against_edits(anatomy, pose), part
        )
        for pose, part in progress.part(0.7, 1, "Bending the sections").each(poses)
    }
    return PlacedStack(fits, stretch, doubts, lost_before)


def _doubts(found: StackFit, index: int) -> list[str]:
    count = len(found.poses)
    if found.lead < _CLEAR_STACK_LEAD * np.sqrt(count):
        return ["the stack fits almost as well elsewhere"]
    if count > 1 and not 0.8 < abs(found.stack.stretch) < 1.45:
        return ["the spacing of the cuts does not suit the MRI"]
    if found.gaps and found.gaps.doubtful[index]:
        return ["a section beside it may be lost or out of order"]
    return []


def refit_section(
    anatomy: MriFields,
    section: Section,
    plane_to_patient: Floats,
    advice: Advice,
    progress: Progress = SILENT,
) -> Fit:
    """One section again, on a plane that is known."""
    samples = replace(_sample_points(anatomy, section), usual_size_mm=advice.usual_size_mm)
    if advice.usual_blend and len(advice.usual_blend) == anatomy.fields[..., TEXTURE].shape[-1]:
        samples = replace(samples, usual_blend=np.array(advice.usual_blend))
    pose = _checked_against_edits(
        anatomy, find_section_pose(anatomy, samples, plane_of(anatomy, plane_to_patient))
    )
    return fit_section(anatomy, replace(pose, height_error_mm=advice.position_error_mm), progress)


def _checked_against_edits(anatomy: MriFields, pose: SectionPose) -> SectionPose:
    """A flip, landmark or outline is obeyed, but it may be a slip."""
    told = pose.posed.samples
    if told.section.unedited is None:
        return pose
    try:
        free = _sample_points(anatomy, told.section.unedited)
    except NoTissue:
        return pose
    free = replace(free, usual_blend=told.usual_blend, usual_size_mm=told.usual_size_mm)
    return replace(pose, unedited_lead=unedited_lead(anatomy, pose, free))


def _sample_points(anatomy: MriFields, section: Section) -> SamplePoints:
    across = map_points(np.linalg.inv(anatomy.frame), anatomy.inside)[:, :2]
    return SamplePoints.of(section, float(np.sqrt(2 * across.var(axis=0).sum())))
