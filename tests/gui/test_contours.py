import numpy as np
import pytest

from tests.gui.necks import deepest, in_wall, write_case
from tests.gui.user import CONTROL

TURN = np.linspace(0, 2 * np.pi, 14)[:-1]
CIRCLE = np.column_stack([np.sin(TURN), np.cos(TURN)])


@pytest.fixture
def segmented(user, tmp_path):
    user.open(write_case(tmp_path / "case"))
    user.press(user.workbench.next.button)
    return user


def plane(user, role):
    return user.layer(role).data[user.state.slice].copy()


def test_a_drawn_tissue_contour_is_a_correction_and_a_deleted_one_comes_back(segmented):
    user, place = segmented, in_wall(segmented)
    user.press(user.page.tissues.buttons[255])
    user.press(user.page.tools.buttons["Draw"])
    user.drag(place + 3 * CIRCLE)
    drawn = plane(user, "tissue") == 255
    assert drawn[tuple(place)] and 15 <= drawn.sum() <= 35

    user.press(user.page.tools.buttons["Drag"])
    user.click(place)
    user.key("Delete")
    assert not (plane(user, "tissue") == 255).any()
    user.key("Z", CONTROL)
    assert np.array_equal(plane(user, "tissue") == 255, drawn)
    assert any(
        np.abs(each[:, 1:] - place).max() < 4.5 for each in user.layer("tissue contours").data
    )


def test_dragging_the_outer_wall_widens_it_and_the_tissue_follows(segmented):
    user = segmented
    user.step("Vessel")
    before = plane(user, "vessel")
    user.press(user.page.tools.buttons["Drag"])
    user.click(in_wall(user))
    (chosen,) = user.layer("vessel contours").selected_data
    outer = user.layer("vessel contours").data[chosen][:, 1:]
    vertex = outer[outer[:, 1].argmax()]
    user.drag([vertex, vertex + np.array([0, 2]), vertex + np.array([0, 5])])
    after = plane(user, "vessel")
    gained = np.argwhere(after != before)
    assert len(gained) > 5 and np.abs(gained - vertex).max() < 10
    assert (after[after != before] == 2).all()
    assert np.array_equal(plane(user, "tissue") > 0, after == 2)
    user.key("Z", CONTROL)
    assert np.array_equal(plane(user, "vessel"), before)


def test_painting_the_wall_moves_its_contour(segmented):
    user = segmented
    user.step("Vessel")
    rows, columns = np.nonzero(plane(user, "vessel"))
    edge = np.array([rows[columns.argmax()], columns.max()])
    user.press(user.page.parts.buttons[2])
    user.drag([edge, edge + np.array([0, 4])])
    assert max(each[:, 2].max() for each in user.layer("vessel contours").data) > edge[1] + 4


def test_two_drawn_slices_are_interpolated(user, tmp_path):
    user.open(write_case(tmp_path / "case", vessel=False))
    user.press(user.page.remove)
    middle = np.array([64, 64])
    for index, radius in ((1, 14), (4, 20)):
        user.go_to_slice(index)
        for part, size in ((2, radius), (1, radius - 6)):
            user.press(user.page.parts.buttons[part])
            user.press(user.page.tools.buttons["Draw"])
            user.drag(middle + size * CIRCLE)
    user.press(user.page.interpolate)
    areas = (user.layer("vessel").data > 0).sum(axis=(1, 2))
    assert areas[0] == areas[5] == 0 and (np.diff(areas[1:5]) > 0).all()
    assert np.abs(deepest(user.layer("vessel").data[2] == 1) - middle).max() <= 1
