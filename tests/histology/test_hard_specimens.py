"""Shapes and files that the phantom does not make."""

import numpy as np
import pytest
import shapely
from scipy import ndimage

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.volume import Volume
from napari_plaque.histology.microct import find_pose
from napari_plaque.histology.mri_fields import MriFields
from napari_plaque.histology.place_sections import place_sections
from napari_plaque.histology.section import Section, SectionImage
from napari_plaque.histology.truth import paint_sheet
from napari_plaque.register.engine import Pairs, Raster
from napari_plaque.study.histology.reconstruction import reconstruct, truth_notes

Y, X = np.mgrid[-100:100, -100:100]
RADIUS = np.hypot(X, Y)
RING = np.select([RADIUS < 40, RADIUS < 80], [1, 2]).astype(np.uint8)
GRID = Grid.axial((1, 200, 200), (1, 0.05, 0.05))
OUTER, LUMEN = (shapely.Point(100, 100).buffer(radius) for radius in (80, 40))


def specks(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=X.shape), 5)
    return noise / noise.std()


def place(cut, seed=0):
    anatomy = MriFields.build(Volume(RING[None], GRID), [Volume(specks(seed)[None], GRID)])
    section = Section("a", 0, cut, tissues={})
    return section, place_sections(anatomy, [section], {"a": np.eye(4)}).fits["a"]


def stained(wall, seed=0):
    return np.where(wall, 130 + 15 * specks(seed), 240)


def test_texture_turns_a_round_section():
    picture = ndimage.rotate(stained(RING == 2)[::-1], 115, reshape=False, cval=240)
    _, fit = place(SectionImage(Raster(picture)))
    marker = np.hypot(X - 60, Y) < 3
    moved = ndimage.rotate(marker[::-1] * 1.0, 115, reshape=False, order=1)
    found = fit.placement.to_mri(ndimage.center_of_mass(moved)[::-1])
    assert np.linalg.norm(found - GRID.map_indices_to_patient([0, 100, 160])) < 0.15
    assert not fit.quality.doubts


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_round_section_whose_texture_says_nothing_is_flagged(seed):
    _, fit = place(SectionImage(Raster(stained(RING == 2, seed))))
    assert "another turn" in " ".join(fit.quality.doubts)


def test_a_tear_is_no_fault_and_gives_no_truth():
    wall = OUTER - LUMEN - shapely.box(100, 94, 200, 106)
    hole = np.hypot(X + 60, Y) < 8
    picture = stained(shapely.contains_xy(wall, X + 100, Y + 100) & ~hole)
    section, fit = place(SectionImage(Raster(picture), wall, LUMEN))
    assert fit.quality.outline_distance_95_mm < 0.1
    truth = np.zeros(GRID.shape, np.uint8)
    paint_sheet(
        truth, Volume(RING[None], GRID), section, fit.placement, None, remainder=1, calcium=3
    )
    assert truth[0, 100, 160] == truth[0, 100, 40] == 0
    assert truth[0, 40, 100] == 1


def test_outlines_beside_the_tissue_are_flagged():
    _, fit = place(SectionImage(Raster(np.roll(stained(RING == 2), 40, axis=1)), OUTER, LUMEN))
    assert "bare glass" in " ".join(fit.quality.doubts)


def test_an_opened_plaque_has_its_lumen_in_the_bay():
    slit = (abs(X) < 25) & (abs(Y - 40) < 6)
    cut = SectionImage(Raster(stained((RADIUS < 80) & (np.hypot(X, Y + 55) > 42) & ~slit)))
    assert cut.lumen_uncertain
    assert np.argwhere(cut.vessel == 1)[:, 0].mean() < 0.4 * len(cut.vessel)
    assert not SectionImage(Raster(stained(RING == 2))).lumen_uncertain


def test_calcium_tells_a_mirrored_microct_of_a_symmetric_tube():
    grid = Grid.axial((50, 56, 56), (0.2, 0.2, 0.2), anatomical=False)
    z, y, x = (np.indices(grid.shape) - 27.5) * 0.2
    inside = (np.hypot(x, y) < 4) & (abs(z + 0.6) < 4)
    vessel = inside * (2 - (np.hypot(x - 1, y) < 2))
    spots = ((-2.5, 0.5, 1), (-1.5, 2.3, -2), (-2, -2, -3))
    calcium = sum((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 < 0.5 for a, b, c in spots)
    anatomy = MriFields.build(Volume(vessel.astype(np.uint8), grid), [Volume(1.0 - calcium, grid)])
    scan = ndimage.gaussian_filter((vessel == 2) + 4.0 * calcium, 0.7)[::-1]
    pose = find_pose(anatomy, Volume(scan, grid), Pairs([], []))
    ours, theirs = grid.map_indices_to_patient([[10, 30, 15], [39, 30, 15]])
    assert not pose.doubt
    assert np.linalg.norm(map_points(pose.to_mri, ours) - theirs) < grid.spacing[0]


def test_outlines_of_a_missing_section_are_named(case):
    (case.folder / "histology" / "01.geojson").rename(case.folder / "histology" / "77.geojson")
    with pytest.raises(PlaqueError, match=r"77\.geojson holds outlines, but no section"):
        reconstruct(case)


def test_missing_calcium_is_reported(case):
    assert not truth_notes(case)
    (case.folder / "microct.nii.gz").unlink()
    reconstruct(case)
    assert "no micro-CT" in truth_notes(case)[0]
