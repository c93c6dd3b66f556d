"""A simulated specimen as a case folder."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.files import atomic_write
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import DEFAULT_TISSUES
from napari_plaque.io.landmarks import write_points
from napari_plaque.io.outlines import Outline, write_outlines
from napari_plaque.io.tables import write_table
from napari_plaque.io.volumes import write_volume
from napari_plaque.phantom.sections import SPACING_MM
from napari_plaque.phantom.specimen import Specimen
from napari_plaque.store.settings_file import update_settings
from napari_plaque.study.histology.files import outline_colors


def write_specimen(
    specimen: Specimen, folder: Path, *, landmarks: bool = False, progress: Progress = SILENT
) -> None:
    """expected/points.csv holds pixels of each section with their exact places in the MRI."""
    volumes = {**specimen.images, "vessel": specimen.vessel, "truth": specimen.truth}
    if specimen.microct:
        volumes["microct"] = specimen.microct
    for name, part in progress.part(0, 0.5).each(volumes):
        write_volume(volumes[name], folder / f"{name}.nii.gz", part)
    settings = {"format": 1, "protocol": "ex-vivo", "simulated": True}
    update_settings(
        folder / "case.toml", settings | {"histology": {"section_spacing_mm": SPACING_MM}}
    )
    rows = []
    for section, _ in progress.part(0.5, 1).each(specimen.sections):
        slide, photo = (folder / kind / section.name for kind in ("histology", "blockface"))
        _write_picture(section.picture, slide.with_suffix(".tif"), section.pixel_mm)
        outlines = [Outline(name, shape) for name, shape in section.outlines.items()]
        write_outlines(outlines, slide.with_suffix(".geojson"), outline_colors(DEFAULT_TISSUES))
        if landmarks:
            _write_picture(section.photograph.picture, photo.with_suffix(".png"), None)
            _write_landmarks(section.landmarks, slide.with_suffix(".csv"))
            _write_landmarks(section.photograph.landmarks, photo.with_suffix(".csv"))
        pixels = section.interior(100)
        places = np.hstack([pixels, section.locate(pixels).round(4)])
        rows += [(section.name, *place) for place in places.tolist()]
    if rows:
        write_table(folder / "expected" / "points.csv", ("section", "column", "row", *"xyz"), rows)
    if landmarks and specimen.sections:
        _write_landmarks(specimen.mri_landmarks, folder / "landmarks" / "mri.csv")
        _write_landmarks(specimen.microct_landmarks, folder / "landmarks" / "microct.csv")


def _write_picture(picture: Array, path: Path, pixel_mm: float | None) -> None:
    import tifffile
    from PIL import Image

    with atomic_write(path) as draft:
        if pixel_mm is None:
            Image.fromarray(picture).save(draft)
        else:
            sizes = {f"PhysicalSize{axis}": 1000 * pixel_mm for axis in "XY"}
            fields = sizes | {"UUID": "urn:uuid:00000000-0000-0000-0000-000000000000"}
            tifffile.imwrite(draft, picture, ome=True, metadata=fields, compression="jpeg")


def _write_landmarks(landmarks: Mapping[str, Floats], path: Path) -> None:
    write_points(np.round(list(landmarks.values()), 3), list(landmarks), path)
