"""Inputs on which a pipeline goes quietly wrong. Each ends in a right result or a clear message."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import napari_plaque as plaque
from napari_plaque.core.windows import window_between
from tests.geometry import rotation
from tests.small_study import small_model, small_neck

NECK = small_neck(3)
WALL = NECK.vessel.data == 2


def run(vessel=NECK.vessel, method="context", settings=None, **images):
    images = {name: image for name, image in (NECK.images | images).items() if image}
    exam = plaque.Exam(images, vessel, settings or plaque.Settings())
    return plaque.segment_exam(exam, small_model(method))


def changed(volume, where, value):
    data = volume.data.astype(np.float32)
    data[where] = value
    return replace(volume, data=data)


@pytest.mark.parametrize("method", ["context", "mepps", "gaussian", "lda"])
@pytest.mark.parametrize("gap", ["blank", "cut", "nan"])
def test_missing_coverage_is_flagged_and_makes_no_calcium(method, gap):
    image = NECK.images["T2"]
    partial = {
        "blank": changed(image, np.s_[2:], 0),
        "nan": changed(image, np.s_[2:], np.nan),
        "cut": image.crop(window_between((0, 0, 0), (2, *image.grid.shape[1:]))),
    }[gap]
    result, without = run(method=method, T2=partial), run(method=method, T2=None)
    (flag,) = [flag for flag in result.flags if flag.kind == "missing coverage"]
    assert (flag.contrast, list(flag.slices)) == ("T2", [2, 3])
    assert np.array_equal(result.tissue.data > 0, WALL)
    calcium = [(each.tissue.data[2:] == 3)[WALL[2:]].mean() for each in (result, without)]
    assert calcium[0] <= calcium[1] + 0.03
    assert "missing contrast" in [flag.kind for flag in without.flags]


@pytest.mark.parametrize("count", [1, 3])
def test_one_slice_or_three_is_enough(count):
    window = window_between((0, 0, 0), (count, *NECK.vessel.grid.shape[1:]))
    result = run(NECK.vessel.crop(window), **{n: v.crop(window) for n, v in NECK.images.items()})
    assert np.array_equal(result.tissue.data > 0, WALL[:count])


def test_a_mask_that_is_slightly_off_or_stored_as_floats_gives_the_same_labels(tmp_path):
    nudged = NECK.vessel.grid.moved(rotation((0, 0, 0), (1e-5, -1e-5, 1e-5)))
    plaque.write_volume(
        plaque.Volume(NECK.vessel.data.astype("f4"), nudged), tmp_path / "vessel.nrrd"
    )
    for name, image in NECK.images.items():
        plaque.write_volume(image, tmp_path / f"{name}.nrrd")
    result = plaque.segment(tmp_path, small_model("context"))
    assert np.array_equal(result.tissue.data, run().tissue.data)


def test_the_thread_count_changes_no_label_or_probability():
    results = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            result = run()
            results.append([result.tissue.data, result.confidence.data])
    assert np.array_equal(*results)


def test_a_constant_image_counts_as_missing():
    result = run(T2=changed(NECK.images["T2"], ..., 100))
    assert "missing coverage" in [flag.kind for flag in result.flags]
    assert (result.tissue.data == run(T2=None).tissue.data)[WALL].mean() > 0.97


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"vessel": replace(NECK.vessel, data=NECK.vessel.data * 0)}, "missing or empty"),
        ({"vessel": replace(NECK.vessel, data=NECK.vessel.data.clip(0, 1))}, "no wall"),
        (
            {
                "vessel": replace(
                    NECK.vessel, grid=NECK.vessel.grid.moved(rotation((0, 0, 0), (0, 0, 300)))
                )
            },
            "outside the T1 image",
        ),
        (
            {"T2": replace(NECK.images["T2"], data=NECK.images["T2"].data - 1e4)},
            "T2.*bias|normalize",
        ),
        ({"settings": plaque.Settings(protocol="ex-vivo")}, "ex-vivo but the model is in-vivo"),
        ({"settings": plaque.Settings(tissues={1: "soft", 2: "hard"})}, "not the model's"),
        ({"settings": plaque.Settings(preprocess={"bias": "n4"})}, "trained with 'coil'"),
        ({"T1": None, "T2": None, "TOF": None, "FLAIR": NECK.images["T1"]}, "shares a contrast"),
    ],
)
def test_what_cannot_be_segmented_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(plaque.PlaqueError, match=cause):
        run(**arguments)


def test_masks_from_another_patient_that_overlap_the_image_are_mostly_flagged():
    def is_flagged(vessel):
        return "mask does not fit" in [flag.kind for flag in run(vessel, "gaussian").flags]

    offsets = [(rows, columns) for rows in (-9, 0, 9) for columns in (-9, 9)]
    strangers = [np.roll(small_neck(2).vessel.data, by, axis=(1, 2)) for by in offsets]
    # By chance, a stranger's outline can follow edges too.
    assert sum(is_flagged(replace(NECK.vessel, data=data)) for data in strangers) >= 5
    assert not is_flagged(NECK.vessel)
