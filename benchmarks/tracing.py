"""The tracer on simulated arteries and specimens beside SimpleITK, and on real necks.

Without PLAQUE_TEST_DATA, only the simulated ones run.
"""

import os
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from benchmarks.harness import Row, Timing, command, timed
from napari_plaque import Case
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import Settings
from napari_plaque.io.volumes import read_labels, write_volume
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.phantom.specimen import simulate_specimen
from napari_plaque.pipeline.edits import NO_EDITS
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.tracing import retrace, with_tracing
from tests.vessel.real_necks import NECKS, RealNeck, measured, unclicked
from tests.vessel.tracing_scenes import any_click, clicked, forked_artery, lumen_and_wall_dice

# The tracer was taught and tuned on other seeds.
FIRST_SEED = 9000
# A slice is bad when its Dice is below one of these, for lumen and wall.
BAD_BELOW = (0.85, 0.8)
IN_VIVO, EX_VIVO = Settings(), Settings(protocol="ex-vivo")
SPACINGS = ((2, 0.25, 0.25), (2, 0.4, 0.4), (3, 0.5, 0.5), (2, 0.7, 0.7))
ISOTROPIC = Scanner(pixel_mm=0.7, slice_mm=0.7, resolution_mm=0.8, motion_mm=1)


def seeds(count, skip=0):
    return range(FIRST_SEED + skip, FIRST_SEED + skip + count)


def neck(seed, scanner, **options):
    side = ("left", "right")[seed % 2]
    pixels = round(56 / scanner.pixel_mm)
    made = simulate_neck(seed, pixels=pixels, sides=[side], scanner=scanner, **options)
    return made.images, made.vessel


def only(scenes, *names):
    return [({name: images[name] for name in names}, vessel) for images, vessel in scenes]


def click_or_nothing(exam, click):
    try:
        return clicked(exam, click)
    except PlaqueError:
        return NO_EDITS


def grown(image, click):
    """Blood up to halfway to the surrounding tissue, and a wall of the usual 1.5 mm."""
    spacing = image.grid.spacing
    smooth = ndimage.gaussian_filter(image.data.astype(np.float32), 0.3 / spacing)
    halfway = float(smooth[click] + np.median(smooth[click[0]])) / 2
    seed = [int(index) for index in click[::-1]]
    region = sitk.ConnectedThreshold(sitk.GetImageFromArray(smooth), [seed], 0, halfway)
    lumen = sitk.GetArrayFromImage(region) > 0
    away = ndimage.distance_transform_edt(~lumen, (99, *spacing[1:]))
    return np.select([lumen, away < 1.5], [1, 2])


def median_time(timings):
    return Timing(*np.median([timing[:2] for timing in timings], axis=0))


def spell(scores):
    lumen, wall = np.median(scores, axis=0)
    worst = np.min(scores, axis=0)
    return f"median Dice {lumen:.3f} lumen, {wall:.3f} wall (worst {worst[0]:.2f}, {worst[1]:.2f})"


def by_slice(found, truth):
    return np.array(list(map(lumen_and_wall_dice, found, truth)))


def one_click(size, scenes, settings=IN_VIVO):
    ours, theirs, scores, peer_scores, bad, flagged = [], [], [], [], [], []
    for seed, (images, vessel) in enumerate(scenes):
        exam, click = Exam(images, None, settings), any_click(vessel, seed)
        ours.append(timed(partial(click_or_nothing, exam, click)))
        edits = ours[-1].value
        scores.append(lumen_and_wall_dice(edits.mask(exam), vessel.data))
        unsure = [at for artery in edits.arteries(exam) for at in edits.unsure_slices(artery)]
        flagged += [index in unsure for index in range(len(vessel.data))]
        bad += list((by_slice(edits.mask(exam), vessel.data) < BAD_BELOW).any(axis=1))
        if settings is IN_VIVO:
            theirs.append(timed(partial(grown, images["T1"], click)))
            peer_scores.append(lumen_and_wall_dice(theirs[-1].value, vessel.data))
    bad, flagged = np.array(bad), np.array(flagged)
    accuracy = (
        f"{spell(scores)}; flagged {flagged[bad].sum()} of {bad.sum()} bad and "
        f"{flagged[~bad].sum()} of {(~bad).sum()} good slices"
    )
    peer = ("SimpleITK region growing", median_time(theirs), spell(peer_scores)) if theirs else ()
    return Row(
        "Trace", "Python", f"{len(scenes)} simulated {size}", median_time(ours), accuracy, *peer
    )


