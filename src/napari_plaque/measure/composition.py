"""The tissues of one branch on one slice, its cap and its lipid arc."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray, Mask
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import Settings
from napari_plaque.core.tissues import ARTIFACT, slug
from napari_plaque.measure.slice_geometry import clock_angles
from napari_plaque.measure.values import Values
from napari_plaque.measure.wall import BranchWall
from napari_plaque.vessel.outlines import smooth_rings

_ARC_STEPS = 1440


class Composition(NamedTuple):
    """`cap` holds the two ends of the thinnest cap, in mm."""

    values: Values
    cap: Floats | None = None


def core_labels(settings: Settings) -> list[int]:
    """The tissues that cap, lipid arc and grades count as core."""
    known = {slug(name): label for label, name in settings.tissues.items()}
    strange = [name for name in settings.core if slug(name) not in known]
    if strange and "core" in settings.model_fields_set:
        raise PlaqueError(
            f'core names "{strange[0]}", which is no tissue of this case. '
            f"Choose from {', '.join(settings.tissues.values())}."
        )
    return sorted({known[slug(name)] for name in settings.core if slug(name) in known})


def measure_composition(
    branch: BranchWall,
    labels: LabelArray,
    settings: Settings,
    assessed: Collection[int],
    slope: Floats | None,
) -> Composition:
    """`labels` fill the cross-section. Only the `assessed` tissues can be said to be absent."""
    values = Values()
    areas = np.bincount(labels[branch.wall], minlength=256) * branch.section.geometry.pixel_area
    if strange := set(np.flatnonzero(areas).tolist()) - {0, ARTIFACT, *settings.tissues}:
        raise PlaqueError(
            f"The tissue labels hold {min(strange)}, which is no tissue of this case. "
            "Add it to [tissues] in case.toml."
        )
    values.update(unlabelled_area_mm2=areas[0], artifact_area_mm2=areas[ARTIFACT])
    if not (labelled := areas[1:ARTIFACT].sum()):
        values.lack("no tissue labels on this slice")
        return Composition(values)
    values.flag("part of the wall has no tissue label", areas[0])
    values.flag("artifact left out of the tissues", areas[ARTIFACT])
    for label, name in settings.tissues.items():
        if label in assessed:
            values[f"{slug(name)}_area_mm2"] = areas[label]
            values[f"{slug(name)}_percent"] = 100 * areas[label] / labelled
        else:
            values.lack(f"the model does not know {name}")
    core = [label for label in core_labels(settings) if label in assessed]
    if not core:
        values.lack("no assessed tissue counts as core")
        return Composition(values)
    values["total_core_area_mm2"] = areas[core].sum()
    if branch.lumen_outline is None:
        return Composition(values)
    if not values["total_core_area_mm2"]:
        values["lipid_arc_deg"] = 0.0
        values.lack("no core, so no cap")
        return Composition(values)
    mask = np.isin(labels, core) & branch.wall
    values["lipid_arc_deg"] = _arc(branch, mask)
    return Composition(values, _add_cap(values, branch, mask, slope))


def _add_cap(values: Values, branch: BranchWall, core: Mask, slope: Floats | None) -> Floats:
    section = branch.section
    points = section.geometry.outline(core, section.origin, is_vessel=False)
    gaps = branch.gaps(points)
    # Smoothing draws two contours apart even where their pixels share a side.
    apart = not (ndimage.binary_dilation(branch.lumen) & core).any()
    values["min_cap_mm"] = float(gaps.lengths.min()) * apart
    if slope is not None:
        values["min_cap_corrected_mm"] = float(branch.gaps(points, slope).lengths.min()) * apart
    return gaps.line(gaps.lengths.argmin())


def _arc(branch: BranchWall, core: Mask) -> float:
    """The directions in which a ray from the lumen's centroid meets core."""
    section = branch.section
    changes = np.zeros(2 * _ARC_STEPS + 1)
    for ring in smooth_rings(core):
        angles = clock_angles(
            section.geometry.to_mm(ring.points + section.origin) - branch.lumen_center
        )
        steps = np.round(angles / 360 * _ARC_STEPS).astype(int)
        turns = (np.roll(steps, -1) - steps + _ARC_STEPS // 2) % _ARC_STEPS - _ARC_STEPS // 2
        starts = (steps + turns.clip(max=0)) % _ARC_STEPS
        np.add.at(changes, starts, 1)
        np.add.at(changes, starts + np.abs(turns), -1)
    covered = changes.cumsum()[:-1].reshape(2, _ARC_STEPS).any(axis=0)
    return float(covered.mean() * 360)
