import gc
import weakref
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from napari_plaque.classify import surroundings
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import Settings
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.segmenter import NothingToLearnFrom, Pipeline
from napari_plaque.store.case import Case
from napari_plaque.study.training import train_on
from tests.classify import walls
from tests.classify.walls import CONTRASTS, dice, example_of, ring

trained = cache(walls.trained)


def strokes_in(truth, labels, voxels=20, index=1):
    """The deepest voxels of each tissue on one slice."""
    strokes = np.zeros_like(truth)
    for label in labels:
        depth = ndimage.distance_transform_edt(truth[index] == label)
        strokes[index].flat[np.argsort(-depth, axis=None, kind="stable")[:voxels]] = label
    return strokes


def open_ring(seed=20, **options):
    images, vessel, truth = ring(seed, **options)
    return Pipeline(example_of(images, vessel, truth).exam), truth


def predict(pipeline, model, strokes=None):
    return pipeline.segment(model, Edits(corrections=strokes)).prediction


@pytest.mark.parametrize("voxels", [3, 20])
def test_strokes_alone_label_the_other_slices(voxels):
    pipeline, truth = open_ring()
    found = predict(pipeline, None, strokes_in(truth, [1, 2, 3], voxels))
    assert min(dice(found[2:], truth[2:], label) for label in (1, 2, 3)) > 0.85


# Three voxels spread only if they fit no known tissue, and lda lumps these with one.
@pytest.mark.parametrize(
    ("method", "voxels"),
    [("context", 3), ("context", 20), ("mepps", 3), ("mepps", 20), ("lda", 20)],
)
def test_one_stroke_teaches_a_tissue_that_the_model_never_saw(method, voxels):
    pipeline, truth = open_ring(deposits=(2, 3, 5))
    before = predict(pipeline, trained(method))
    after = predict(pipeline, trained(method), strokes_in(truth, [5], voxels))
    assert 5 not in before
    assert dice(after, truth, 5) > 0.75
    assert np.mean((after == truth)[truth != 5]) > np.mean((before == truth)[truth != 5]) - 0.01


@pytest.mark.parametrize("true_label", [1, 2, 3])
@pytest.mark.parametrize("painted_label", [1, 2, 3, 4])
def test_a_small_stroke_even_a_wrong_one_leaves_the_rest_alone(true_label, painted_label):
    pipeline, truth = open_ring()
    strokes = (strokes_in(truth, [true_label], 3) > 0) * np.uint8(painted_label)
    before, after = (predict(pipeline, trained("context"), each) for each in (None, strokes))
    assert np.mean((before != after)[3:][truth[3:] > 0]) < 0.03


def test_painting_over_a_false_deposit_clears_its_neighborhood_and_spares_the_true_one():
    images, vessel, truth = ring(20, deposits=(2, 3, 5))
    false = truth == 5
    images[:, false] += np.subtract((1.0, 0.72, 1.0), walls.SIGNALS[5])[:, None]
    pipeline = Pipeline(example_of(images, vessel, truth).exam)
    strokes = (strokes_in(truth, [5], 30) > 0).astype(np.uint8)
    before, after = (predict(pipeline, trained("context"), each) for each in (None, strokes))
    assert np.mean(before[1][false[1]] == 2) > 0.5
    assert np.mean(after[1][false[1]] == 2) < 0.1
    assert np.mean(after[truth == 2] == 2) > 0.7


def test_strokes_carry_to_slices_that_lack_a_contrast():
    images, vessel, truth = ring(20)
    images[0, :2] = images[2, 4:] = np.nan
    pipeline = Pipeline(example_of(images, vessel, truth).exam)
    found = predict(pipeline, None, strokes_in(truth, [1, 2, 3]))
    assert min(dice(found, truth, label) for label in (1, 2, 3)) > 0.85


def test_strokes_on_one_artery_teach_the_other():
    images, vessel, truth = (
        np.concatenate([one, np.zeros_like(one), other], axis=-1)
        for one, other in zip(ring(20), ring(21), strict=True)
    )
    strokes = strokes_in(truth * (np.arange(120) < 40), [1, 2, 3])
    run = Pipeline(example_of(images, vessel, truth).exam).segment(None, Edits(corrections=strokes))
    assert len(run.arteries) == 2
    assert min(dice(run.prediction[..., 80:], truth[..., 80:], label) for label in (2, 3)) > 0.8


def test_tissues_that_look_alike_go_to_the_nearer_stroke():
    images, vessel, truth = ring(20, deposits=(2, 3))
    images[:, truth == 3] += np.subtract(walls.SIGNALS[2], walls.SIGNALS[3])[:, None]
    pipeline = Pipeline(example_of(images, vessel, truth).exam)
    found = predict(pipeline, None, strokes_in(truth, [1, 2, 3]))
    assert min(dice(found[:3:2], truth[:3:2], label) for label in (2, 3)) > 0.75


