"""Bend one section onto its plane of the MRI, and judge the result."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.grid import map_points
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.histology.initial_pose import SectionPose, affine_between
from napari_plaque.histology.mri_fields import (
    INNER,
    OUTER,
    TEXTURE,
    MriFields,
    axes_around,
    texture,
)
from napari_plaque.histology.placement import Placement
from napari_plaque.histology.quality import Quality
from napari_plaque.histology.section import outline_distances
from napari_plaque.register.engine import Channel, Pairs, fit_deformable, warp_labels

_PIXELS_ACROSS = 110
_MARGIN_MM = 1.0
# Some points of the 3D fit guide the spline gently.
_GUIDE_WEIGHT, _GUIDES, _LANDMARK_COPIES = 0.02, 40, 10


class Advice(NamedTuple):
    """What the rest of the stack said of a section, kept for when it is fitted again alone."""

    usual_blend: list[float] | None = None
    usual_size_mm: float | None = None
    position_error_mm: float = 0.0


@dataclass(frozen=True, eq=False)
class Fit:
    placement: Placement
    quality: Quality
    advice: Advice


def fit_section(anatomy: MriFields, pose: SectionPose, progress: Progress = SILENT) -> Fit:
    """The deformable step. It stays within the plane, as a section cannot leave its cut."""
    samples = pose.posed.samples
    section, cut = samples.section, samples.section.cut
    points = map_points(anatomy.frame, pose.posed.lifted(pose.plane))
    to_patient = np.eye(4)
    to_patient[:3, :3] = axes_around(anatomy.frame[:3, :3] @ np.r_[-pose.plane[1:], 1])
    to_patient[:3, 3] = points.mean(axis=0)
    flat = map_points(np.linalg.inv(to_patient), points)[:, :2]
    box = np.array([flat.min(axis=0) - _MARGIN_MM, flat.max(axis=0) + _MARGIN_MM])
    placed = Placement(to_patient, affine_between(flat, samples.pixels), box)
    plane = placed.plane_raster(float(np.ptp(box, axis=0).mean()) / _PIXELS_ACROSS)
    fields = anatomy.values(placed.plane_points(plane))
    vessel = np.select([fields[..., INNER] < 0, fields[..., OUTER] < 0], [LUMEN, WALL])
    distances = outline_distances(vessel.astype(np.uint8), plane)
    blend, left = samples.blend(anatomy.values(points[samples.kinds[2]], TEXTURE))
    pixel_mm = cut.density.spacing / placed.plane_to_section.scale
    stain = texture(cut.density.data, cut.vessel == WALL, pixel_mm)
    channels = [Channel(distances[0], cut.distances[0], "distance")]
    if (vessel == LUMEN).any() and (cut.vessel == LUMEN).any():
        channels.append(Channel(distances[1], cut.distances[1], "distance"))
    likeness = plane.like(fields[..., TEXTURE] @ blend)
    channels.append(Channel(likeness, cut.density.like(stain)))
    guides = np.linspace(0, samples.kinds[3].start - 1, _GUIDES).astype(int)
    marks = placed.in_plane(section.pairs[:, 2:])
    # Pairs share one weight, so a landmark counts more by being listed several times.
    here = np.vstack([flat[guides], *[marks[:, :2]] * _LANDMARK_COPIES])
    there = np.vstack([samples.pixels[guides], *[section.pairs[:, :2]] * _LANDMARK_COPIES])
    pairs = Pairs(here, there, _GUIDE_WEIGHT)
    bent = fit_deformable(channels, placed.plane_to_section, pairs, progress=progress)
    placed = replace(placed, plane_to_section=bent)
    ours = cut.density.like(cut.mended)
    warped = warp_labels(ours, placed.plane_to_section, plane)
    gaps = np.abs(np.concatenate(_outline_gaps(anatomy, placed, pose)))
    low, high = placed.plane_to_section.jacobian_range(plane)
    misses = np.linalg.norm(placed.to_mri(section.pairs[:, :2]) - section.pairs[:, 2:], axis=1)
    stretches = np.linalg.svd(placed.plane_to_section.matrix[:2, :2], compute_uv=False)
    scale = placed.plane_to_section.scale
    usual = None if samples.usual_blend is None else samples.usual_blend.tolist()
    quality = Quality(
        wall_dice=_dice(warped == WALL, vessel == WALL),
        lumen_dice=_dice(warped == LUMEN, vessel == LUMEN),
        outline_distance_mm=float(gaps.mean()),
        outline_distance_95_mm=float(np.percentile(gaps, 95)),
        jacobian_min=low,
        jacobian_max=high,
        squeeze=float(stretches[1] / stretches[0]),
        texture_match=float(np.sqrt(max(0, 1 - left.var() / (samples.stain.var() or np.inf)))),
        landmarks=len(marks),
        landmark_error_mm=float(misses.max()) if len(marks) else None,
        left_out_error_mm=_left_out_error(anatomy, pose),
        pose_lead=min(float(pose.lead), 999.0),
        unedited_lead=min(pose.unedited_lead, 999.0),
        position_error_mm=float(pose.height_error_mm),
        covered=float(anatomy.covers(points).mean()),
        mirrored=placed.plane_to_section.mirrored,
        pixel_mm=section.pixel_mm or 1 / scale,
        pixel_size_estimated=section.pixel_mm is None,
        shrinkage=1 - section.pixel_mm * scale if section.pixel_mm else None,
        outlines_found=cut.wall is None,
        unstained=float(cut.holes[cut.vessel == WALL].mean()),
        lumen_uncertain=cut.lumen_uncertain and bool((vessel == LUMEN).any()),
    )
    return Fit(placed, quality, Advice(usual, samples.usual_size_mm, quality.position_error_mm))


def plane_of(anatomy: MriFields, plane_to_patient: Floats) -> Floats:
    """Height and slopes in the anatomy's frame."""
    own = np.linalg.solve(anatomy.frame, plane_to_patient)
    normal = own[:3, 2]
    return np.asarray(np.r_[normal @ own[:3, 3], -normal[:2]] / normal[2])


def _outline_gaps(anatomy: MriFields, placed: Placement, pose: SectionPose) -> list[Floats]:
    samples = pose.posed.samples
    return [
        anatomy.values(placed.to_mri(samples.pixels[samples.kinds[field]]))[:, field]
        for field in (OUTER, INNER)
    ]


def _left_out_error(anatomy: MriFields, pose: SectionPose) -> float | None:
    """The mean miss of each landmark when the section settles on its plane without it."""
    samples, errors = pose.posed.samples, []
    for index, pair in enumerate(samples.section.pairs):
        without = replace(pose.posed, ignored=index).settled(anatomy, pose.plane)
        place = without.lifted(pose.plane)[samples.kinds[3]][index]
        errors.append(np.linalg.norm(map_points(anatomy.frame, place) - pair[2:]))
    return float(np.mean(errors)) if errors else None


def _dice(first: Mask, second: Mask) -> float:
    total = int(first.sum() + second.sum())
    return 2 * int((first & second).sum()) / total if total else 1.0
