import numpy as np
import pytest

from napari_plaque.classify.contours import ITERATIONS, compete


def regions(inside, odds, spacing, length_mm, wall=None, iterations=ITERATIONS):
    """Where the second tissue wins, if its log odds are `odds` inside and the opposite outside."""
    wall = np.ones_like(inside) if wall is None else wall
    chance = 1 / (1 + np.exp(np.where(inside, -odds, odds)[wall]))
    chances = np.column_stack([1 - chance, chance])
    found = compete(chances, wall, np.array(spacing), length_mm, iterations=iterations)
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)
    labels = np.zeros_like(inside)
    labels[wall] = found.argmax(axis=1)
    return labels


def disk(radius_mm, spacing):
    rows, columns = (np.arange(-3, 3, mm) + mm / 2 for mm in spacing[1:])
    return (np.hypot(rows[:, None], columns) < radius_mm)[None]


@pytest.mark.parametrize("spacing", [(2, 0.1, 0.1), (2, 0.1, 0.2), (1, 0.2, 0.2)])
def test_a_disk_survives_if_its_area_pays_for_its_border(spacing):
    # odds × πr² exceeds weight × 2πr from r = 0.6 mm on.
    assert not regions(disk(0.35, spacing), 1.0, spacing, 0.3).any()
    large = disk(1.5, spacing)
    for length_mm, iterations in ((0.05, ITERATIONS), (0.3, 600)):
        found = regions(large, 1.0, spacing, length_mm, iterations=iterations)
        assert found[disk(1.5 - max(spacing[1:]), spacing)].all()
        assert not found[~large].any()


def test_without_a_length_weight_the_likeliest_tissue_wins():
    speckled = np.random.default_rng(0).random((2, 12, 12)) < 0.3
    np.testing.assert_array_equal(regions(speckled, 0.1, (2, 0.3, 0.3), 0), speckled)


def test_a_straight_border_stays_while_specks_go():
    half = np.zeros((1, 20, 20), dtype=bool)
    half[:, :, 10:] = True
    speckled = half.copy()
    speckled[0, 3::6, 3::13] ^= True
    np.testing.assert_array_equal(regions(speckled, 0.5, (2, 0.3, 0.3), 0.1), half)


def test_nothing_reaches_across_slices_or_gaps_in_the_wall():
    wall = np.ones((2, 9, 9), dtype=bool)
    wall[0, 3:6, 3:6] = False
    wall[0, 4, 4] = True
    island = np.zeros_like(wall)
    island[:, 4, 4] = True
    found = regions(island, 0.2, (0.3, 0.3, 0.3), 0.3, wall)
    assert np.argwhere(found).tolist() == [[0, 4, 4]]
