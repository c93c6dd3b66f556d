import numpy as np
import pytest
from scipy import ndimage
from threadpoolctl import threadpool_limits

from napari_plaque.classify import surroundings
from napari_plaque.classify.classifier import adapted_probabilities
from napari_plaque.classify.context import CONTEXT
from napari_plaque.classify.novelty import judge
from napari_plaque.classify.wall import Wall
from napari_plaque.core.errors import Cancelled
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.study.segmenting import segment_exam
from napari_plaque.study.simulation import neck_example
from napari_plaque.study.training import train_on
from tests.classify.walls import CONTRASTS, SPACING, dice, example_of, ring, trained, wall_of


@pytest.fixture(scope="module")
def model():
    return trained("context")


def segment(model, images, vessel, truth):
    return segment_exam(example_of(images, vessel, truth).exam, model)


def test_smoothing_stays_within_the_wall():
    images, vessel, _ = ring(0)
    wall = vessel == 2
    relative = (images[1] - np.median(images[1][wall])) * wall
    sigmas = (0, 0.33 / SPACING[1], 0.33 / SPACING[2])
    blurred = [
        ndimage.gaussian_filter(each, sigmas, mode="constant", truncate=3)[wall]
        for each in (relative, wall * 1.0)
    ]
    images[:, ~wall] = 1000
    found = surroundings.by_kind(CONTEXT.features(wall_of(images, vessel)))
    np.testing.assert_allclose(found[:, surroundings.FINE, 1], np.divide(*blurred), atol=1e-5)


def test_features_do_not_depend_on_the_slabs(monkeypatch):
    images, vessel, _ = ring(0, slices=9)
    vessel[[0, 4, 8]] = 0
    images[1, 5:] = np.nan
    whole = CONTEXT.features(wall_of(images, vessel))
    monkeypatch.setattr(surroundings, "SLAB_VOXELS", 100)
    wall, chosen = wall_of(images, vessel), np.arange(len(whole)) % 3 == 0
    assert len(wall.surroundings.slabs) == 6
    np.testing.assert_allclose(CONTEXT.features_at(wall, chosen), whole[chosen], atol=1e-4)


def test_features_follow_a_flip_and_a_swap_of_unequal_axes():
    images, vessel, _ = ring(0)

    def as_maps(images, vessel, spacing):
        features = CONTEXT.features(Wall(images, vessel, np.array(spacing)))
        maps = np.zeros((features.shape[1], *vessel.shape))
        maps[:, vessel == 2] = features.T
        return maps

    def turn(array):
        return array[..., ::-1, :, ::-1].swapaxes(-1, -2)

    expected = turn(as_maps(images, vessel, (2, 0.3, 0.5)))
    np.testing.assert_allclose(
        as_maps(turn(images), turn(vessel), (2, 0.5, 0.3)), expected, atol=1e-3
    )


def test_new_subjects_get_their_tissues_areas_and_honest_probabilities(model):
    cases = [ring(seed) for seed in range(20, 26)]
    runs = [segment(model, *case) for case in cases]
    found, truth = np.array([run.prediction for run in runs]), np.array([case[2] for case in cases])
    for label in (2, 3):
        assert dice(found, truth, label) > 0.9
        assert np.sum(found == label) == pytest.approx(np.sum(truth == label), rel=0.08)
    chances = np.concatenate([run.arteries[0].probabilities for run in runs])
    is_right = np.take(model.labels, chances.argmax(axis=1)) == truth[truth > 0]
    assert chances.max(axis=1).mean() == pytest.approx(is_right.mean(), abs=0.03)
    assert not [flag for run in runs for flag in run.flags]


def test_a_gap_in_coverage_is_no_calcium(model):
    images, vessel, truth = ring(20)
    images[0, :2] = images[2, :, :15] = np.nan
    found = segment(model, images, vessel, truth).prediction
    assert min(dice(found, truth, 2), dice(found, truth, 3)) > 0.85


def test_a_missing_contrast_is_done_without(model):
    images, vessel, truth = ring(20)
    run = segment(model, images[:2], vessel, truth)
    assert min(dice(run.prediction, truth, 2), dice(run.prediction, truth, 3)) > 0.85
    assert [flag.kind for flag in run.flags] == ["missing contrast"]


