"""From a stroke to the new prediction, beside two peers that are given the same strokes.

The peers get our aligned, corrected and normalized images, cut to the artery, and are scored inside
the wall only. The forest's features are computed beforehand, as ours are.
"""

from contextlib import redirect_stdout
from importlib.util import find_spec
from io import StringIO
from itertools import count

import numpy as np
from skimage.feature import multiscale_basic_features
from skimage.future import fit_segmenter, predict_segmenter
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import Row, Timing, timed
from benchmarks.real_accuracy import models_without
from benchmarks.scoring import brains, fit, minor_dice, minor_tissues, necks, specimen
from benchmarks.strokes import paint_two_slices
from napari_plaque.core.windows import bounding_window, grow
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.pipeline.edits import NO_EDITS, Edits
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.store.models import load_model
from napari_plaque.study.simulation import neck_example

FIRST_SEED = 8000
MARGIN_PIXELS = 8


def run():
    subjects = necks(range(FIRST_SEED, FIRST_SEED + 26))
    models = [fit(subjects[:14], "context")] * 12
    yield from compare("12 simulated necks", subjects[14:], models)
    if subjects := brains():
        models = [model for _, model in models_without(subjects, "context", 1)]
        yield from compare("6 brain tumors", subjects, models)
    yield from whole_neck()
    yield from whole_specimen()


def forest(images):
    """scikit-image's trainable segmentation, but with every painted pixel in every tree."""
    features = np.stack(
        [
            multiscale_basic_features(plane, edges=False, sigma_min=1, sigma_max=8, channel_axis=-1)
            for plane in np.moveaxis(images, 0, -1)
        ]
    )

    def predict(strokes):
        trees = RandomForestClassifier(50, max_depth=10, n_jobs=-1, random_state=0)
        return predict_segmenter(features, fit_segmenter(strokes, features, trees))

    return predict


def convpaint(images):
    from napari_convpaint.convpaint_model import ConvpaintModel

    model = ConvpaintModel("gaussian")
    model.set_params(channel_mode="multi", ignore_warnings=True)

    def predict(strokes):
        with redirect_stdout(StringIO()):
            model.train(images, strokes)
            return model.segment(images)

    return predict


PEERS = {"scikit-image forest": forest} | (
    {"napari-convpaint": convpaint} if find_spec("napari_convpaint") else {}
)


def ask_peer(peer, pipeline, strokes):
    """Its time, and its labels on the upright grid."""
    exam = pipeline.exam
    images = np.zeros((len(exam.images), *exam.grid.shape), dtype=np.float32)
    for prepared in pipeline.prepare_for(None, NO_EDITS):
        images[:, *prepared.region] = np.nan_to_num(list(prepared.images.values()))
    margin = 0, MARGIN_PIXELS, MARGIN_PIXELS
    window = grow(bounding_window(exam.input_mask), margin, exam.grid.shape)
    predict = peer(images[:, *window])
    timing = timed(lambda: predict(strokes[window]))
    labels = np.zeros_like(strokes)
    labels[window] = timing.value
    return timing._replace(value=labels)


def stroke_after_stroke(work, strokes, repeats=5):
    """Each call has one painted voxel more than the last, and the final one has them all."""
    held_back = np.flatnonzero(strokes)[:repeats]
    edits = []
    for number in range(repeats + 1):
        edits.append(Edits(corrections=strokes.copy()))
        edits[-1].corrections.flat[held_back[number:]] = 0
    work(edits[0])
    turn = count(1)
    return timed(lambda: work(edits[next(turn)]), repeats)


def compare(size, subjects, models):
    results = {name: [] for name in ("strokes", "model", "model and strokes", *PEERS)}
    for seed, (subject, model) in enumerate(zip(subjects, models, strict=True), FIRST_SEED):
        pipeline, strokes = subject.pipeline, paint_two_slices(subject.truth, seed)
        found = {name: ask_peer(peer, pipeline, strokes) for name, peer in PEERS.items()}
        found["model"] = Timing(0, 0, pipeline.segment(model).prediction)
        for name, used in (("strokes", None), ("model and strokes", model)):
            found[name] = stroke_after_stroke(predictor(pipeline, used), strokes, 3)
        for name, timing in found.items():
            confusions = subject.confusions(timing.value, ~strokes.any(axis=(1, 2)))
            results[name].append(timing._replace(value=confusions))

    def summary(name):
        seconds, peaks, confusions = zip(*results[name], strict=True)
        confusions = np.concatenate(confusions)
        pooled, minor = confusions.sum(axis=0), minor_tissues(confusions)
        area = pooled[:, minor].sum() / pooled[minor].sum()
        text = f"minor Dice {minor_dice(confusions):.3f}, minor area / truth {area:.2f}"
        return Timing(np.median(seconds), max(peaks)), text

    for peer in PEERS:
        yield Row("Learn from strokes", "Python", size, *summary("strokes"), peer, *summary(peer))
    both, alone = summary("model and strokes"), summary("model")[1]
    yield Row("Adapt a model to strokes", "Python", size, *both, "the model alone", None, alone)


def predictor(pipeline, model):
    return lambda edits: pipeline.segment(model, edits).prediction


def whole_neck():
    example = neck_example(simulate_neck(FIRST_SEED + 50), "")
    exam, size = example.exam, "simulated neck, 10 × 512², two arteries"
    predict = predictor(Pipeline(exam), load_model("starter"))
    strokes = paint_two_slices(exam.on_grid(example.truth, "The truth"), FIRST_SEED)
    yield Row("Stroke to new prediction", "Python", size, stroke_after_stroke(predict, strokes))
    vessel = exam.input_mask.copy()
    vessel[tuple(np.argwhere(vessel == 1)[0])] = 2
    timing = timed(lambda: predict(Edits(vessel, strokes)))
    yield Row("Wall edit to new prediction", "Python", size, timing)


def whole_specimen():
    example = specimen(FIRST_SEED)
    pipeline, size = Pipeline(example.exam), "simulated specimen, 144 × 160²"
    strokes = paint_two_slices(example.exam.on_grid(example.truth, "The truth"), FIRST_SEED)
    index = bounding_window(strokes)[0].start
    timing = stroke_after_stroke(lambda edits: pipeline.preview(None, edits, index), strokes)
    yield Row("Stroke to the visible slice", "Python", size, timing)
    timing = stroke_after_stroke(predictor(pipeline, None), strokes, 1)
    yield Row("Stroke to new prediction", "Python", size, timing)
