"""From sections to their places in the MRI."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import map_points
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.histology.anatomy import TEXTURE, Anatomy
from napari_plaque.histology.fitting import Advice, Fit, fit_section, plane_of
from napari_plaque.histology.probes import Probes
from napari_plaque.histology.seating import Seat, seat_section, unedited_lead
from napari_plaque.histology.section import NoTissue, Section
from napari_plaque.histology.stack import fit_stack

_CLEAR_STACK_LEAD = 5.0


@dataclass(frozen=True, eq=False)
class Placed:
    """`stretch` is MRI mm per mm of cutting, negative against the artery's axis."""

    fits: dict[str, Fit]
    stretch: float | None
    doubt: str


def place_sections(
    anatomy: Anatomy,
    sections: Sequence[Section],
    chosen_planes: Mapping[str, Floats],
    progress: Progress = SILENT,
) -> Placed:
    """Sections with a chosen plane (4 × 4, to the patient) lie on it; the rest form one stack."""
    probes = [_probes(anatomy, each) for each, _ in progress.part(0, 0.05).each(sections)]
    free = [each for each in probes if each.section.name not in chosen_planes]
    seats = [
        seat_section(anatomy, each, plane_of(anatomy, chosen_planes[each.section.name]))
        for each, _ in progress.part(0.05, 0.1).each(probes)
        if each.section.name in chosen_planes
    ]
    stretch, doubt = None, ""
    if free:
        found = fit_stack(anatomy, free, progress.part(0.1, 0.7, "Placing the stack"))
        seats += found.seats
        stretch = float(found.stack.stretch) if len(free) > 1 else None
        if found.lead < _CLEAR_STACK_LEAD * np.sqrt(len(free)):
            doubt = "the stack fits almost as well elsewhere"
        elif stretch is not None and not 0.8 < abs(stretch) < 1.45:
            doubt = "the spacing of the cuts does not suit the MRI"
    fits = {
        seat.posed.probes.section.name: fit_section(anatomy, _questioned(anatomy, seat), part)
        for seat, part in progress.part(0.7, 1, "Bending the sections").each(seats)
    }
    return Placed(fits, stretch, doubt)


def refit_section(
    anatomy: Anatomy,
    section: Section,
    plane_to_patient: Floats,
    advice: Advice,
    progress: Progress = SILENT,
) -> Fit:
    """One section again, on a plane that is known."""
    probes = replace(_probes(anatomy, section), usual_size_mm=advice.usual_size_mm)
    if advice.usual_blend and len(advice.usual_blend) == anatomy.fields[..., TEXTURE].shape[-1]:
        probes = replace(probes, usual_blend=np.array(advice.usual_blend))
    seat = _questioned(anatomy, seat_section(anatomy, probes, plane_of(anatomy, plane_to_patient)))
    return fit_section(anatomy, replace(seat, height_error_mm=advice.position_error_mm), progress)


def _questioned(anatomy: Anatomy, seat: Seat) -> Seat:
    """A flip, landmark or outline is obeyed, but it may be a slip."""
    told = seat.posed.probes
    if told.section.unedited is None:
        return seat
    try:
        free = _probes(anatomy, told.section.unedited)
    except NoTissue:
        return seat
    free = replace(free, usual_blend=told.usual_blend, usual_size_mm=told.usual_size_mm)
    return replace(seat, unedited_lead=unedited_lead(anatomy, seat, free))


def _probes(anatomy: Anatomy, section: Section) -> Probes:
    across = map_points(np.linalg.inv(anatomy.frame), anatomy.inside)[:, :2]
    return Probes.of(section, float(np.sqrt(2 * across.var(axis=0).sum())))