def test_misplaced_truth_and_gaps_in_training_do_little_harm():
    examples = []
    for seed in range(6):
        images, vessel, truth = ring(seed)
        if seed % 3 == 0:
            truth = np.rot90(truth, 2, axes=(1, 2)) * (np.arange(6) < 3)[:, None, None]
        images[2, : seed % 2 * 6] = np.nan
        examples.append(example_of(images, vessel, truth.astype(np.uint8), str(seed)))
    images, vessel, truth = ring(20)
    found = segment(train_on(examples, CONTRASTS), images, vessel, truth).prediction
    assert min(dice(found, truth, 2), dice(found, truth, 3)) > 0.85


@pytest.mark.parametrize(
    ("change", "contrasts"),
    [
        (lambda images: images * np.reshape([1, 3, 1], (3, 1, 1, 1)), {"T2"}),
        (lambda images: images + np.reshape([0, 0, 1], (3, 1, 1, 1)), {"TOF"}),
        (lambda images: images + np.reshape([0.2, -0.2, -0.2], (3, 1, 1, 1)), {""}),
    ],
)
def test_images_unlike_the_training_data_are_flagged(model, change, contrasts):
    images, vessel, truth = ring(20)
    flags = segment(model, change(images).astype(np.float32), vessel, truth).flags
    assert {flag.contrast for flag in flags if flag.kind == "unlike training"} == contrasts


def test_swapped_contrasts_are_named(model):
    images, vessel, truth = ring(20)
    flags = segment(model, images[[1, 0, 2]], vessel, truth).flags
    assert any(flag.message.startswith("T1 and T2 look swapped") for flag in flags)


def test_a_gap_in_coverage_neither_hides_a_swap_nor_feigns_one(model):
    images, vessel, _ = ring(20)
    images[0, :2] = images[2] = np.nan
    assert judge(model.parameters, wall_of(images, vessel)).swapped is None
    assert judge(model.parameters, wall_of(images[[1, 0, 2]], vessel)).swapped == (0, 1)


def test_fitting_to_the_case_recovers_a_deposit_of_unusual_signal(model):
    images, vessel, truth = ring(20)
    images[:, truth == 2] += np.reshape([0, 0.18, -0.25], (3, 1))
    wall = wall_of(images, vessel)
    plain, adapted = (
        dice(chances.argmax(axis=1) + 1, truth[wall.mask], 2)
        for chances in (model.probabilities(wall), adapted_probabilities(model, wall, SILENT))
    )
    assert adapted > plain + 0.02


def test_a_healthy_wall_is_given_no_deposits(model):
    images, vessel, truth = ring(20, deposits=())
    assert np.mean(segment(model, images, vessel, truth).prediction[truth > 0] == 1) > 0.98


def test_thinning_keeps_the_shares_and_the_rarest_tissue():
    answers = np.repeat(np.arange(4, dtype=np.uint8), [1000, 300_000, 99_999, 1])
    thinned = CONTEXT.thinned(answers)
    assert np.bincount(thinned)[1:].tolist() == [30_000, 10_000, 1]
    assert ((thinned == answers) | (thinned == 0)).all()


def test_a_wall_of_another_thickness_is_flagged(model):
    images, vessel, truth = ring(20)
    vessel[:, np.hypot(*(np.mgrid[-20:20, -20:20] + 0.5)) > 11] = 0
    assert any("thickness" in flag.message for flag in segment(model, images, vessel, truth).flags)


def test_the_thread_count_changes_nothing(model):
    with threadpool_limits(2):
        assert trained("context").sha256 == model.sha256


def test_two_voxels_of_one_flat_contrast_train():
    wall = wall_of(np.ones((1, 1, 1, 2), np.float32), np.full((1, 1, 2), 2, np.uint8))
    features = CONTEXT.features(wall)
    parameters = CONTEXT.fit(features, np.array([0, 1]), SILENT)
    assert all(np.isfinite(array).all() for array in parameters.values())
    assert np.ptp(CONTEXT.score(parameters, features)) < 1


def test_training_can_be_cancelled():
    images, vessel, truth = ring(0, deposits=[2])
    seen = []
    progress = Progress(lambda fraction, text: seen.append(fraction), lambda: len(seen) > 5)
    with pytest.raises(Cancelled):
        CONTEXT.fit(CONTEXT.features(wall_of(images, vessel)), truth[truth > 0] - 1, progress)


def test_the_starter_reads_a_neck_from_another_scanner():
    neck = simulate_neck(41, pixels=128, sides=["left"], scanner=Scanner.random(41))
    found = segment_exam(neck_example(neck, "").exam, "starter").tissue.data
    truth = neck.truth.data
    assert np.mean(found[truth > 0] == truth[truth > 0]) > np.mean(truth[truth > 0] == 1) + 0.05
