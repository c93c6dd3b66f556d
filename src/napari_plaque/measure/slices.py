"""The measures of each branch on each slice of one artery."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray, Mask
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Settings
from napari_plaque.measure.branching import (
    BRANCHES,
    MAIN_BRANCHES,
    Branching,
    find_branching,
    find_slopes,
)
from napari_plaque.measure.cache import Cache
from napari_plaque.measure.composition import measure_composition
from napari_plaque.measure.cross_section import CrossSection
from napari_plaque.measure.grades import AhaType, Finding, GradeInputs, suggest_aha_type
from napari_plaque.measure.slice_geometry import SliceGeometry
from napari_plaque.measure.values import Values
from napari_plaque.measure.wall import BranchWall
from napari_plaque.vessel.arteries import Artery

# Carotid protocols acquire about this finely, and scanners then interpolate to smaller pixels.
IN_VIVO_RESOLUTION_MM = 0.63
_LENGTHS = ("lumen_width", "min_thickness", "mean_thickness", "max_thickness", "min_cap")


@dataclass(frozen=True)
class ReaderInput:
    """What the reader has said of one artery. `aha_types` go by (slice, is it the external)."""

    excluded: Collection[int] = ()
    bifurcation: int | None = None
    reference: int | None = None
    internal: Floats | None = None
    aha_types: Mapping[tuple[int, bool], AhaType | None] = field(default_factory=dict)
    plaque_rads: int | None = None
    findings: Mapping[str, Finding] = field(
        default_factory=lambda: dict.fromkeys(("ulcer", "rupture", "thrombus"), "not assessed")
    )


@dataclass(frozen=True, eq=False)
class TissueLabels:
    """Labels on the whole grid. Only an `assessed` tissue can be said to be absent."""

    labels: LabelArray
    assessed: frozenset[int]
    reviewed_slices: Collection[int] = ()


@dataclass(frozen=True, eq=False)
class BrightVoxels:
    """Where MPRAGE passes its threshold, and where it could be judged, on the artery's window."""

    bright: Mask
    judged: Mask


@dataclass(eq=False)
class MeasuredSlice:
    """One branch on one slice. `cap` is in mm, as the wall's own points are."""

    index: int
    branch: str
    wall: BranchWall
    values: Values
    cap: Floats | None = None

    @property
    def is_main(self) -> bool:
        return self.branch in MAIN_BRANCHES

    @property
    def evidence(self) -> GradeInputs:
        values = self.values
        return GradeInputs(
            values.best("max_thickness", "mm"),
            values.get("hemorrhage_area_mm2", values.get("mprage_hemorrhage_area_mm2")),
            values.get("total_core_area_mm2"),
            values.get("calcification_area_mm2"),
        )


def resolution_mm(settings: Settings, frame: SliceGeometry) -> float:
    acquired = IN_VIVO_RESOLUTION_MM if settings.protocol == "in-vivo" else 0.0
    return max(settings.measure.resolution_mm or acquired, float(frame.pixel_mm.max()))


def measure_slices(
    artery: Artery,
    frame: SliceGeometry,
    settings: Settings,
    remarks: ReaderInput,
    tissue: TissueLabels | None,
    mprage: BrightVoxels | str,
    cache: Cache,
    progress: Progress = SILENT,
) -> tuple[list[MeasuredSlice], Branching]:
    """`mprage` may be the reason why there is none. Excluded slices only guide the course."""
    sections = {
        index: _section(artery, index, frame, cache)
        for index, _ in progress.part(0, 0.3).each(artery.slices)
    }
    vessels = {index: section.vessels for index, section in sections.items()}
    in_vivo = settings.protocol == "in-vivo"
    course = find_branching(vessels, frame, in_vivo, remarks.bifurcation, remarks.internal)
    slices = [
        MeasuredSlice(
            index,
            branch,
            cache.get((sections[index], numbers), BranchWall, sections[index], numbers),
            Values(slice=index, branch=branch),
        )
        for index, _ in progress.part(0.3, 0.6).each(sections)
        for branch, numbers in course.branches[index].items()
        if index not in remarks.excluded
    ]
    whole = [each for each in slices if not each.wall.is_cut]
    slopes = {
        branch: find_slopes({s.index: s.wall.center for s in whole if s.branch == branch}, frame)
        for branch in BRANCHES
        if branch != "other"
    }
    for each, _ in progress.part(0.6, 1).each(slices):
        _add_place(each, course, frame)
        each.values.add(each.wall.values)
        if not each.wall.is_cut:
            slope = slopes.get(each.branch, {}).get(each.index)
            _add_slant(each, slope, cache)
            _add_tissue(each, tissue, settings, slope, cache)
            _add_mprage(each, artery, mprage, settings)
            _flag_small(each.values, resolution_mm(settings, frame))
        _add_grade(each, remarks, settings)
    return slices, course


