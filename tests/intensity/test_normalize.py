import numpy as np
import pytest

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.settings import Preprocess, Settings
from napari_plaque.core.volume import Volume
from napari_plaque.intensity.normalize import normalize
from napari_plaque.pipeline.edits import NO_EDITS, Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.store.case import Case
from napari_plaque.study.segmenting import segment_exam

GRID = Grid.axial((12, 100, 100), (0.3, 0.15, 0.15))
Z, Y, X = (np.indices(GRID.shape).T * GRID.spacing).T
RADIUS = np.hypot(Y - 7.5, X - 7.5)
VESSEL = (np.select([RADIUS < 1.5, RADIUS < 4.5], [1, 2]) * (Z > 0)).astype(np.uint8)
CORE = (VESSEL == 2) & (Y > 9)


def specimen(tube_mm=7.0, shading=0.0):
    """The wall is 1.5 times as bright as the fluid, and its core 1.3 times as bright again."""
    image = np.select([CORE, VESSEL == 2, tube_mm > RADIUS], [1.95, 1.5, 1.0]) * np.exp(shading * X)
    noise = np.random.default_rng(0).normal(0, 0.03, (2, *GRID.shape))
    return (240 * np.hypot(image + noise[0], noise[1])).astype(np.float32)


def prepared(image, edits=NO_EDITS, **steps):
    settings = Settings(protocol="ex-vivo", preprocess=Preprocess(**steps))
    exam = Exam({"GRE": Volume(image, GRID)}, Volume(VESSEL, GRID), settings)
    (artery,) = Pipeline(exam).prepare_for(None, edits)
    values, core = artery.wall.intensities[:, 0], CORE[VESSEL == 2]
    return values[~core], values[core]


def scaled(image, method):
    normalize(image := image.astype(np.float32), "T2", method, np.ones(image.shape, dtype=bool))
    return image


@pytest.mark.parametrize("tube_mm", [7.0, 5.5])
def test_the_fluid_becomes_1000_and_the_core_survives_n4(tube_mm):
    wall, core = prepared(specimen(tube_mm, shading=0.04))
    assert (wall.mean(), core.mean()) == pytest.approx((1500, 1950), rel=0.02)
    assert wall.std() < 0.4 * prepared(specimen(tube_mm, shading=0.04), bias="none")[0].std()


def test_marked_fluid_wins_and_must_lie_beside_the_specimen():
    image, marks = specimen(), np.zeros(GRID.shape, np.uint8)
    image[VESSEL == 1] *= 2
    marks[5] = VESSEL[5] == 1
    wall, _ = prepared(image, Edits(fluid=marks), bias="none")
    assert wall.mean() == pytest.approx(750, rel=0.01)
    with pytest.raises(PlaqueError, match="slices 1-11"):
        prepared(image, Edits(fluid=np.roll(marks, -5, axis=0)))


def test_a_specimen_masked_to_its_wall_names_the_setting():
    masked = specimen() * (VESSEL == 2)
    with pytest.raises(PlaqueError, match='normalize = "zscore"'):
        prepared(masked)
    wall, core = prepared(masked, normalize="zscore")
    assert core.mean() > wall.mean() + 0.3


def test_the_median_is_taken_slice_by_slice_and_a_dead_slice_is_missing():
    image = np.random.default_rng(0).uniform(1, 3, (4, 20, 20))
    image *= np.array([100, 150, 80, 0.1])[:, None, None]
    image[0, :3] = np.nan
    found = scaled(image, "median")
    assert np.nanmedian(found[:3], axis=(1, 2)) == pytest.approx(1)
    assert np.isnan(found[3]).all()


def test_a_signed_map_takes_only_z_scores():
    image = np.random.default_rng(0).normal(0.01, 5, (1, 30, 30))
    found = scaled(image, "zscore")
    assert (found.mean(), found.std()) == pytest.approx((0, 1), abs=1e-5)
    for method in ("median", "fluid"):
        with pytest.raises(PlaqueError, match=f'negative values, so normalize = "{method}"'):
            scaled(image, method)


def test_a_median_in_the_background_is_refused():
    image = np.full((2, 30, 30), 0.01)
    image[:, :8] = 100
    with pytest.raises(PlaqueError, match="no baseline"):
        scaled(image, "median")


@pytest.mark.real_data
def test_a_real_masked_slice_with_a_signed_map_is_segmented_from_strokes(real_data):
    exam = Case(real_data / "carotid-slice").load()
    wall, gre = exam.input_mask == 2, exam.upright_reference.data
    low, high = np.percentile(gre[wall], [10, 70])
    dark, bright = wall & (gre < low), wall & (gre > high)
    painted = (3 * dark + bright).astype(np.uint8)
    painted[:, np.arange(wall.shape[1]) % 8 > 0] = 0
    found = segment_exam(exam, None, Edits(corrections=painted)).prediction
    assert np.array_equal(found > 0, wall)
    assert np.mean(found[dark] == 3) > 0.8
    assert np.mean(found[bright] == 1) > 0.9
