"""From the sample specimen to a model, by way of a section that is spoilt and repaired."""

from napari_plaque.gui.widgets.histology.table import FLIP, NAME
from tests.gui.sections import SectionHands, error_mm

SECTION, ROW = "03", 2
# The calcium, and the two corners where the lumen narrows, in the slide's pixels.
PLACES = ((260, 174), (121, 196), (151, 236))


def take(studio):
    hands = studio.hands = SectionHands(studio.viewer)
    widget, tools = hands.widget, hands.tools
    hands.settle()
    hands.press(widget.sample)
    hands.press(widget.reconstruct)
    hands.click_cell(ROW, NAME)
    studio.shoot("histology-placed")

    hands.click_cell(ROW, FLIP)
    hands.pick(hands.bar.mode, "Side by side")
    assert "flagged" in hands.state(ROW)
    studio.shoot("histology-flagged")

    hands.click_cell(ROW, FLIP)
    hands.press(tools.landmarks)
    for pixel, patient in zip(PLACES, hands.session.placement(SECTION).to_mri(PLACES), strict=True):
        hands.add_pair(pixel, patient)
    assert hands.state(ROW) == "good" and error_mm(hands.session, SECTION) < 0.25
    studio.shoot("histology-landmarks")

    hands.press(tools.truth)
    studio.shoot("histology-truth")

    hands.press(tools.train)
    studio.shoot("histology-trained")
