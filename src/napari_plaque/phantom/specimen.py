"""A simulated endarterectomy specimen: MRI, micro-CT and histology, with their exact truth."""

from dataclasses import dataclass

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.phantom.artery import vessel_mask
from napari_plaque.phantom.excised import Excised, three_tissues
from napari_plaque.phantom.specimen_scan import scan_specimen

FIELD_MM = 16.0
MAX_SIDE = 400


@dataclass(frozen=True, eq=False)
class Specimen:
    """`vessel` and `truth` lie on the grid of GRE; T1, T2 and PD have slices of 0.6 mm."""

    images: dict[str, Volume]
    vessel: Volume
    truth: Volume


def simulate_specimen(
    seed: int,
    *,
    slices: int = 144,
    pixels: int = 160,
    voxel_mm: float | None = None,
    histology: bool = True,
    progress: Progress = SILENT,
) -> Specimen:
    """Scan the specimen that `seed` stands for; no other argument changes the anatomy.

    GRE's voxels are cubes of `voxel_mm`; by default `pixels` of them span the 16 mm tube.
    Without `histology` there is only MRI, which is several times quicker.
    """
    grid = _field_of_view(slices, pixels, voxel_mm)
    excised = Excised.random(seed)
    images, labels = scan_specimen(excised, grid, progress)
    return Specimen(images, Volume(vessel_mask(labels), grid), Volume(three_tissues(labels), grid))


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
