"""The measures of each branch on each slice of one artery."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import IN_VIVO_RESOLUTION_MM, Settings
from napari_plaque.core.tissues import LUMEN, slug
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
from napari_plaque.measure.grades import AhaType, Finding, GradeInputs, is_plaque, suggest_aha_type
from napari_plaque.measure.hemorrhage import BrightVoxels
from napari_plaque.measure.slice_geometry import SliceGeometry
from napari_plaque.measure.values import Values
from napari_plaque.measure.wall import BranchWall
from napari_plaque.vessel.arteries import Artery

_LEAST_BRIGHT_SHARE = 0.1
_LENGTHS = ("lumen_width", "min_thickness", "mean_thickness", "max_thickness", "min_cap")


@dataclass(frozen=True)
class ReaderInput:
    """What the reader has said of one artery. `aha_types` go by (slice, is it the external).

    On `unseen` slices the outer wall is a guess that the reader has not approved.
    """

    excluded: Collection[int] = ()
    unseen: Collection[int] = ()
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
    """Labels on the whole grid. Only an `assessed` tissue can be said to be absent.

    On `predicted_slices` the labels are a model's alone.
    """

    labels: LabelArray
    assessed: frozenset[int]
    reviewed_slices: Collection[int] = ()
    predicted_slices: Collection[int] = ()


@dataclass(eq=False)
class MeasuredSlice:
    """One branch on one slice. `cap` is in mm, as the wall's own points are."""

    index: int
    branch: str
    wall: BranchWall
    values: Values
    cap: Floats | None = None
    deposits_count: bool = True

    @property
    def is_main(self) -> bool:
        return self.branch in MAIN_BRANCHES

    @property
    def grade_inputs(self) -> GradeInputs:
        values = self.values
        core, calcium = values.get("total_core_area_mm2"), values.get("calcification_area_mm2")
        return GradeInputs(
            thickness := values.best("max_thickness", "mm"),
            values.get("hemorrhage_area_mm2", values.get("mprage_hemorrhage_area_mm2")),
            core and core * self.deposits_count,
            calcium and calcium * self.deposits_count,
            thickness and max(thickness - self.wall.peak_mm, 0),
        )


def resolution_mm(settings: Settings, geometry: SliceGeometry) -> float:
    acquired = IN_VIVO_RESOLUTION_MM if settings.protocol == "in-vivo" else 0.0
    return max(settings.measure.resolution_mm or acquired, float(geometry.pixel_mm.max()))


def measure_slices(
    artery: Artery,
    geometry: SliceGeometry,
    settings: Settings,
    reader: ReaderInput,
    tissue: TissueLabels | None,
    mprage: BrightVoxels | str,
    cache: Cache,
    progress: Progress = SILENT,
) -> tuple[list[MeasuredSlice], Branching]:
    """`mprage` may be the reason why there is none. Excluded slices only guide the course."""
    sections = {
        index: _section(artery, index, geometry, cache)
        for index, _ in progress.part(0, 0.3).each(artery.slices)
    }
    vessels = {index: section.vessels for index, section in sections.items()}
    in_vivo = settings.protocol == "in-vivo"
    branching = find_branching(vessels, geometry, in_vivo, reader.bifurcation, reader.internal)
    # A mask of the wall alone has a lumen only if most of its slices have a hole.
    open_share = np.mean([section.lumen.any() for section in sections.values()])
    may_close = bool((artery.labels == LUMEN).any() or open_share >= 0.5)
    slices = []
    for index, _ in progress.part(0.3, 0.6).each(sections):
        for branch, numbers in branching.branches[index].items():
            if index not in reader.excluded:
                shape = sections[index], numbers, index in reader.unseen, may_close
                values = Values(slice=index, branch=branch)
                slices.append(
                    MeasuredSlice(index, branch, cache.get(shape, BranchWall, *shape), values)
                )
    whole = [each for each in slices if not each.wall.is_cut]
    slopes = {
        branch: find_slopes({s.index: s.wall.center for s in whole if s.branch == branch}, geometry)
        for branch in BRANCHES
        if branch != "other"
    }
    for each, _ in progress.part(0.6, 1).each(slices):
        _add_place(each, branching, geometry)
        each.values.add(each.wall.values)
        if not each.wall.is_cut:
            slope = slopes.get(each.branch, {}).get(each.index)
            _add_slant(each, slope, cache)
            if not each.wall.is_unseen:
                _add_tissue(each, tissue, settings, slope, cache)
                _add_mprage(each, artery, mprage, tissue, settings)
            _flag_small(each.values, resolution_mm(settings, geometry))
    plaque = _largest_plaque(slices, settings.measure.plaque_mm)
    found = [name for name, finding in reader.findings.items() if finding == "present"]
    for each in slices:
        _add_grade(each, reader, settings, found if each in plaque else ())
    return slices, branching


