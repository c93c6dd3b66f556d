"""Shapes and files that the phantom does not make."""

from dataclasses import replace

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
from napari_plaque.io.volumes import read_labels, write_volume
from napari_plaque.register.engine import Pairs, Raster
from napari_plaque.study.histology.reconstruction import reconstruct, truth_notes
from tests.histology.scoring import error_mm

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


def test_missing_calcium_is_reported_and_stays_unknown(case, specimen):
    assert not truth_notes(case)
    with_scan = read_labels(case.results / "truth.nii.gz").volume.data
    (case.folder / "microct.nii.gz").unlink()
    reconstruct(case)
    assert "no micro-CT" in truth_notes(case)[0]
    found, exact = read_labels(case.results / "truth.nii.gz").volume.data, specimen.truth.data
    assert np.sum((exact == 3) & (found == 1)) < 0.05 * np.sum((exact == 3) & (with_scan > 0))
    assert np.sum(found == 1) > 0.7 * np.sum(with_scan == 1)


def grown(vessel, part, mm):
    """With wall in the rim of `part`: 0 outside, or 1 for the lumen."""
    away = ndimage.distance_transform_edt(vessel.data != 2, vessel.grid.spacing * (99, 1, 1))
    rim = (vessel.data == part) & (away <= mm + vessel.grid.spacing[1] / 4)
    return Volume(np.where(rim, 2, vessel.data).astype(np.uint8), vessel.grid)


def test_the_images_overrule_a_mask_that_is_too_large(case, specimen):
    (case.folder / "microct.nii.gz").unlink()
    write_volume(grown(grown(specimen.vessel, 0, 0.4), 1, 0.4), case.folder / "vessel.nii.gz")
    assert not any(row.flagged for row in reconstruct(case))
    assert max(error_mm(case, section) for section in specimen.sections) < 0.35
    assert "vessel mask reaches 0.4" in truth_notes(case)[0]
    truth = read_labels(case.results / "truth.nii.gz").volume.data
    assert np.mean(specimen.vessel.data[truth > 0] == 2) > 0.95


def test_a_mask_that_is_too_small_is_named_and_an_exact_one_stands():
    scan = [Volume(1 + (RING == 2) + 0.05 * specks(0)[None], GRID)]
    exact = MriFields.build(Volume(RING[None], GRID), scan)
    assert (exact.mask_excess_mm, exact.mask_doubt) == (0, "")
    small = MriFields.build(Volume((RING * (RADIUS < 72))[None], GRID), scan)
    assert "vessel mask stops 0.4 mm short" in small.mask_doubt


def test_a_lost_section_is_found_although_the_rest_are_renumbered(case, specimen):
    folder = case.folder / "histology"
    for suffix in (".tif", ".geojson"):
        (folder / f"04{suffix}").replace(folder / f"03{suffix}")
        (folder / f"05{suffix}").replace(folder / f"04{suffix}")
    kept = [x for x in specimen.sections if x.name != "03"]
    for row, section in zip(reconstruct(case), kept, strict=True):
        assert error_mm(case, replace(section, name=row.name)) < 0.35
    assert truth_notes(case)[0].endswith("leaves room for them: 1 before 03.")


@pytest.mark.parametrize("has_label", [False, True])
def test_a_section_on_wide_glass_is_read_as_on_a_tight_crop(specimen, has_label):
    section = specimen.sections[2]
    glass = np.full((round(22 / section.pixel_mm), round(50 / section.pixel_mm), 3), 243, np.uint8)
    glass[50 : 50 + len(section.picture), 500 : 500 + len(section.picture)] = section.picture
    glass[10:-10, 10 : 300 * has_label] = 190
    tight, wide = (SectionImage(Raster(each)) for each in (section.picture, glass))
    for label in (1, 2):
        areas = [(x.vessel == label).sum() * x.density.spacing.prod() for x in (tight, wide)]
        assert areas[1] == pytest.approx(areas[0], rel=0.04)
