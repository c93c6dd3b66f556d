from dataclasses import replace

import numpy as np
import pytest

from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.pipeline.edits import NO_EDITS
from napari_plaque.pipeline.exam import Exam
from napari_plaque.vessel.arteries import find_arteries
from napari_plaque.vessel.sides import find_sides
from tests.geometry import AXIS_ORDERS, patient_points, rotation, stored_as

GRID = Grid.axial((8, 70, 160), (2, 1, 1), origin=(-80, -35, 0))
X, Y, Z = np.moveaxis(patient_points(GRID), -1, 0)
NECK = 100.0 * (np.abs(X) < 58)


def tube(x, y=0, slices=range(8)):
    away = np.hypot(X - x, Y - y)
    return np.select([away < 2.5, away < 4.5], [1, 2]).astype(np.uint8) * np.isin(Z / 2, slices)


def places(labels, anchors=None):
    arteries = find_arteries(Volume(labels, GRID), anchors)
    return {artery.name: round(artery.anchor[0]) for artery in arteries}


def sides(labels, image=NECK, grid=GRID, storage=AXIS_ORDERS[0]):
    """In the order of patient x."""
    image, vessel = (stored_as(Volume(data, grid), *storage) for data in (image, labels))
    arteries = NO_EDITS.arteries(Exam({"T1": image}, vessel))
    return [artery.side for artery in sorted(arteries, key=lambda artery: artery.anchor[0])]


def test_arteries_are_numbered_from_the_patients_right():
    assert places(tube(25) + tube(-25)) == {"1": -25, "2": 25}
    assert places(0 * tube(0)) == {}


def test_names_outlast_edits():
    (first,) = find_arteries(Volume(tube(25), GRID))
    anchors = {first.name: first.anchor}
    assert places(tube(27, slices=[0, 1]) + tube(-25), anchors) == {"1": 27, "2": -25}
    # A deleted artery's name, and so its notes, never pass to the other side.
    assert places(tube(-25), anchors) == {"2": -25}


def test_a_speck_joins_the_nearest_artery_without_moving_it():
    labels = tube(25) + tube(-25)
    labels[4, 5, 130] = 2
    right, left = find_arteries(Volume(labels, GRID))
    assert left.wall.sum() == right.wall.sum() + 1
    assert round(left.anchor[0]) == 25
    np.testing.assert_array_equal(sum(a.labels_in(GRID.window) for a in (left, right)), labels)


def test_skipped_slices_do_not_split_an_artery():
    labels = tube(22, slices=[0]) + tube(25, slices=[3]) + tube(28, slices=[6])
    right, left = find_arteries(Volume(labels + tube(-25, slices=[1, 5]), GRID))
    assert (right.slices, left.slices) == ([1, 5], [0, 3, 6])
    np.testing.assert_allclose(left.center(4), (35, 106))


def test_branches_are_one_artery_and_neighbors_are_two():
    fork = tube(25, slices=[0, 1]) + tube(25, -6, [4, 5]) + tube(25, 6, [4, 5])
    assert len(places(fork)) == 1
    assert len(places(tube(25, -6) + tube(25, 6))) == 2


@pytest.mark.parametrize("storage", AXIS_ORDERS)
def test_sides_hold_in_every_axis_order(storage):
    grid = GRID.moved(rotation((8, -6, 10), (70, 20, -300)))
    assert sides(tube(25) + tube(-25), NECK, grid, storage) == ["right", "left"]
    assert sides(tube(25), NECK, grid, storage) == ["left"]
    assert sides(tube(-25), NECK, grid, storage) == ["right"]


def test_the_side_is_unknown_without_proof():
    assert sides(tube(4)) == ["unknown"]
    assert sides(tube(25), image=np.full(GRID.shape, 100.0)) == ["unknown"]
    unplaced = replace(GRID, anatomical=False)
    arteries = find_arteries(Volume(tube(25) + tube(-25), unplaced))
    assert find_sides(arteries, Volume(NECK, unplaced)) == ["unknown"] * 2


def test_two_branches_on_one_side_are_not_called_left_and_right():
    assert sides(tube(18) + tube(32)) == ["left", "left"]


@pytest.mark.parametrize("fading_mm", [8, 15, 30, 60, 120])
@pytest.mark.parametrize(("sign", "side"), [(1, "left"), (-1, "right")])
def test_a_coil_on_one_side_never_swaps_the_side(fading_mm, sign, side):
    noise = np.abs(np.random.default_rng(0).normal(0, 2, GRID.shape))
    image = NECK * np.exp((sign * X - 58) / fading_mm) + noise
    assert sides(tube(sign * 20), image)[0] in (side, "unknown")
