"""What the screen has to tell a reader who has only the screen."""

import numpy as np

from napari_plaque.io.volumes import write_volume
from tests.gui.necks import deepest, in_wall, small_neck, write_case


def in_view(hands, artery):
    return hands.canvas.rect().contains(hands._pixel(artery.center(hands.desk.slice)).toPoint())


def test_the_view_goes_to_where_the_next_click_belongs(hands, tmp_path):
    neck = small_neck(12, ("right", "left"), 256)
    hands.open(write_case(tmp_path / "case", neck))
    right, left = hands.reading.arteries
    assert in_view(hands, right) and not in_view(hands, left)
    hands.step("Vessel")
    hands.press(hands.page.remove)
    assert in_view(hands, left) and not in_view(hands, right)
    hands.key("G")
    hands.press(hands.page.trace)
    assert in_view(hands, right) and "click in the lumen" in hands.bench.next.text.text()
    hands.click(deepest((neck.vessel.data[hands.desk.slice] == 1) & (np.arange(256) < 128)))
    assert hands.desk.artery.side == "right" and len(hands.reading.arteries) == 2


def test_a_model_stays_in_its_study_and_the_brush_stays_in_hand(hands, tmp_path):
    hands.open(write_case(tmp_path / "first"))
    assert hands.reading.model
    (write_case(tmp_path / "second") / "case.toml").unlink()
    hands.open(tmp_path / "second")
    assert hands.reading.model is None

    hands.press(hands.bench.next.button)
    hands.key("G")
    assert hands.page.tools.buttons["Brush"].isChecked()
    assert len(hands.workspace.scene.panels.tiles.outlines.data), "the wall shows where to paint"
    hands.click(in_wall(hands))
    hands.key("G")
    assert hands.page.tools.buttons["Brush"].isChecked()
    assert max(hands.layer("vessel contours").edge_width) < 1
    painted = hands.desk.slice
    hands.go_to_slice((painted + 1) % 6)
    hands.press(hands.page.tools.undo)
    assert hands.desk.message == f"Undone: paint on slice {painted}."


def test_a_masked_image_keeps_its_gray_scale_when_corrected(hands, tmp_path):
    neck, folder = small_neck(), write_case(tmp_path / "case", model="")
    wall = neck.vessel.data == 2
    for name, image in neck.images.items():
        write_volume(type(image)(image.data * wall, image.grid), folder / f"{name}.nii.gz")
    steps = 'align = "none"\nbias = "none"\nnormalize = "zscore"\n'
    (folder / "case.toml").write_text(f'protocol = "ex-vivo"\n[preprocess]\n{steps}')
    hands.open(folder)
    hands.key("R")
    wall = hands.reading.mask == 2
    assert np.allclose(hands.desk.corrected["T2"][wall], hands.desk.raw["T2"][wall], rtol=0.02)
