"""From single images to measures, with no case folder and no model."""

from napari_plaque.core.contrasts import KNOWN_CONTRASTS
from napari_plaque.study.simulation import simulate_study
from scripts.reader import Reader


def take(shots):
    user = shots.user
    (case,) = simulate_study(shots.folder / "neck", 1, pixels=256)
    reader = Reader(user, case)
    files = (case / f"{name}.nii.gz" for name in KNOWN_CONTRASTS)
    user.open([path for path in files if path.exists()])
    with shots.accepting("explore-layers"):
        user.press(user.workbench.next.button)

    user.key("A")
    shots.shoot("explore-trace")

    user.step("Prepare")
    user.press(user.workbench.view_bar.toggles["side_by_side"])
    user.press(user.page.prepare)
    reader.go_to_plaque()
    shots.shoot("explore-prepare")

    user.press(user.workbench.next.button)
    reader.paint(1, 2, 3, 4, 5)
    shots.shoot("explore-paint")

    user.press(user.workbench.view_bar.toggles["side_by_side"])
    user.step("Measure")
    user.press(user.page.table)
    shots.shoot("explore-measure")
