"""All that a window draws of the histology, worked out away from the window's thread."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import shapely

from napari_plaque.core.arrays import Array, Floats, LabelArray
from napari_plaque.core.label_names import UnknownNames, map_names
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import (
    ARTIFACT,
    ARTIFACT_COLOR,
    LUMEN,
    VESSEL_COLORS,
    WALL,
    rgb,
    tissue_colors,
)
from napari_plaque.histology.placement import Placement
from napari_plaque.histology.section import Area, NoTissue, Section
from napari_plaque.io.lazy import Pixels
from napari_plaque.io.outlines import Outline
from napari_plaque.register.engine import Raster
from napari_plaque.session.case_session import CaseSession
from napari_plaque.study.histology import views
from napari_plaque.study.histology.files import outline_colors
from napari_plaque.study.histology.run import make_truth
from napari_plaque.study.histology.session import HistologySession
from napari_plaque.vessel.outlines import smooth_rings

TRUTH = "truth"
# Only so that a slide of unknown size has some size on the screen.
_USUAL_SLIDE_MM = 15.0


class Line(NamedTuple):
    color: str
    points: Floats


@dataclass(frozen=True, eq=False)
class SectionView:
    """Places are (x, y) in the slide's full-size pixels, and `box` holds the vessel.

    `backdrop` is RGB. It and all that follows it are there once the section is placed.
    """

    name: str
    levels: list[Pixels]
    pixel_mm: float
    box: Floats
    outlines: list[Line]
    file_pairs: Floats
    backdrop: Raster | None = None
    backdrop_name: str = ""
    placement: Placement | None = None
    mask_outlines: list[Floats] = field(default_factory=list)
    grid: list[Floats] = field(default_factory=list)


class InMri(NamedTuple):
    """On the case's upright grid. `sections` gave the truth; `slices` is where each one lies.

    `colors` are those of the tissues in the truth.
    """

    truth: LabelArray
    sections: set[str]
    outlines: list[Line]
    slices: dict[str, int]
    colors: set[str]


def open_session(case_session: CaseSession, progress: Progress = SILENT) -> HistologySession:
    """Unknown class names are raised now, those of all sections at once."""
    session = HistologySession(case_session)
    errors = []
    for name, _ in progress.each(session.inputs.slides):
        try:
            session.inputs.outlines(name, session.edits.of(name))
        except UnknownNames as error:
            errors.append(error)
    if errors:
        raise UnknownNames(str(errors[0]), [*dict.fromkeys(x for e in errors for x in e.names)])
    return session


def outline_palette(session: HistologySession) -> dict[str, str]:
    """The names that an outline may have, with their colors."""
    return outline_colors(session.case.settings.tissues) | {"artifact": ARTIFACT_COLOR}


def section_view(
    session: HistologySession,
    name: str,
    backdrop: str,
    window: tuple[float, float] | None = None,
    progress: Progress = SILENT,
) -> SectionView:
    """`backdrop` is a contrast, the micro-CT or the truth, and `window` its black and white."""
    inputs, chosen = session.inputs, session.edits.of(name)
    section = inputs.section(name, session.edits, progress.part(0, 0.6))
    overview, levels = section.cut.overview, inputs.slides[name].picture.levels
    # The overview is in memory already, so a slide shows at once however large its file.
    larger = [level for level in levels if level.shape[0] > overview.shape[0]]
    view = SectionView(
        name,
        [*larger, overview.data.astype(levels[0].dtype, copy=False)],
        section.pixel_mm or _USUAL_SLIDE_MM / max(levels[0].shape),
        overview.box,
        [*_found_outlines(section), *_colored(session, inputs.outlines(name, chosen))],
        section.pairs[: len(section.pairs) - len(chosen.pairs)],
    )
    if name not in session.found.fits:
        return view
    placement = session.placement(name)
    backdrop, cut = _backdrop(session, name, backdrop, window, progress.part(0.6, 1))
    areas = placement.outlines_from_mri(
        replace(inputs.vessel, data=(inputs.vessel.data == WALL) * 1)
    )
    return replace(
        view,
        pixel_mm=session.found.fits[name].quality.pixel_mm,
        box=section.cut.density.box if name not in session.found.failures else cut.box,
        backdrop=cut,
        backdrop_name=backdrop,
        placement=placement,
        mask_outlines=[ring for area in areas.values() for ring in _rings(area)],
        grid=placement.grid_lines(),
    )


def in_mri(session: HistologySession, progress: Progress = SILENT) -> InMri:
    """Outlines are those of the sections in the truth, as (slice, row, column)."""
    inputs, grid = session.inputs, session.inputs.exam.grid
    truth, used = make_truth(inputs, session.edits, session.found, session.rows(), progress)
    lines: list[Line] = []
    for name in sorted(used):
        rings = views.outlines_in_mri(session, name)
        colors = _colors(session, (label for label, _ in rings))
        lines += [
            Line(colors[x], grid.map_patient_to_indices(ring)) for x, ring in rings if x in colors
        ]
    slices: dict[str, int] = {}
    for name, fit in session.found.fits.items():
        middle = grid.map_patient_to_indices(np.array(fit.plane_to_patient)[:3, 3])
        slices[name] = int(np.clip(round(middle[0]), 0, grid.shape[0] - 1))
    palette = tissue_colors(session.case.settings.tissues)
    present = {color for label, color in palette.items() if (truth.data == label).any()}
    return InMri(inputs.exam.on_grid(truth, "The truth"), used, lines, slices, present)


def _backdrop(
    session: HistologySession,
    name: str,
    title: str,
    window: tuple[float, float] | None,
    progress: Progress,
) -> tuple[str, Raster]:
    if title == TRUTH:
        cut = views.resliced_truth(session, name, progress)
        colors = np.zeros((256, 3), np.uint8)
        for label, color in tissue_colors(session.case.settings.tissues).items():
            colors[label] = rgb(color)
        return title, Raster(colors[cut.data], cut.spacing, cut.origin)
    title, cut = next(iter(views.resliced(session, name, progress, title).items()))
    return title, Raster(views.as_rgb(cut.data, window), cut.spacing, cut.origin)


def _colors(session: HistologySession, names: Iterable[str]) -> dict[str, str]:
    """Names to be ignored are left out."""
    palette = outline_palette(session)
    known = dict(enumerate([*palette][:-1], ARTIFACT + 1)) | {ARTIFACT: "artifact"}
    labels = map_names(names, known, session.case.settings.labels)
    return {name: palette[known[label]] for name, label in labels.items() if label}


def _colored(session: HistologySession, outlines: list[Outline]) -> list[Line]:
    colors = _colors(session, (each.name for each in outlines))
    return [
        Line(colors[each.name], ring)
        for each in outlines
        if each.name in colors
        for ring in _rings(each.shape)
    ]


def _found_outlines(section: Section) -> list[Line]:
    """What the fit takes for wall and lumen where nobody has outlined them."""
    cut = section.cut
    try:
        masks: dict[int, Array] = {WALL: cut.vessel > 0} if cut.wall is None else {}
        masks |= {LUMEN: cut.vessel == LUMEN} if cut.lumen is None else {}
    except NoTissue:
        return []
    return [
        Line(VESSEL_COLORS[part], points[[*range(len(points)), 0]])
        for part, mask in masks.items()
        for ring in smooth_rings(mask)
        for points in [ring.points[:, ::-1] * cut.density.spacing + cut.density.origin]
    ]


def _rings(area: Area) -> list[Floats]:
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(area))]