def test_a_slip_on_one_artery_does_not_mark_the_same_place_in_the_other():
    images, vessel, truth = (np.concatenate([a, 0 * a, a], axis=-1) for a in ring(20))
    strokes = (strokes_in(truth * (np.arange(120) < 40), [2], 6) > 0).astype(np.uint8)
    pipeline = Pipeline(example_of(images, vessel, truth).exam)
    fibrous = pipeline.segment(trained("context"), Edits(corrections=strokes)).probability(1).data
    painted = strokes[..., :40] > 0
    assert fibrous[..., :40][painted].mean() > 5 * fibrous[..., 80:][painted].mean()


@pytest.mark.parametrize("method", [None, "context", "mepps"])
def test_a_preview_is_that_slice_of_the_full_run(method, monkeypatch):
    monkeypatch.setattr(surroundings, "SLAB_VOXELS", 1600)
    images, vessel, truth = ring(20, slices=9, noise=0.3)
    vessel[[0, 5]] = 0
    exam, model = example_of(images, vessel, truth).exam, method and trained(method)
    edits, pipeline = Edits(corrections=strokes_in(truth, [1, 2])), Pipeline(exam)
    previews = [pipeline.preview(model, edits, index) for index in range(9)]
    np.testing.assert_array_equal(previews, Pipeline(exam).segment(model, edits).prediction)


def test_what_is_kept_between_strokes_never_goes_stale():
    pipeline, truth = open_ring(noise=0.3)
    thinner = pipeline.exam.input_mask.copy()
    thinner[:, :8] = 0
    few, more = strokes_in(truth, [1, 2], 5), strokes_in(truth, [1, 2, 3])
    model = trained("context")
    for used, edits in [
        (None, Edits(corrections=few)),
        (None, Edits(corrections=more)),
        (model, Edits(corrections=more)),
        (model, Edits(thinner, more)),
        (model, Edits(thinner, few, reviewed=strokes_in(truth, [3], index=4))),
        (model, Edits()),
    ]:
        kept, fresh = (each.segment(used, edits) for each in (pipeline, Pipeline(pipeline.exam)))
        np.testing.assert_array_equal(kept.arteries[0].memberships, fresh.arteries[0].memberships)


def test_artifacts_and_excluded_slices_teach_nothing():
    pipeline, truth = open_ring()
    strokes = strokes_in(truth, [1]) + strokes_in(truth, [2], index=3)
    strokes[4][truth[4] == 3] = 255
    (artery,) = pipeline.arteries(Edits())
    notes = Edits().notes.with_slice(artery, 3, excluded="motion")
    with pytest.raises(NothingToLearnFrom):
        pipeline.segment(None, Edits(corrections=strokes, notes=notes))


def test_a_label_that_is_no_tissue_is_refused():
    pipeline, truth = open_ring()
    with pytest.raises(PlaqueError, match="label 9"):
        predict(pipeline, None, strokes_in(truth, [1]) * 9)


def test_learning_from_corrections_can_be_turned_off():
    images, vessel, truth = ring(20, deposits=(2, 3, 5))
    settings = walls.AS_IS.overridden_by(Settings(learn_from_corrections=False))
    pipeline = Pipeline(example_of(images, vessel, truth, settings=settings).exam)
    model = trained("context")
    found = predict(pipeline, model, strokes_in(truth, [5]))
    np.testing.assert_array_equal(found, predict(pipeline, model))


def test_a_closed_case_frees_its_walls_at_once():
    pipeline, truth = open_ring()
    run = pipeline.segment(None, Edits(corrections=strokes_in(truth, [1, 2])))
    held = weakref.ref(run.arteries[0].prepared.wall.surroundings)
    gc.disable()
    try:
        del pipeline, run
        assert held() is None
    finally:
        gc.enable()


@pytest.mark.real_data
def test_a_real_slice_with_signed_contrasts_is_parted_as_painted(real_data):
    exam = Case(real_data / "carotid-slice").load()
    wall = exam.input_mask == 2
    smooth = ndimage.gaussian_filter(exam.upright_reference.data.astype(float), (0, 1, 1))
    deep = ndimage.binary_erosion(wall, np.ones((1, 5, 5)))
    dark, bright = (
        deep & (sign * smooth > np.percentile(sign * smooth[deep], 80)) for sign in (-1, 1)
    )
    expected = (bright + 2 * dark).astype(np.uint8)
    found = predict(Pipeline(exam), None, strokes_in(expected, [1, 2], index=0))
    assert np.mean((found == expected)[expected > 0]) > 0.8


def test_a_wall_that_no_contrast_shows_teaches_nothing():
    images, vessel, truth = ring(0)
    example = example_of(images, vessel, truth)
    (artery,) = example.edits.arteries(example.exam)
    notes = example.edits.notes.with_slice(artery, 0, traced=True, wall_unseen=True)
    edits = Edits(corrections=truth * (np.arange(6) == 0)[:, None, None], notes=notes)
    with pytest.raises(PlaqueError, match="no model"):
        Pipeline(example.exam).segment(None, edits)
    model = train_on([example._replace(edits=edits)], CONTRASTS, "gaussian")
    assert model.card.trained_on.slices == 5
