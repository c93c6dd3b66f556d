"""The tracer on real necks of healthy volunteers."""

import numpy as np
import pytest

from napari_plaque import Case, Exam, read_volume
from napari_plaque.core.windows import window_between
from tests.vessel.real_necks import NECKS, RealNeck, measured, unclicked
from tests.vessel.tracing_scenes import clicked

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize("name", NECKS)
def test_the_carotids_are_traced_with_one_click_or_none(real_data, name):
    neck = RealNeck.read(real_data / "necks" / name)
    for edits, least in ((neck.clicked(), 0.95), (unclicked(neck.exam), 0.9)):
        held, strayed = neck.hits(edits)
        assert held.mean() >= least
        assert strayed.sum() <= 0.02 * len(strayed)
    walls = [row["max_thickness_mm"] for row in measured(neck.exam, edits).slices]
    if name == "dark-t2":
        assert max(filter(None, walls)) < 2.5
    else:
        assert set(walls) == {None}


def test_a_crop_of_one_side_gives_its_carotid(real_data):
    neck = RealNeck.read(real_data / "necks/two-contrast")
    image, points = neck.exam.upright_reference, np.array(neck.carotids["left"])
    start = np.array([0, *points[:, 1:].mean(axis=0).astype(int) - 28])
    crop = Exam({"GRE": image.crop(window_between(start, start + np.array([22, 56, 56])))})
    mask = unclicked(crop).mask(crop)
    assert (mask[tuple((points - start).T)] == 1).mean() >= 0.9


def test_lumen_areas_repeat_between_scans(real_data):
    areas = []
    for scan in ("rescan-a1", "rescan-a2"):
        exam = Case(real_data / "necks" / scan).load()
        areas.append([row["lumen_volume_mm3"] for row in measured(exam, unclicked(exam)).arteries])
    first, second = np.array(areas)
    assert np.sqrt(np.mean((first - second) ** 2) / 2) / np.mean(areas) < 0.03


def test_a_kinked_carotid_is_not_continued_in_the_vein_beside_it(real_data):
    exam = Case(real_data / "necks/rescan-b1").load()
    lumen = clicked(exam, (2, 157, 196)).mask(exam) == 1
    # The jugular vein there is over 25 mm² wide, and the internal carotid under 20.
    assert 10 < lumen.sum(axis=(1, 2)).max() * exam.grid.pixel_area < 25


def test_a_brain_has_no_carotids_to_find(real_data):
    brain = read_volume(real_data / "brain-raw/study1_T2W.nii.gz")
    exam = Exam({"T2": brain.crop((slice(16, 40), *brain.grid.window[1:]))})
    assert not unclicked(exam).arteries(exam)
