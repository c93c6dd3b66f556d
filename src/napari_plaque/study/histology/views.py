"""What is shown of a placed section, and what is carried between it and the MRI."""

from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.interpolation import sample_volume
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import LUMEN, VESSEL_COLORS, WALL, Tissues, rgb
from napari_plaque.core.volume import Volume
from napari_plaque.io.outlines import Outline, write_outlines
from napari_plaque.register.engine import Raster, warp_image
from napari_plaque.study.histology.files import outline_colors
from napari_plaque.study.histology.session import HistologySession

MICROCT = "micro-CT"


def view_raster(session: HistologySession, name: str, most_pixels: int = 768) -> Raster:
    """A lattice over the vessel, in the slide's full-size pixels.

    To lay an array on it over the slide, scale it by `spacing` and shift it by `origin`; both are
    (x, y).
    """
    lines = np.vstack(session.placement(name).grid_lines())
    low, high = np.floor(lines.min(axis=0)), lines.max(axis=0)
    step = np.ceil((high - low).max() / most_pixels)
    columns, rows = np.ceil((high - low) / step).astype(int) + 1
    return Raster(np.zeros((rows, columns), np.uint8), step, low)


def resliced(
    session: HistologySession, name: str, progress: Progress = SILENT, only: str | None = None
) -> dict[str, Raster]:
    """Every contrast and the micro-CT, bent to the section so that the slide is not resampled.

    Args:
        session: The case's histology.
        name: The section.
        progress: Hears how far the work is, and can cancel it.
        only: The one image to reslice.
    """
    volumes = dict(session.inputs.exam.images)
    if only in volumes:
        volumes = {only: volumes[only]}
    elif scan := session.microct(progress.part(0, 0.4)):
        volumes = ({} if only else volumes) | {MICROCT: scan}
    onto = view_raster(session, name)
    points = session.placement(name).points_at(onto)
    return {
        title: Raster(sample_volume(volumes[title], points), onto.spacing, onto.origin)
        for title, _ in progress.part(0.4, 1).each(volumes)
    }


def resliced_truth(session: HistologySession, name: str, progress: Progress = SILENT) -> Raster:
    """A tilted sheet of voxels has steps, so it is also looked for just off the plane."""
    truth, placement = session.truth(progress), session.placement(name)
    onto = view_raster(session, name)
    points = placement.points_at(onto)
    reach = 0.3 * truth.grid.spacing.min() * placement.plane_to_patient[:3, 2]
    labels = sample_volume(truth, points, labels=True)
    for shift in (reach, -reach):
        labels[labels == 0] = sample_volume(truth, points[labels == 0] + shift, labels=True)
    return Raster(labels, onto.spacing, onto.origin)


def outlines_in_mri(session: HistologySession, name: str) -> list[tuple[str, Floats]]:
    """Each ring of the section's outlines, with its label's name, as patient points."""
    placement = session.placement(name)
    outlines = session.inputs.outlines(name, session.edits.of(name))
    return [(each.name, ring) for each in outlines for ring in placement.outline_to_mri(each.shape)]


def labels_on_slide(
    session: HistologySession, name: str, labels: Volume, names: Tissues
) -> list[Outline]:
    areas = session.placement(name).outlines_from_mri(labels)
    return [Outline(names[label], area) for label, area in areas.items() if label in names]


def export_labels(
    session: HistologySession, name: str, labels: Volume, names: Tissues, path: Path
) -> None:
    """MRI labels as GeoJSON that QuPath lays over the slide."""
    slide = session.inputs.slides[name].path
    if path.stem in session.inputs.slides and path.resolve().parent == slide.resolve().parent:
        raise PlaqueError(
            f"{path} would replace the outlines of section {path.stem}. Choose another name."
        )
    outlines = labels_on_slide(session, name, labels, names)
    if not outlines:
        raise PlaqueError(f"The MRI has none of these labels where section {name} lies.")
    colors = outline_colors(session.case.settings.tissues)
    write_outlines(outlines, path, colors, offset=session.inputs.slides[name].offset)


def overlay_picture(session: HistologySession, name: str, pixels: int = 256) -> Array:
    """RGB: the reference beside the section in the MRI's plane, under the MRI's outlines."""
    from skimage.segmentation import find_boundaries

    inputs, placement = session.inputs, session.placement(name)
    plane = placement.plane_raster(float(np.ptp(placement.box, axis=0).max()) / pixels)
    points = placement.plane_points(plane)
    overview = inputs.overview(inputs.slides[name])
    panels = [
        as_rgb(sample_volume(inputs.exam.upright_reference, points)),
        as_rgb(warp_image(overview, placement.plane_to_section, plane)),
    ]
    vessel = sample_volume(inputs.vessel, points, labels=True)
    for panel in panels:
        panel[find_boundaries(vessel > 0, mode="inner")] = rgb(VESSEL_COLORS[WALL])
        panel[find_boundaries(vessel == LUMEN, mode="inner")] = rgb(VESSEL_COLORS[LUMEN])
    return np.hstack(panels)


def as_rgb(values: Floats, window: tuple[float, float] | None = None) -> Array:
    known = values[np.isfinite(values)]
    low, high = window or (np.percentile(known, (0.5, 99.5)) if known.size else (0, 1))
    levels = np.nan_to_num((np.atleast_3d(values) - low) / ((high - low) or 1), nan=0.5)
    return np.asarray(255 * levels.clip(0, 1) * np.ones(3), dtype=np.uint8)
