"""The tracer on simulated arteries and specimens."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.settings import Settings
from napari_plaque.core.volume import Volume
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.phantom.specimen import simulate_specimen
from napari_plaque.pipeline.edits import NO_EDITS
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.tracing import retrace, trace_at, with_tracing
from napari_plaque.store.case import Case
from napari_plaque.vessel.tracing.interpolate import interpolate_slices
from tests.vessel.tracing_scenes import (
    any_click,
    clicked,
    dice,
    forked_artery,
    lumen_and_wall_dice,
    specimen_in_tube,
)

EX_VIVO = Settings(protocol="ex-vivo")


@cache
def fork():
    return forked_artery(700, length_mm=24)


def assert_on_target(found, truth):
    lumen, wall = lumen_and_wall_dice(found, truth)
    assert lumen >= 0.93
    assert wall >= 0.85


def changed_t1(change):
    images, vessel = fork()
    data = images["T1"].data.copy()
    change(data)
    return Exam({"T1": Volume(data, vessel.grid)}), vessel


def test_one_click_meets_the_targets_on_the_phantom():
    scores = []
    for seed in (500, 501, 502):
        scanner = Scanner.random(seed) if seed % 2 else Scanner()
        neck = simulate_neck(seed, pixels=128, sides=["left"], scanner=scanner)
        found = clicked(Exam(neck.images), any_click(neck.vessel, seed)).vessel
        scores.append(lumen_and_wall_dice(found, neck.vessel.data))
        beside_lumen = ndimage.binary_dilation(
            found == 1, [ndimage.generate_binary_structure(2, 1)]
        )
        assert found[beside_lumen].all()
    assert (np.median(scores, axis=0) >= (0.93, 0.85)).all()


def test_a_click_in_either_branch_gives_the_whole_bifurcation():
    images, vessel = fork()
    branches, count = ndimage.label(vessel.data[-1] == 1)
    assert count == 2
    for center in ndimage.center_of_mass(branches, branches, [1, 2]):
        assert_on_target(clicked(Exam(images), (len(vessel.data) - 1, *center)).vessel, vessel.data)


@pytest.mark.parametrize(
    ("spacing", "contrast"), [((2, 0.3, 0.55), "T1"), ((0.7,) * 3, "T1"), ((2, 0.4, 0.4), "TOF")]
)
def test_one_contrast_of_any_name_and_voxel_size_is_enough(spacing, contrast):
    images, vessel = forked_artery(701, spacing, length_mm=20, motion_mm=0)
    found = clicked(Exam({"scan": images[contrast]}), any_click(vessel, 0)).vessel
    lumen, wall = lumen_and_wall_dice(found, vessel.data)
    assert lumen >= 0.93
    assert wall >= 0.75


def test_a_tight_stenosis_is_not_given_up_for_the_wide_branch():
    images, vessel = forked_artery(311, (2, 0.3, 0.55), narrowest_mm=0.75)
    found = clicked(Exam(images), (0, *np.argwhere(vessel.data[0] == 1).mean(axis=0))).vessel
    assert dice(found[-1] == 1, vessel.data[-1] == 1) > 0.9


def test_a_contrast_that_covers_some_slices_does_no_harm():
    images, vessel = fork()
    short = images["TOF"].crop((slice(0, 5), *vessel.grid.window[1:]))
    found = clicked(Exam(images | {"TOF": short}), any_click(vessel, 1)).vessel
    assert_on_target(found, vessel.data)


@pytest.mark.parametrize("blank", [0, np.nan])
def test_a_lost_slice_is_bridged_and_flagged(blank):
    exam, vessel = changed_t1(lambda data: data[2].fill(blank))
    edits = clicked(exam, (0, *np.argwhere(vessel.data[0] == 1).mean(axis=0)))
    (artery,) = edits.arteries(exam)
    assert 2 in edits.unsure_slices(artery)
    assert dice(edits.vessel[2] == 1, vessel.data[2] == 1) > 0.85
    assert_on_target(edits.vessel, vessel.data)


def test_a_single_slice_is_traced():
    images, vessel = fork()
    first = (slice(0, 1), *vessel.grid.window[1:])
    exam = Exam({name: image.crop(first) for name, image in images.items()})
    found = clicked(exam, any_click(vessel.crop(first), 0)).vessel
    assert dice(found == 1, vessel.data[first] == 1) > 0.93


def after_correcting(exam, edits, index, labels):
    vessel = edits.vessel.copy()
    vessel[index] = labels
    notes = edits.notes.with_slice(edits.arteries(exam)[0], index, traced=False)
    edits = replace(edits, vessel=vessel, notes=notes)
    return with_tracing(exam, edits, retrace(exam, edits, edits.arteries(exam)[0])).vessel


def dark_tubes(*tubes):
    """Each tube is its columns by slice, and its two radii, in mm."""
    _, y, x = np.indices((8, 100, 100)) * 0.4
    away = np.min(
        [
            (np.hypot((y - 20) * across / down, x - np.reshape(middle, (-1, 1, 1))) - across)
            for middle, down, across in tubes
        ],
        axis=0,
    )
    signal = ndimage.gaussian_filter(np.select([away < 0, away < 1.2], [0.1, 1.3], 0.9), (0, 1, 1))
    signal += np.random.default_rng(0).normal(0, 0.03, signal.shape)
    return Exam({"T1": Volume(signal, Grid.axial(signal.shape, (2, 0.4, 0.4)))})


def test_a_branch_that_the_reader_removes_goes_back_to_its_source():
    exam = dark_tubes((15, 3, 3), ([15, 16.5, 18.5, 20.5, 22, 23, 24, 24], 2, 2))
    edits = clicked(exam, (0, 50, 37))
    assert (edits.vessel[4:, 50, 57] == 1).all()
    found = after_correcting(exam, edits, 7, edits.vessel[0])
    assert not found[4:, 50, 57].any()
    assert (found[:, 50, 37] == 1).all()


@pytest.mark.parametrize(
    ("radii", "unsure"), [((3, 3), False), ((3, 5), True), ((5.2, 5.2), True), ((1.6, 1.6), True)]
)
def test_a_flat_wide_or_narrow_vessel_is_unsure_throughout(radii, unsure):
    traced = trace_at(dark_tubes((20, *radii)), NO_EDITS, (3, 50, 50))
    assert (len(traced.tracing.unsure) == 8) == unsure


def test_a_click_in_no_lumen_is_explained():
    images, _vessel = fork()
    with pytest.raises(PlaqueError, match="No lumen was found at that point on T1"):
        clicked(Exam(images), (3, 8, 8))
    for click in ((3, -4, 8), (99, 8, 8), (3, np.nan, 8)):
        with pytest.raises(PlaqueError, match="outside the image"):
            clicked(Exam(images), click)
    for blank in (0, 7, np.nan):
        with pytest.raises(PlaqueError, match="at that point"):
            clicked(changed_t1(lambda data, blank=blank: data.fill(blank))[0], (3, 70, 70))


def test_progress_rises_and_can_cancel():
    images, vessel = fork()
    seen, click = [], any_click(vessel, 0)
    trace_at(Exam(images), NO_EDITS, click, Progress(lambda done, _: seen.append(done)))
    assert np.diff(seen).min() > -1e-9
    assert seen[-1] == 1
    with pytest.raises(Cancelled):
        trace_at(Exam(images), NO_EDITS, click, Progress(is_cancelled=lambda: True))


def test_interpolation_follows_a_widening_slanted_tube():
    z, y, x = np.indices((7, 60, 60))
    away = np.hypot(y - 30, x - 15 - 4 * z)
    truth = np.select([away < 5 + z / 2, away < 9 + z / 2], [1, 2]).astype(np.uint8)
    found = interpolate_slices(truth * (z % 6 == 0), np.array([2, 0.3, 0.3]))
    assert min(lumen_and_wall_dice(found, truth)) > 0.95


@pytest.mark.parametrize("fluid", [1.8, 0.5, 0.02])
def test_a_specimen_is_separated_from_bright_or_dark_fluid(fluid):
    image, truth, click = specimen_in_tube(fluid)
    found = clicked(Exam({"GRE": image}, None, EX_VIVO), click).vessel
    assert min(lumen_and_wall_dice(found, truth)) > 0.97


@pytest.mark.parametrize("fluid", [1.8, 0.5, 0.02])
def test_a_click_on_the_tissue_gives_the_specimen(fluid):
    image, truth, _ = specimen_in_tube(fluid)
    found = clicked(Exam({"GRE": image}, None, EX_VIVO), (12, 65, 40)).vessel
    assert truth[12, 65, 40] == 2
    assert min(lumen_and_wall_dice(found, truth)) > 0.97


def test_a_click_on_any_tissue_of_a_plaque_gives_the_specimen():
    specimen = simulate_specimen(500, slices=30, pixels=80, histology=False)
    exam = Exam(specimen.images, None, EX_VIVO)
    for tissue in (1, 2, 3):
        voxels = np.argwhere(specimen.truth.data == tissue)
        found = clicked(exam, voxels[len(voxels) // 2]).vessel
        assert min(lumen_and_wall_dice(found, specimen.vessel.data)) > 0.95


def test_a_slit_specimen_keeps_its_lumen_and_is_flagged():
    image, truth, click = specimen_in_tube(cut=True)
    exam = Exam({"GRE": image}, None, EX_VIVO)
    edits = clicked(exam, click)
    assert min(lumen_and_wall_dice(edits.vessel, truth)) > 0.9
    assert click[0] in edits.unsure_slices(edits.arteries(exam)[0])
    with pytest.raises(PlaqueError, match="No specimen surrounds that point"):
        clicked(exam, (click[0], 40, 10))


def test_a_wide_gap_in_a_specimen_takes_a_click_and_is_mended_from_one_slice():
    image, truth, click = specimen_in_tube()
    gap = (slice(click[0] - 2, click[0] + 3), slice(42, 56), slice(44, 66))
    image.data[gap] = np.median(image.data[click[0], 46:52, 37:43])
    exam = Exam({"GRE": image}, None, EX_VIVO)
    edits, beside = clicked(exam, click), [click[0] - 1, click[0] + 1]
    assert not (edits.vessel[beside] == 1).any()
    found = after_correcting(exam, edits, click[0], truth[click[0]])
    assert min(lumen_and_wall_dice(found[beside], truth[beside])) > 0.95


def test_other_contrasts_show_the_tissue_that_the_reference_hides():
    specimen = simulate_specimen(500, slices=30, pixels=80, histology=False)
    found = clicked(Exam(specimen.images, None, EX_VIVO), any_click(specimen.vessel, 0)).vessel
    assert min(lumen_and_wall_dice(found, specimen.vessel.data)) > 0.95


@pytest.mark.real_data
def test_a_real_masked_specimen_gives_its_authors_mask(real_data):
    exam = Case(real_data / "carotid-slice").load()
    found = clicked(replace(exam, vessel=None), any_click(exam.vessel, 0)).vessel
    assert min(lumen_and_wall_dice(found, exam.input_mask)) > 0.99
