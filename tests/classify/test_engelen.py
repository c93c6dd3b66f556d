from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from napari_plaque.classify.discriminant import add_sums, sum_classes
from napari_plaque.classify.engelen import LDA, QDA
from napari_plaque.classify.engelen_features import group_columns, list_features
from napari_plaque.classify.erosion import erode_truth
from napari_plaque.classify.wall import Wall
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT
from napari_plaque.core.settings import Settings
from napari_plaque.core.tissues import DEFAULT_TISSUES
from napari_plaque.phantom.specimen import simulate_specimen
from napari_plaque.pipeline.edits import NO_EDITS
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.store.models import load_model
from napari_plaque.study.examples import Example
from napari_plaque.study.features import feature_names, feature_volumes
from napari_plaque.study.segmenting import segment_exam
from napari_plaque.study.training import TrainingOptions, train_on

CONTRASTS = ("GRE", "T1", "T2", "PD")
SPACING = np.array([0.15, 0.1, 0.08])


@pytest.fixture(scope="module")
def example():
    specimen = simulate_specimen(7, slices=16, pixels=80, histology=False)
    exam = Exam(specimen.images, specimen.vessel, Settings(protocol="ex-vivo"))
    return Example("7", exam, specimen.truth)


def block(images):
    return Wall(images.astype(np.float32), np.full(images.shape[1:], 2, np.uint8), SPACING)


def test_the_groups_have_the_papers_sizes():
    groups = "original", "smoothed", "gradient", "laplacian", "distances"
    assert [len(group_columns(CONTRASTS, [group])) for group in groups] == [4, 12, 12, 12, 2]
    assert len(list_features(CONTRASTS)) == 42


def test_features_of_a_bowl_are_in_millimeters():
    z, y, x = (np.indices((30, 40, 50)).T * SPACING).T - 2
    wall = block((z**2 + 2 * y**2 + 3 * x**2)[None])
    assert len(wall.surroundings.slabs) > 1
    found = LDA.features(wall).T.reshape(-1, *z.shape)[:, 10:-10, 14:-14, 17:-17]
    slope = np.sqrt(4 * z**2 + 16 * y**2 + 36 * x**2)[10:-10, 14:-14, 17:-17]
    for scale, (smooth, gradient, laplacian) in enumerate(np.split(found[1:10], 3), start=1):
        assert smooth == pytest.approx(found[0] + 6 * (scale / 10) ** 2, abs=0.002)
        assert gradient == pytest.approx(slope, abs=0.002)
        assert laplacian == pytest.approx(12, abs=0.02)


def test_smoothing_agrees_with_scipy_and_gaps_do_not_spread():
    images = np.random.default_rng(0).normal(1000, 100, (2, 30, 40, 50))
    images[1], images[1, :5] = 700, np.nan
    found = LDA.features(block(images)).T.reshape(-1, *images.shape[1:])
    expected = ndimage.gaussian_filter(images[0], 0.3 / SPACING, mode="nearest")
    np.testing.assert_allclose(found[8], expected, atol=0.01)
    assert np.isnan(found[11:20, :5]).all()
    np.testing.assert_allclose(found[11:20:3, 5:], 700, atol=0.01)
    np.testing.assert_allclose(found[12:20:3, 5:], 0, atol=0.01)


@pytest.mark.parametrize(
    ("ours", "theirs"), [(LDA, LinearDiscriminantAnalysis), (QDA, QuadraticDiscriminantAnalysis)]
)
def test_discriminants_agree_with_scikit_learn_also_without_a_contrast(ours, theirs):
    classes = np.digitize(np.indices((20, 40, 50))[1], (24, 34))
    images = np.random.default_rng(1).normal(1000 + 8 * classes, 100, (4, *classes.shape))
    wall = block(images)
    wall.vessel[:, 10:20, 10:20] = 1
    features, classes = ours.features(wall), classes[wall.mask]
    parameters = ours.fit(features, classes, SILENT)
    for lost in ("", "T2"):
        kept = np.array([each.contrast != lost for each in list_features(CONTRASTS)])
        own = features[:, kept].astype(float)
        expected = theirs().fit(own, classes).predict_proba(own)
        found = softmax(ours.score(parameters, np.where(kept, features, np.nan)), axis=1)
        np.testing.assert_allclose(found, expected, atol=0.01)
        assert np.mean(found.argmax(axis=1) == expected.argmax(axis=1)) > 0.999


def test_sums_of_subjects_add_up_despite_gaps():
    rng = np.random.default_rng(2)
    features, classes = rng.normal(size=(300, 4)), rng.integers(-1, 3, 300)
    features[:100, 1] = np.nan
    parts = (sum_classes(features[at], classes[at], 3) for at in np.split(np.arange(300), 3))
    for added, whole in zip(add_sums(parts), sum_classes(features, classes, 3), strict=True):
        np.testing.assert_allclose(added, whole)


def test_erosion_is_the_papers_on_a_slice():
    labels = np.ones((1, 40, 40), np.uint8)
    labels[0, 5:20, 5:25], labels[0, 25:33, 10:30], labels[0, :3] = 2, 3, 0
    found = erode_truth(labels, labels > 0, np.array([1, 0.1, 0.1]), 0.5, DEFAULT_TISSUES)
    for label, width in ((1, 5), (2, 5), (3, 3)):
        disk = np.hypot(*(np.indices((width, width)) - width // 2)) <= width / 2
        assert np.array_equal(found[0] == label, ndimage.binary_erosion(labels[0] == label, disk))


def test_a_tilted_sheet_loses_only_its_borders():
    z, y, x = np.indices((30, 100, 100))
    sheet = z == np.round(5 + y * np.tan(np.radians(10)))
    labels = (sheet * (1 + (x >= 50))).astype(np.uint8)
    found = erode_truth(labels, np.ones_like(sheet), np.full(3, 0.1), 0.5, DEFAULT_TISSUES)
    assert np.count_nonzero(found) == 96 * 92


def test_chosen_groups_are_stored_and_alone_decide(example, tmp_path):
    options = TrainingOptions(["Distances"], erosion_mm=0.5, sample=0.5)
    train_on([example], CONTRASTS, "qda", options=options).save(tmp_path / "m.plaque")
    model = load_model(tmp_path / "m.plaque")
    assert model.parameters["columns"].tolist() == [40, 41]
    assert sum(model.card.trained_on.voxels.values()) < 0.5 * np.count_nonzero(example.truth.data)
    alone = replace(example.exam, images={"GRE": example.exam.images["GRE"]})
    assert np.array_equal(*(segment_exam(e, model).prediction for e in (example.exam, alone)))


def test_features_come_as_named_volumes(example):
    (prepared,) = Pipeline(example.exam).prepare(NO_EDITS, CONTRASTS, example.exam.settings.steps)
    names = feature_names(CONTRASTS)
    volumes = feature_volumes(prepared, names[17:19])
    assert list(volumes) == ["T1 gradient 0.2 mm", "T1 laplacian 0.2 mm"]
    shown = volumes[names[17]].data
    assert np.array_equal(shown[prepared.wall.mask], LDA.features(prepared.wall)[:, 17])
    assert np.isnan(shown[~prepared.wall.mask]).all()


@pytest.mark.parametrize(
    "bad", [{"features": ["texture"]}, {"erosion_mm": -1}, {"sample": 0}, {"sample": np.nan}]
)
def test_bad_options_are_refused(bad):
    with pytest.raises(PlaqueError):
        TrainingOptions(**bad)
