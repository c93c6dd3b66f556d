"""How a file stores a scan changes no volume, and what the scan cannot show is flagged."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import signal

from napari_plaque import Grid, Volume, load_model, segment_exam
from napari_plaque.classify.methods import METHODS
from napari_plaque.classify.model_grid import trained_spacing
from napari_plaque.core.settings import Settings
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.phantom.specimen import simulate_specimen
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.study.examples import Example
from napari_plaque.study.simulation import neck_example
from napari_plaque.study.training import train_on
from tests.geometry import stored_as
from tests.small_study import CONTRASTS, small_model

RELEASED = Path(__file__).parents[1] / "stored/format-1"


@cache
def neck(**scanner):
    pixels = round(35 / scanner.get("pixel_mm", 0.3125))
    options = {"slices": 6, "contrasts": CONTRASTS, "sides": ["left"]}
    return simulate_neck(3, pixels=pixels, scanner=Scanner(**scanner), **options)


def exam_of(scan, change=lambda volume: volume):
    return Exam({name: change(each) for name, each in scan.images.items()}, change(scan.vessel))


def volumes(exam, model):
    labels = segment_exam(exam, model).tissue
    return np.bincount(labels.data.ravel(), minlength=6)[1:] * labels.grid.spacing.prod()


def about(plain, share=0.1):
    """One short artery has so few voxels of a rare tissue that those count against the wall."""
    return approx(plain, rel=share, abs=share / 4 * plain.sum())


def halved(volume):
    """The same k-space without zero filling."""
    data = volume.data[:, ::2, ::2]
    return Volume(data, Grid(data.shape, volume.grid.affine @ np.diag([1, 2, 2, 1])))


def doubled(volume, axes=(1, 2)):
    data = volume.data
    for axis in axes:
        size = 2 * data.shape[axis]
        is_mask = data.dtype == np.uint8
        data = data.repeat(2, axis) if is_mask else signal.resample(data, size, axis=axis).clip(1)
    steps = [0.5 if axis in axes else 1 for axis in range(4)]
    return Volume(data, Grid(data.shape, volume.grid.affine @ np.diag(steps)))


def padded(volume):
    data = np.pad(volume.data, ((0, 0), (7, 2), (4, 9)))
    return Volume(data, volume.grid.crop((slice(0, 6), slice(-7, 114), slice(-4, 121))))


def rescaled(volume):
    return volume if volume.data.dtype == np.uint8 else Volume(volume.data * 0.013, volume.grid)


def reordered(volume):
    return stored_as(volume, (2, 0, 1), (False, True, True))


@pytest.mark.parametrize("method", METHODS)
def test_storage_leaves_the_volumes_alone(method):
    model = small_model(method)
    plain = volumes(exam_of(neck()), model)
    for change, share in ((halved, 0.1), (padded, 0.03), (rescaled, 0.01), (reordered, 0.01)):
        found = volumes(exam_of(neck(), change), model)
        assert found == about(plain, share), change.__name__


@pytest.mark.parametrize("name", ["starter", *METHODS])
def test_models_that_record_no_pixel_size_find_it(name):
    model = load_model(name if name == "starter" else RELEASED / f"{name}.plaque")
    assert trained_spacing(model, np.array([2, 0.3125, 0.3125])) is None
    plain = volumes(exam_of(neck()), model)
    assert volumes(exam_of(neck(), halved), model) == about(plain)


def test_a_model_of_coarse_pixels_reads_finer_files():
    examples = [neck_example(neck(pixel_mm=0.625), "a"), neck_example(neck(), "b")]
    model = train_on(examples, CONTRASTS, "lda")
    assert model.card.trained_on.spacing_mm == (2, 0.625, 0.625)
    plain = volumes(exam_of(neck(), halved), model)
    for exam in (exam_of(neck()), exam_of(neck(), doubled)):
        assert volumes(exam, model) == about(plain)


def test_strokes_and_previews_follow_onto_the_models_voxels():
    exam, model = exam_of(neck(), halved), small_model("context")
    corrections = 4 * (halved(neck().truth).data == 2).astype(np.uint8)
    corrections[np.arange(6) != 2] = 0
    pipeline, edits = Pipeline(exam), Edits(corrections=corrections)
    before, after = (pipeline.segment(model, each).prediction for each in (Edits(), edits))
    assert (after[corrections > 0] == 4).mean() > 0.8 > (before[corrections > 0] == 4).mean()
    assert np.array_equal(pipeline.preview(model, edits, 3), after[3])


def kinds(exam, model):
    return {flag.kind: flag.slices for flag in segment_exam(exam, model).flags}


@pytest.mark.parametrize("model", ["starter", "gaussian"])
def test_a_coarse_scan_is_flagged_whatever_its_pixels(model):
    model = model if model == "starter" else small_model(model)
    for scanner in ({"pixel_mm": 1.0}, {"resolution_mm": 1.1}):
        assert "coarser than training" in kinds(exam_of(neck(**scanner)), model)
    assert "coarser than training" not in kinds(exam_of(neck(), halved), model)


def test_a_metal_void_and_unsuppressed_fat_are_flagged():
    model, scan = small_model(), neck(motion_mm=0.0)
    assert not any("artifact" in kind for kind in kinds(exam_of(scan), model))
    assert "artifact: bright fat" in kinds(exam_of(neck(fat_signal=2.5)), model)
    rim = np.argwhere(scan.vessel.data[2] == 2)[-1]
    void = np.zeros(scan.vessel.data.shape, bool)
    void[2:4] = np.linalg.norm(np.indices(void.shape[1:]) - rim[:, None, None], axis=0) < 10
    images = {n: Volume(np.where(void, 50, v.data), v.grid) for n, v in scan.images.items()}
    assert kinds(exam_of(replace(scan, images=images)), model)["artifact: signal void"] == [2, 3]


def test_a_3d_scan_is_resampled_across_its_slices_too():
    scan = simulate_specimen(1, slices=12, pixels=64, histology=False)
    settings = Settings(protocol="ex-vivo", preprocess={"bias": "none"})
    exam = Exam({"GRE": scan.images["GRE"]}, scan.vessel, settings)
    model = train_on([Example("a", exam, scan.truth)], ["GRE"], "lda")
    finer = Exam(
        {"GRE": doubled(exam.images["GRE"], (0, 1, 2))}, doubled(scan.vessel, (0, 1, 2)), settings
    )
    assert volumes(finer, model) == about(volumes(exam, model))
