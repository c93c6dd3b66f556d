import numpy as np
import pytest
from pytest import approx

from napari_plaque.core.volume import Volume
from napari_plaque.measure.surfaces import build_surfaces
from napari_plaque.pipeline.measuring.measures import UNROLLED_DEGREES
from tests.geometry import rotation, stored_as
from tests.measure.shapes import Scene

GRIDS = [{}, {"pixel": (0.1, 0.2)}, {"pixel": (0.2, 0.1)}, {"shear": (0.3, 0.2), "size": 30.0}]


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("offset", [0.0, 1.0, 3.0])
def test_eccentric_ring(grid, offset):
    scene = Scene(**grid)
    measures = scene.draw(scene.disc(6), scene.disc(2.5, x=offset)).measure()
    row, pixel = measures.slices[1], scene.grid.spacing[1:].max()
    wall = np.pi * (6**2 - 2.5**2)
    assert row["lumen_area_mm2"] == approx(np.pi * 2.5**2, rel=0.01)
    assert row["wall_area_mm2"] == approx(wall, rel=0.01)
    assert row["nwi"] == approx(1 - (2.5 / 6) ** 2, rel=0.01)
    around = np.abs(6 * np.exp(1j * np.linspace(0, 2 * np.pi, 999)) - offset) - 2.5
    lengths = [row[f"{kind}_thickness_mm"] for kind in ("min", "mean", "max")]
    assert lengths == approx([3.5 - offset, around.mean(), 3.5 + offset], abs=pixel)
    assert row["eccentricity"] == approx(2 * offset / (3.5 + offset), abs=0.07)
    assert row["slant_deg"] < 1
    assert measures.arteries[0]["wall_volume_mm3"] == approx(wall * 6, rel=0.01)


@pytest.mark.parametrize("grid", GRIDS)
def test_ellipses(grid):
    scene = Scene(**grid)
    outer, lumen = (np.hypot(scene.x / a, scene.y / b) <= 1 for a, b in ((7, 4), (4, 3)))
    row = scene.draw(outer, lumen).measure().slices[0]
    assert [row["lumen_area_mm2"], row["wall_area_mm2"]] == approx(
        [12 * np.pi, 16 * np.pi], rel=0.01
    )
    lengths = [row["min_thickness_mm"], row["max_thickness_mm"], row["lumen_width_mm"]]
    assert lengths == approx([1, 3, 6], abs=scene.grid.spacing[1:].max())


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(("degrees", "toward"), [(60, 0), (120, 270), (250, 180), (360, 0)])
def test_cap_and_arc(grid, degrees, toward):
    scene = Scene(**grid).ring(7, 3)
    scene.tissue[scene.sector(4, 6, degrees, toward)] = 2
    row = scene.measure().slices[0]
    assert row["min_cap_mm"] == approx(1, abs=scene.grid.spacing[1:].max())
    assert row["lipid_arc_deg"] == approx(degrees, abs=3)
    assert row["necrotic_core_area_mm2"] == approx(20 * np.pi * degrees / 360, rel=0.01)
    assert row["necrotic_core_percent"] == approx(50 * degrees / 360, rel=0.01)


def test_core_setting_decides_the_cap():
    scene = Scene().ring(7, 3)
    scene.tissue[scene.sector(4.5, 6, 60)] = 2
    scene.tissue[scene.sector(3, 5, 30, 180)] = 5
    both, alone = scene.measure().slices[0], scene.measure(core=["necrotic core"]).slices[0]
    assert both["min_cap_mm"] == 0 and "min_cap_mm" in both["below_resolution"]
    assert alone["min_cap_mm"] == approx(1.5, abs=0.1) and alone["below_resolution"] is None
    assert [both["lipid_arc_deg"], alone["lipid_arc_deg"]] == approx([90, 60], abs=3)


@pytest.mark.parametrize("degrees", [20, 45])
def test_slanted_tube(degrees):
    scene = Scene(slices=5, step=1.0)
    slant = np.radians(degrees)
    across = np.hypot(scene.x * np.cos(slant) - (scene.z - 2) * np.sin(slant), scene.y)
    for row in scene.draw(across <= 5, across <= 3).measure().slices:
        assert row["slant_deg"] == approx(degrees, abs=0.5)
        assert row["wall_area_mm2"] == approx(16 * np.pi / np.cos(slant), rel=0.01)
        assert row["wall_area_corrected_mm2"] == approx(16 * np.pi, rel=0.01)
        assert row["max_thickness_mm"] == approx(2 / np.cos(slant), abs=0.1)
        assert row["max_thickness_corrected_mm"] == approx(2, abs=0.1)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize("flips", [(True, True, True), (False, True, False)])
def test_storage_changes_nothing_but_slice_numbers(order, flips):
    scene = Scene(slices=8, pixel=(0.3, 0.2)).fork()
    scene.tissue[scene.sector(4, 4.8, 90) & (scene.index < 3)] = 2

    def store(volume):
        return stored_as(Volume(volume.data, volume.grid.moved(rotation((8, 5, 10)))), order, flips)

    plain, turned = (
        {(row["from_bifurcation_mm"], row["branch"]): row for row in measures.slices}
        for measures in (scene.measure(), scene.measure(store=store))
    )
    assert plain.keys() == turned.keys()
    for key, row in plain.items():
        for name in ("wall_area_mm2", "max_thickness_mm", "min_cap_mm", "lipid_arc_deg"):
            assert turned[key][name] == approx(row[name], abs=0.03)


def test_calipers_map_and_surfaces():
    scene = Scene(pixel=(0.2, 0.1))
    scene.draw(scene.disc(6), scene.disc(2.5, x=-2))
    scene.tissue[scene.disc(1, x=3)] = 2
    (measures,) = scene.measure().by_artery
    ends = {c.kind: scene.grid.map_indices_to_patient(c.ends) for c in measures.calipers()}
    assert ends["thickest wall"][:, 0] == approx([0.5, 6], abs=0.25)
    assert ends["thinnest cap"][:, 0] == approx([0.5, 2], abs=0.25)
    unrolled = measures.unrolled_thickness()
    assert UNROLLED_DEGREES[unrolled.argmax(axis=1)] == approx([90] * 3, abs=13)
    surfaces = {s.name: s for s in build_surfaces(measures.artery, scene.tissue, {2: "core"})}
    for name, radius in (("lumen", 2.5), ("wall", 6), ("core", 1)):
        points = scene.grid.map_indices_to_patient(surfaces[name].vertices)
        assert np.ptp(points, axis=0) == approx([2 * radius, 2 * radius, 6], abs=0.25)