def _section(artery: Artery, index: int, geometry: SliceGeometry, cache: Cache) -> CrossSection:
    plane = artery.labels[index - artery.window[0].start]
    ((rows, columns),) = ndimage.find_objects((plane > 0).view(np.uint8))
    corner = rows.start + artery.window[1].start, columns.start + artery.window[2].start
    labels = plane[rows, columns]
    return cache.get(
        (corner, labels.shape, labels.tobytes()), CrossSection, labels, corner, geometry
    )


def _add_place(each: MeasuredSlice, branching: Branching, geometry: SliceGeometry) -> None:
    step = geometry.slice_distance
    each.values.update(position_mm=each.index * step, slice_distance_mm=step)
    if branching.bifurcation is None:
        each.values.lack("no bifurcation found")
    else:
        count = (each.index - branching.bifurcation) * (branching.distal or 1)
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
    seen, limits = each.grade_inputs, settings.measure
    # In a wall about two voxels thick, a model takes the blurred lumen or fat for a deposit.
    if each.index in tissue.predicted_slices and seen.thickness and not is_plaque(seen, limits):
        each.deposits_count = False
        each.values.flag(
            "core or calcification in so thin a wall counts for a grade only once it is reviewed",
            max(seen.core or 0, seen.calcification or 0) >= limits.least_area_mm2,
        )


def _add_mprage(
    each: MeasuredSlice,
    artery: Artery,
    mprage: BrightVoxels | str,
    tissue: TissueLabels | None,
    settings: Settings,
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
    labelled, least = each.values.get("hemorrhage_area_mm2"), settings.measure.least_area_mm2
    if tissue is None or labelled is None:
        return
    each.values.flag("MPRAGE shows hemorrhage that the labels lack", labelled < least <= area)
    label = next(n for n, name in settings.tissues.items() if slug(name) == "hemorrhage")
    said = section.cut(tissue.labels[each.index])[each.wall.wall] == label
    each.values.flag(
        "the labels hold hemorrhage that MPRAGE does not show",
        labelled >= least and mprage.bright[voxels][said].mean() < _LEAST_BRIGHT_SHARE,
    )


def _largest_plaque(slices: Sequence[MeasuredSlice], plaque_mm: float) -> list[MeasuredSlice]:
    """The run of thick or closed slices around the thickest: the artery's findings belong there."""
    sizes = {
        each: np.inf if each.wall.is_occluded else each.grade_inputs.thickness or 0
        for each in slices
        if each.is_main and each.wall.wall.any()
    }
    least = min(plaque_mm, top := max(sizes.values(), default=0))
    runs = (list(run) for _, run in groupby(sizes, lambda each: sizes[each] >= least))
    return next((run for run in runs if any(sizes[each] == top for each in run)), [])


def _flag_small(values: Values, resolution: float) -> None:
    small = [f"{name}_mm" for name in _LENGTHS if values.get(f"{name}_mm", np.inf) < resolution]
    if values.get("lumen_area_mm2") == 0:
        small.remove("lumen_width_mm")
    values["below_resolution"] = " ".join(small) or None
    for name, part in (("min_cap", "cap"), ("mean_thickness", "wall"), ("lumen_width", "lumen")):
        values.flag(f"{part} below the resolution of {resolution:.2g} mm", f"{name}_mm" in small)


def _add_grade(
    each: MeasuredSlice, reader: ReaderInput, settings: Settings, found: Sequence[str]
) -> None:
    seen, limits = each.grade_inputs, settings.measure
    suggested, rule = suggest_aha_type(seen, limits, found)
    each.values.flag(
        f"hemorrhage in a wall under {limits.plaque_mm:g} mm may be blood flow or fat",
        (seen.hemorrhage or 0) >= limits.least_area_mm2
        and seen.thickness
        and not is_plaque(seen, limits),
    )
    chosen = (
        None if each.branch == "other" else reader.aha_types.get((each.index, not each.is_main))
    )
    each.values.update(
        aha_type=chosen or suggested,
        aha_by="reader" if chosen else suggested and "rule",
        aha_suggested=suggested,
        aha_rule=rule,
    )