def after_one_correction(size, scenes, settings=IN_VIVO):
    """The worst slice is replaced by the truth. Those within 2 mm are scored before and after."""
    timings, walls = [], []
    for seed, (images, vessel) in enumerate(scenes):
        exam = Exam(images, None, settings)
        edits = clicked(exam, any_click(vessel, seed))
        before = by_slice(edits.vessel, vessel.data)[:, 1]
        worst, mask = int(before.argmin()), edits.vessel.copy()
        mask[worst] = vessel.data[worst]
        notes = edits.notes.with_slice(edits.arteries(exam)[0], worst, traced=False)
        edits = replace(edits, vessel=mask, notes=notes)
        timings.append(timed(partial(retrace, exam, edits, edits.arteries(exam)[0])))
        after = by_slice(with_tracing(exam, edits, timings[-1].value).vessel, vessel.data)[:, 1]
        away = np.abs(np.arange(len(mask)) - worst)
        beside = (away > 0) & (away <= max(round(2 / vessel.grid.spacing[0]), 1))
        walls.append((before[beside].mean(), after[beside].mean()))
    accuracy = "mean wall Dice beside it {:.3f} before, {:.3f} after".format(
        *np.mean(walls, axis=0)
    )
    size = f"{len(scenes)} simulated {size}"
    return Row("Trace from a corrected slice", "Python", size, median_time(timings), accuracy)


def from_the_shell():
    made = simulate_neck(FIRST_SEED)
    indices = made.vessel.grid.map_patient_to_indices(list(made.lumen_points.values()))
    points = [word for index in indices.round() for word in ("--at", *index[::-1])]
    with tempfile.TemporaryDirectory() as case:
        for name, image in made.images.items():
            write_volume(image, Path(case, f"{name}.nii.gz"))
        timing = timed(lambda: command("trace", case, *points))
        found = read_labels(Path(case, "results", "vessel.nii.gz")).volume.data
    accuracy = "Dice {:.3f} lumen, {:.3f} wall".format(
        *lumen_and_wall_dice(found, made.vessel.data)
    )
    return Row("Trace both arteries", "command", "simulated neck, 6 × 10 × 512²", timing, accuracy)


def with_no_click(size, necks):
    """Whole necks: whether both carotids are found, where they divide, and how they are graded."""
    timings, found, forks, grades = [], [], [], []
    for made in necks:
        exam = Exam(made.images, made.vessel)
        truth = {row["side"]: row for row in measured(exam, NO_EDITS).arteries}
        exam = Exam(made.images)
        timings.append(timed(partial(unclicked, exam)))
        edits = timings[-1].value
        for each in measured(exam, edits).by_artery:
            lumen = each.artery.labels_in(exam.grid.window) == 1
            found.append((made.vessel.data[lumen] == 1).mean() > 0.8)
            if true := truth.get(each.artery.side):
                forks.append(each.row["bifurcation_slice"] == true["bifurcation_slice"])
                grades += [each.row["plaque_rads"] == 1] * (true["plaque_rads"] == 1)
    accuracy = (
        f"{sum(found)} of {2 * len(necks)} carotids found, {len(found) - sum(found)} other vessels "
        f"taken; {sum(forks)} of {len(forks)} forks on the right slice; {sum(grades)} of "
        f"{len(grades)} healthy walls graded 1"
    )
    size = f"{len(necks)} simulated {size}"
    return Row("Find and trace both carotids", "Python", size, median_time(timings), accuracy)