def _section(artery: Artery, index: int, frame: SliceGeometry, cache: Cache) -> CrossSection:
    plane = artery.labels[index - artery.window[0].start]
    ((rows, columns),) = ndimage.find_objects((plane > 0).view(np.uint8))
    corner = rows.start + artery.window[1].start, columns.start + artery.window[2].start
    labels = plane[rows, columns]
    return cache.get((corner, labels.shape, labels.tobytes()), CrossSection, labels, corner, frame)


def _add_place(each: MeasuredSlice, course: Branching, frame: SliceGeometry) -> None:
    step = frame.slice_distance
    each.values.update(position_mm=each.index * step, slice_distance_mm=step)
    if course.bifurcation is None:
        each.values.lack("no bifurcation found")
    else:
        count = (each.index - course.bifurcation) * (course.distal or 1)
        each.values.update(slices_from_bifurcation=count, from_bifurcation_mm=count * step)


def _add_slant(each: MeasuredSlice, slope: Floats | None, cache: Cache) -> None:
    if slope is None:
        each.values.lack("no second slice to give the slant")
    else:
        each.values.add(cache.get((each.wall, slope.tobytes()), each.wall.corrected, slope))


def _add_tissue(
    each: MeasuredSlice,
    tissue: TissueLabels | None,
    settings: Settings,
    slope: Floats | None,
    cache: Cache,
) -> None:
    if tissue is None:
        each.values.lack("no tissue labels")
        return
    labels = each.wall.section.cut(tissue.labels[each.index])
    assessed = (
        frozenset(settings.tissues) if each.index in tissue.reviewed_slices else tissue.assessed
    )
    key = each.wall, labels.tobytes(), assessed, None if slope is None else slope.tobytes()
    values, each.cap = cache.get(
        key, measure_composition, each.wall, labels, settings, assessed, slope
    )
    each.values.add(values)


def _add_mprage(
    each: MeasuredSlice, artery: Artery, mprage: BrightVoxels | str, settings: Settings
) -> None:
    if isinstance(mprage, str):
        each.values.lack(mprage)
        return
    section = each.wall.section
    corner = section.origin - [part.start for part in artery.window[1:]]
    voxels = each.index - artery.window[0].start, *(np.argwhere(each.wall.wall) + corner).T
    if not voxels[1].size or not mprage.judged[voxels].all():
        each.values.lack("MPRAGE gives no value for this wall")
        return
    area = each.values["mprage_hemorrhage_area_mm2"] = section.area(mprage.bright[voxels])
    labelled = each.values.get("hemorrhage_area_mm2", area)
    each.values.flag(
        "MPRAGE shows hemorrhage that the labels lack",
        labelled < settings.measure.least_area_mm2 <= area,
    )


def _flag_small(values: Values, resolution: float) -> None:
    small = [f"{name}_mm" for name in _LENGTHS if values.get(f"{name}_mm", np.inf) < resolution]
    values["below_resolution"] = " ".join(small) or None
    for name, part in (("min_cap", "cap"), ("mean_thickness", "wall"), ("lumen_width", "lumen")):
        values.flag(f"{part} below the resolution of {resolution:.2g} mm", f"{name}_mm" in small)


def _add_grade(each: MeasuredSlice, remarks: ReaderInput, settings: Settings) -> None:
    suggested, rule = suggest_aha_type(each.evidence, settings.measure)
    chosen = (
        None if each.branch == "other" else remarks.aha_types.get((each.index, not each.is_main))
    )
    each.values.update(
        aha_type=chosen or suggested,
        aha_by="reader" if chosen else suggested and "rule",
        aha_suggested=suggested,
        aha_rule=rule,
    )
