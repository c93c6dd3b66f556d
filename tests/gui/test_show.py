import numpy as np
import pytest

import napari_plaque as plaque
from napari_plaque.gui.layers.geometry import volume_of
from tests.geometry import rotation, stored_as
from tests.small_study import small_model, small_neck, write_study


def test_a_result_goes_onto_the_viewer_and_comes_back_unchanged(user):
    def turned(volume):
        moved = plaque.Volume(volume.data, volume.grid.moved(rotation((9, -7, 12))))
        return stored_as(moved, (2, 0, 1), (True, False, True))

    neck = small_neck(1)
    exam = plaque.Exam({name: turned(x) for name, x in neck.images.items()}, turned(neck.vessel))
    result, layers = plaque.segment_exam(exam, small_model()), user.viewer.layers
    assert plaque.show(result, user.viewer) is user.viewer
    plaque.show(result.probability("fibrous"), user.viewer)
    assert [layer.name for layer in layers] == ["T2", "TOF", "T1", "tissue", "image"]
    assert np.allclose(layers["tissue"].extent.world, layers["T1"].extent.world)
    back = volume_of(layers["tissue"], layers)
    assert back.grid.matches(result.tissue.grid) and np.array_equal(back.data, result.tissue.data)
    with pytest.raises(plaque.PlaqueError, match="no image"):
        plaque.show(result.model, user.viewer)


def test_the_window_follows_a_command_that_segments_its_case(user, tmp_path, qtbot):
    case = plaque.Case(write_study(tmp_path, 1) / "s1")
    before = plaque.segment(case).tissue.data
    plaque.show(case, user.viewer)
    user.settle()
    assert np.array_equal(user.session.labels(), before)
    after = plaque.segment(case, small_model("lda")).tissue.data
    assert not np.array_equal(before, after)
    qtbot.waitUntil(lambda: user.session.model.card.method == "lda", timeout=30_000)
    user.settle()
    user.workspace.autosave.flush()
    assert np.array_equal(user.viewer.layers["tissue"].data, after)
    assert "lda" in plaque.measure_case(case).arteries[0]["model"]