def on_real_necks(folder):
    def counts(hits):
        held, strayed = map(np.concatenate, zip(*hits, strict=True))
        others = f"{strayed.sum():.0f} of {strayed.size} others"
        return f"{held.sum()} of {held.size} carotid points and {others}"

    for name in NECKS:
        real = RealNeck.read(folder / name)
        clicks = [timed(partial(real.clicked, share)) for share in (0, 0.25, 0.5, 0.75, 1)]
        seconds, peak, _ = median_time(clicks)
        accuracy = counts(real.hits(each.value) for each in clicks)
        yield Row(
            "Trace", "Python", f"{name}, 5 clicks a side", Timing(seconds / 2, peak), accuracy
        )
        found = timed(partial(unclicked, real.exam))
        yield Row(
            "Find and trace both carotids", "Python", name, found, counts([real.hits(found.value)])
        )
    yield rescans(folder)


def rescans(folder):
    """The mean lumen area of each internal carotid, over the slices that both scans have traced."""
    clicks = {"a": [(2, 158, 136), (2, 144, 244)], "b": [(2, 149, 96), (2, 157, 196)]}
    pairs = []
    for subject, points in clicks.items():
        exams = [Case(folder / f"rescan-{subject}{scan}").load() for scan in (1, 2)]
        for point in points:
            masks = [clicked(exam, point).mask(exam) for exam in exams]
            areas = np.array([(mask == 1).sum(axis=(1, 2)) for mask in masks])
            pairs.append(areas[:, areas.all(axis=0)].mean(axis=1) * exams[0].grid.pixel_area)
    cv = np.sqrt(np.mean(np.diff(pairs) ** 2) / 2) / np.mean(pairs)
    areas = "; ".join("{:.1f} and {:.1f}".format(*pair) for pair in pairs)
    accuracy = f"CV {cv:.1%}, from mm² of {areas}"
    return Row("Trace a scan and its rescan", "Python", "4 real arteries", None, accuracy)


def run():
    usual = [neck(seed, Scanner()) for seed in seeds(12)]
    sites = [neck(seed, Scanner.random(seed)) for seed in seeds(12, skip=12)]
    yield one_click("arteries, 6 contrasts, 10 slices", usual)
    yield one_click("arteries, random scanners", sites)
    yield one_click("arteries, T1 and T2", only(usual[:6] + sites[:6], "T1", "T2"))
    yield one_click("arteries, T1 alone", only(usual + sites, "T1"))
    yield after_one_correction("arteries, T1 alone", only(usual[:6] + sites[:6], "T1"))
    long = [neck(seed, ISOTROPIC, slices=110, contrasts=["T1", "TOF"]) for seed in seeds(3)]
    yield one_click("3D scans, 110 slices of 0.7 mm", long)
    forks = [forked_artery(seed, SPACINGS[seed % 4]) for seed in seeds(12)]
    yield one_click("oval arteries, pixels of 0.25 to 0.7 mm", forks)
    varied = [neck(seed, Scanner.varied(seed), anatomy="varied") for seed in seeds(24, skip=24)]
    yield one_click("varied arteries, 6 contrasts", varied)
    yield one_click("varied arteries, T1 alone", only(varied, "T1"))
    whole = [simulate_neck(seed, pixels=416) for seed in seeds(10, skip=48)]
    yield with_no_click("necks, 6 contrasts", whole)
    whole = [simulate_neck(seed, pixels=416, anatomy="healthy") for seed in seeds(6, skip=58)]
    yield with_no_click("healthy necks, 6 contrasts", whole)
    made = [simulate_specimen(seed, slices=72, pixels=80, histology=False) for seed in seeds(6)]
    specimens = [(each.images, each.vessel) for each in made]
    yield one_click("specimens, 4 contrasts, 72 × 80²", specimens, EX_VIVO)
    yield one_click("specimens, GRE alone", only(specimens, "GRE"), EX_VIVO)
    yield after_one_correction("specimens, GRE alone", only(specimens, "GRE"), EX_VIVO)
    yield from_the_shell()
    if data := os.environ.get("PLAQUE_TEST_DATA"):
        yield from on_real_necks(Path(data, "necks"))
