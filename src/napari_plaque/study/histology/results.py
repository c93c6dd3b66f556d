"""A reconstruction as it is stored: results/histology.json, and the files made from it."""

import hashlib
import json
from typing import Any

import numpy as np

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import digest_files, write_text
from napari_plaque.core.volume import Volume
from napari_plaque.histology.quality import Quality
from napari_plaque.histology.truth import nearest_section
from napari_plaque.io.tables import write_table
from napari_plaque.io.volumes import volume_files
from napari_plaque.pipeline.section_fits import RESULTS_FORMAT, Reconstruction, SectionRow
from napari_plaque.register.engine import Transform, write_itk_transform
from napari_plaque.store.case import Case
from napari_plaque.store.folders import children, find_volume
from napari_plaque.store.freshness import describe_sources
from napari_plaque.study.histology.files import FOLDERS, folder_of

RESULTS_NAME = "histology.json"
# Larger folders are known by the sizes and times of their files.
_HASHED_BYTES = 2**28


def histology_sources(case: Case) -> dict[str, Any]:
    """Digests of all that decides a reconstruction but its own edits. File names stay out."""
    groups = {kind: [p for p in children(folder_of(case, kind)) if p.is_file()] for kind in FOLDERS}
    scan = find_volume(case.folder, "microct")
    groups["microct"] = volume_files(scan, streamed=True) if scan else []
    inputs = case.input_digests()
    for kind, paths in groups.items():
        digest = hashlib.sha256()
        for path in paths:
            facts = path.stat()
            is_small = facts.st_size * len(paths) < _HASHED_BYTES
            mark = digest_files([path]) if is_small else (facts.st_size, facts.st_mtime_ns)
            digest.update(f"{path.name} {mark}".encode())
        inputs |= {kind: digest.hexdigest()} if paths else {}
    counted = {"protocol", "reference", "contrasts", "tissues", "labels", "histology"}
    return describe_sources(
        inputs=inputs,
        drawn_mask=case.edit_store().digests().get("vessel"),
        settings=case.settings.model_dump(mode="json", include=counted),
    )


def read_reconstruction(case: Case) -> Reconstruction | None:
    """None if there is none that can be read: results can always be rebuilt."""
    try:
        found = Reconstruction.model_validate(
            json.loads((case.results / RESULTS_NAME).read_bytes())
        )
        for fit in found.fits.values():
            Transform.from_dict(fit.plane_to_section)
    except (OSError, ValueError, PlaqueError):
        return None
    return found if found.format == RESULTS_FORMAT else None


def truth_sections(case: Case, truth: Volume) -> tuple[Array, list[str]] | None:
    """The section that each voxel of a reconstructed truth came from, and the sections' names.

    The array lies on the grid of `truth`. It holds 1 for the first name, and 0 where the truth
    is 0. None if no section is placed.
    """
    found = read_reconstruction(case)
    if found is None or not found.fits:
        return None
    names, known = list(found.in_truth or found.fits), truth.data > 0
    points = truth.grid.map_indices_to_patient(np.argwhere(known))
    numbers = np.zeros(known.shape, np.uint16)
    numbers[known] = 1 + nearest_section(points, [found.fits[name].placement for name in names])
    return numbers, names


def write_reconstruction(
    case: Case, found: Reconstruction, rows: list[SectionRow], in_truth: set[str]
) -> None:
    figures = list(Quality.model_fields)
    table = [
        (
            *(row.name, row.flagged, row.accepted, row.excluded, row.name in in_truth),
            *("; ".join(row.doubts), row.position_mm),
            *(_rounded(getattr(row.quality, name, None)) for name in figures),
        )
        for row in rows
    ]
    columns = ("section", "flagged", "accepted", "excluded", "in_truth", "reasons", "position_mm")
    write_table(case.results / "sections.csv", (*columns, *figures), table)
    transforms = {
        f"mri_to_section_{name}.tfm": fit.placement.patient_to_slide(fit.quality.pixel_mm)
        for name, fit in found.fits.items()
    }
    if found.microct_to_mri:
        transforms["mri_to_microct.tfm"] = Transform.linear(found.microct_to_mri).inverse()
    for path in (case.results / "transforms").glob("mri_to_*.tfm"):
        if path.name not in transforms:
            path.unlink()
    for name, transform in transforms.items():
        write_itk_transform(transform, case.results / "transforms" / name)
    found = found.model_copy(update={"in_truth": tuple(x for x in found.fits if x in in_truth)})
    write_text(case.results / RESULTS_NAME, found.model_dump_json())


def _rounded(value: object) -> object:
    return float(f"{value:.5g}") if isinstance(value, float) else value
