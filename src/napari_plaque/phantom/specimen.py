"""A simulated endarterectomy specimen: MRI, micro-CT and histology, with their exact truth."""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.phantom.artery import vessel_mask
from napari_plaque.phantom.block import CLICK_MM, Block
from napari_plaque.phantom.excised import Excised, three_tissues
from napari_plaque.phantom.microct import scan_microct
from napari_plaque.phantom.randomness import stream
from napari_plaque.phantom.sections import SimulatedSection, cut_sections
from napari_plaque.phantom.specimen_scan import scan_specimen

FIELD_MM = 16.0
MAX_SIDE = 400


@dataclass(frozen=True, eq=False)
class Specimen:
    """`vessel` and `truth` lie on the grid of GRE; T1, T2 and PD have slices of 0.6 mm.

    `microct_to_mri` is the exact 4 × 4 pose. Landmarks are (x, y, z) in mm, by name.
    """

    images: dict[str, Volume]
    vessel: Volume
    truth: Volume
    sections: tuple[SimulatedSection, ...] = ()
    microct: Volume | None = None
    microct_to_mri: Floats | None = None
    mri_landmarks: dict[str, Floats] = field(default_factory=dict)
    microct_landmarks: dict[str, Floats] = field(default_factory=dict)


def simulate_specimen(
    seed: int,
    *,
    slices: int = 144,
    pixels: int = 160,
    voxel_mm: float | None = None,
    histology: bool = True,
    sections: int | None = None,
    progress: Progress = SILENT,
) -> Specimen:
    """Scan a simulated specimen.

    Args:
        seed: Stands for the specimen. No other argument changes the anatomy.
        slices: Those of GRE.
        pixels: Across a slice of GRE.
        voxel_mm: The side of GRE's voxels; by default `pixels` of them span the 16 mm tube.
        histology: Without it there is only MRI, which is several times quicker.
        sections: How many to cut; by default as many as fit, which is ten in 14.4 mm.
        progress: Hears how far the work is, and can cancel it.
    """
    grid = _field_of_view(slices, pixels, voxel_mm)
    excised = Excised.random(seed)
    images, labels = scan_specimen(excised, grid, progress.part(0, 0.25 if histology else 1))
    scan = Specimen(images, Volume(vessel_mask(labels), grid), Volume(three_tissues(labels), grid))
    if not histology:
        return scan
    voxel_mm = float(grid.spacing[0])
    sections = sections or max(1, int(0.8 * slices * voxel_mm - 1))
    cut = cut_sections(
        Block.random(excised), sections, voxel_mm / 4, progress.part(0.25, 0.65, "Cutting")
    )
    ct_mm = max(0.8 * voxel_mm, FIELD_MM / MAX_SIDE)
    microct, to_mri = scan_microct(excised, ct_mm, progress.part(0.65, 1, "Scanning the calcium"))
    rng = stream(seed, "landmarks")
    exact = {name: each.locate(at) for each in cut for name, at in each.landmarks.items()}
    # Few landmarks can be told in MRI as well.
    exact = {str(name): exact[name] for name in sorted(rng.permutation(list(exact))[:8])}
    return replace(
        scan,
        sections=tuple(cut),
        microct=microct,
        microct_to_mri=to_mri,
        mri_landmarks={name: at + rng.normal(0, CLICK_MM, 3) for name, at in exact.items()},
        microct_landmarks={
            name: map_points(np.linalg.inv(to_mri), at) + rng.normal(0, CLICK_MM, 3)
            for name, at in exact.items()
        },
    )


def _field_of_view(slices: int, pixels: int, voxel_mm: float | None) -> Grid:
    if not (1 <= slices <= MAX_SIDE and 32 <= pixels <= MAX_SIDE):
        raise PlaqueError(
            f"Cannot simulate a specimen of {slices} slices of {pixels} pixels. "
            f"Choose 1 to {MAX_SIDE} slices of 32 to {MAX_SIDE} pixels."
        )
    voxel_mm = FIELD_MM / pixels if voxel_mm is None else voxel_mm
    if not 0.02 <= voxel_mm <= 1:
        raise PlaqueError(f"Cannot simulate voxels of {voxel_mm} mm. Choose 0.02 to 1 mm.")
    origin = [-(count - 1) / 2 * voxel_mm for count in (pixels, pixels, slices)]
    return Grid.axial((slices, pixels, pixels), (voxel_mm,) * 3, origin, anatomical=False)
