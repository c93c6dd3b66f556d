"""From the sample specimen to a model, by way of a section that is spoilt and repaired."""

from napari_plaque.gui.widgets.histology.widget import FLIP, NAME
from tests.gui.sections import SectionUser, error_mm

SECTION, ROW = "03", 2
# The calcium, and the two corners where the lumen narrows, in the slide's pixels.
PLACES = ((260, 174), (121, 196), (151, 236))


def take(shots):
    user = shots.user = SectionUser(shots.viewer)
    widget, tools = user.widget, user.tools
    user.settle()
    user.press(widget.sample)
    user.press(widget.reconstruct)
    user.click_cell(ROW, NAME)
    shots.shoot("histology-placed")

    user.click_cell(ROW, FLIP)
    user.pick(user.bar.mode, "Side by side")
    assert "flagged" in user.status(ROW)
    shots.shoot("histology-flagged")

    user.click_cell(ROW, FLIP)
    user.press(tools.landmarks)
    for pixel, patient in zip(PLACES, user.sections.placement(SECTION).to_mri(PLACES), strict=True):
        user.add_pair(pixel, patient)
    assert user.status(ROW) == "good" and error_mm(user.sections, SECTION) < 0.25
    shots.shoot("histology-landmarks")

    user.press(tools.truth)
    shots.shoot("histology-truth")

    user.press(tools.train)
    shots.shoot("histology-trained")
