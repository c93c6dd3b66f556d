import numpy as np
import pytest

from tests.gui.necks import deepest, in_wall, write_case
from tests.hands import CONTROL

TURN = np.linspace(0, 2 * np.pi, 14)[:-1]
CIRCLE = np.column_stack([np.sin(TURN), np.cos(TURN)])


@pytest.fixture
def segmented(hands, tmp_path):
    hands.open(write_case(tmp_path / "case"))
    hands.press(hands.bench.next.button)
    return hands


def plane(hands, role):
    return hands.layer(role).data[hands.desk.slice].copy()


def test_a_drawn_tissue_contour_is_a_correction_and_a_deleted_one_comes_back(segmented):
    hands, place = segmented, in_wall(segmented)
    hands.press(hands.page.tissues.buttons[255])
    hands.press(hands.page.tools.buttons["Draw"])
    hands.drag(place + 3 * CIRCLE)
    drawn = plane(hands, "tissue") == 255
    assert drawn[tuple(place)] and 15 <= drawn.sum() <= 35

    hands.press(hands.page.tools.buttons["Drag"])
    hands.click(place)
    hands.key("Delete")
    assert not (plane(hands, "tissue") == 255).any()
    hands.key("Z", CONTROL)
    assert np.array_equal(plane(hands, "tissue") == 255, drawn)
    assert any(
        np.abs(each[:, 1:] - place).max() < 4.5 for each in hands.layer("tissue contours").data
    )


def test_dragging_the_outer_wall_widens_it_and_the_tissue_follows(segmented):
    hands = segmented
    hands.step("Vessel")
    before = plane(hands, "vessel")
    hands.press(hands.page.tools.buttons["Drag"])
    hands.click(in_wall(hands))
    (chosen,) = hands.layer("vessel contours").selected_data
    outer = hands.layer("vessel contours").data[chosen][:, 1:]
    vertex = outer[outer[:, 1].argmax()]
    hands.drag([vertex, vertex + np.array([0, 2]), vertex + np.array([0, 5])])
    after = plane(hands, "vessel")
    gained = np.argwhere(after != before)
    assert len(gained) > 5 and np.abs(gained - vertex).max() < 10
    assert (after[after != before] == 2).all()
    assert np.array_equal(plane(hands, "tissue") > 0, after == 2)
    hands.key("Z", CONTROL)
    assert np.array_equal(plane(hands, "vessel"), before)


def test_painting_the_wall_moves_its_contour(segmented):
    hands = segmented
    hands.step("Vessel")
    rows, columns = np.nonzero(plane(hands, "vessel"))
    edge = np.array([rows[columns.argmax()], columns.max()])
    hands.press(hands.page.parts.buttons[2])
    hands.drag([edge, edge + np.array([0, 4])])
    assert max(each[:, 2].max() for each in hands.layer("vessel contours").data) > edge[1] + 4


def test_two_drawn_slices_are_interpolated(hands, tmp_path):
    hands.open(write_case(tmp_path / "case", vessel=False))
    middle = np.array([64, 64])
    for index, radius in ((1, 14), (4, 20)):
        hands.go_to_slice(index)
        for part, size in ((2, radius), (1, radius - 6)):
            hands.press(hands.page.parts.buttons[part])
            hands.press(hands.page.tools.buttons["Draw"])
            hands.drag(middle + size * CIRCLE)
    hands.press(hands.page.interpolate)
    areas = (hands.layer("vessel").data > 0).sum(axis=(1, 2))
    assert areas[0] == areas[5] == 0 and (np.diff(areas[1:5]) > 0).all()
    assert np.abs(deepest(hands.layer("vessel").data[2] == 1) - middle).max() <= 1
