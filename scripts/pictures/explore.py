"""From loose images to measures, with no case folder and no model."""

from napari_plaque.core.contrasts import KNOWN_CONTRASTS
from napari_plaque.study.simulation import simulate_study
from scripts.reader import Reader


def take(studio):
    hands = studio.hands
    (case,) = simulate_study(studio.folder / "neck", 1, pixels=256)
    reader = Reader(hands, case)
    files = (case / f"{name}.nii.gz" for name in KNOWN_CONTRASTS)
    hands.open([path for path in files if path.exists()])
    with studio.accepting("explore-layers"):
        hands.press(hands.bench.next.button)

    reader.click_lumen("left")
    studio.shoot("explore-trace")

    hands.step("Prepare")
    hands.press(hands.bench.view_bar.toggles["side_by_side"])
    hands.press(hands.page.prepare)
    reader.go_to_plaque()
    studio.shoot("explore-prepare")

    hands.press(hands.bench.next.button)
    reader.paint(1, 2, 3, 4, 5)
    studio.shoot("explore-paint")

    hands.press(hands.bench.view_bar.toggles["side_by_side"])
    hands.step("Measure")
    hands.press(hands.page.table)
    studio.shoot("explore-measure")
