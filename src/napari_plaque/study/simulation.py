"""Simulated subjects as exams and as case folders."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike, atomic_write
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Settings, parse_settings
from napari_plaque.core.tissues import DEFAULT_TISSUES
from napari_plaque.io.landmarks import write_points
from napari_plaque.io.outlines import Outline, write_outlines
from napari_plaque.io.tables import write_table
from napari_plaque.io.volumes import write_volume
from napari_plaque.phantom.neck import Neck, Scanner, simulate_neck
from napari_plaque.phantom.sections import SPACING_MM
from napari_plaque.phantom.specimen import Specimen, simulate_specimen
from napari_plaque.pipeline.exam import Exam
from napari_plaque.store.folders import children
from napari_plaque.store.settings_file import update_settings
from napari_plaque.study.examples import Example
from napari_plaque.study.histology.files import outline_colors

MAX_SUBJECTS = 9999


def neck_example(neck: Neck, subject: str, settings: Settings | None = None) -> Example:
    simulated = (settings or Settings()).overridden_by(Settings(simulated=True))
    return Example(subject, Exam(neck.images, neck.vessel, simulated), neck.truth)


def write_neck(neck: Neck, folder: Path) -> None:
    for name, volume in {**neck.images, "vessel": neck.vessel, "truth": neck.truth}.items():
        write_volume(volume, folder / f"{name}.nii.gz")
    update_settings(folder / "case.toml", {"format": 1, "simulated": True})


def simulate_study(
    folder: PathLike,
    subjects: int,
    seed: int = 0,
    *,
    protocol: str = "in-vivo",
    slices: int | None = None,
    pixels: int | None = None,
    landmarks: bool = False,
    varied: bool = False,
    progress: Progress = SILENT,
) -> list[Path]:
    """Write cases with exact truth. Studies of different seeds share no subject.

    Args:
        folder: A new folder.
        subjects: How many.
        seed: Stands for the subjects.
        protocol: "in-vivo" for necks, or "ex-vivo" for specimens.
        slices: Of each scan.
        pixels: Across each slice.
        landmarks: Give specimens landmarks and block-face photographs.
        varied: Give necks untidy anatomy, and each a scanner of its own.
        progress: Hears how far the work is, and can cancel it.
    """
    folder = Path(folder)
    ex_vivo = parse_settings({"protocol": protocol}, "--protocol").protocol == "ex-vivo"
    usual_slices, usual_pixels = (144, 160) if ex_vivo else (10, 512)
    slices = usual_slices if slices is None else slices
    pixels = usual_pixels if pixels is None else pixels
    if not 1 <= subjects <= MAX_SUBJECTS or seed < 0:
        raise PlaqueError(f"Choose 1 to {MAX_SUBJECTS} subjects, and a seed of 0 or more.")
    if children(folder):
        raise PlaqueError(f"{folder} is not empty. Choose a new folder for the simulated study.")
    digits = max(2, len(str(subjects)))
    cases = {folder / f"s{number:0{digits}}": number for number in range(1, subjects + 1)}
    for case, part in progress.each(cases):
        subject = seed * (MAX_SUBJECTS + 1) + cases[case]
        step = part.part(0, 0.9, f"Simulating {case.name}")
        if ex_vivo:
            specimen = simulate_specimen(subject, slices=slices, pixels=pixels, progress=step)
            write_specimen(specimen, case, landmarks=landmarks, progress=part.part(0.9, 1))
        else:
            neck = simulate_neck(
                subject,
                slices=slices,
                pixels=pixels,
                anatomy="varied" if varied else "plaque",
                scanner=Scanner.varied(subject) if varied else Scanner(),
                progress=step,
            )
            write_neck(neck, case)
    return list(cases)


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
