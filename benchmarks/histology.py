"""Reconstruction of simulated specimens that nothing was tuned on, and a very large micro-CT."""

import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import psutil

from benchmarks.harness import Row, command, timed
from napari_plaque.core.grid import map_points
from napari_plaque.io.volumes import read_labels
from napari_plaque.phantom.specimen import simulate_specimen
from napari_plaque.store.case import Case
from napari_plaque.study.histology.reconstruction import reconstruct
from napari_plaque.study.histology.session import HistologySession
from napari_plaque.study.simulation import write_specimen

SEEDS = range(200, 203)
CT_SIDE = 2000


def score(specimen, folder):
    """Errors of points and sections, flags, exact and found labels, and the micro-CT's error."""
    session = HistologySession(Case(folder))
    errors = [
        np.linalg.norm(
            session.placement(x.name).to_mri(x.interior()) - x.locate(x.interior()), axis=1
        )
        for x in specimen.sections
    ]
    truth = read_labels(folder / "results" / "truth.nii.gz").volume.data
    pose_error = 0.0
    if session.found.microct_to_mri:
        wall = specimen.truth.grid.map_indices_to_patient(np.argwhere(truth))
        there_and_back = session.found.microct_to_mri @ np.linalg.inv(specimen.microct_to_mri)
        pose_error = np.linalg.norm(map_points(there_and_back, wall) - wall, axis=1).mean()
    flags = [row.flagged for row in session.rows()]
    return errors, flags, specimen.truth.data[truth > 0], truth[truth > 0], [pose_error]


def summary(scores):
    errors, flags, exact, found, poses = map(np.concatenate, zip(*scores, strict=True))
    dice = [
        2 * np.sum((exact == n) & (found == n)) / (np.sum(exact == n) + np.sum(found == n))
        for n in (1, 2, 3)
    ]
    return (
        f"median error {np.median(errors):.2f} mm, worst unflagged section "
        f"{np.median(errors, axis=1)[~flags].max():.2f} mm, {flags.sum()} of {len(flags)} flagged, "
        "Dice fibrous {:.2f}, core {:.2f}, calcium {:.2f}, ".format(*dice)
        + f"micro-CT within {poses.max():.2f} mm (simulated)"
    )


def chain(root, specimens, landmarks):
    scores, timings = [], []
    for number, specimen in enumerate(specimens):
        folder = root / f"{number}-{landmarks}"
        write_specimen(specimen, folder, landmarks=landmarks)
        timings.append(timed(lambda folder=folder: reconstruct(folder)))
        scores.append(score(specimen, folder))
    job = "Reconstruct" + " with landmarks and photographs" * landmarks
    middle = sorted(timings, key=lambda each: each.seconds)[len(timings) // 2]
    return Row(job, "Python", f"10 cuts, {len(specimens)} specimens", middle, summary(scores))


def large_microct(root):
    """A sparse file of zeros, which costs no disk but is read like any other."""
    slices = min(int(1.1 * psutil.virtual_memory().total / 2 / CT_SIDE**2), 5000)
    header = nibabel.Nifti1Header()
    header.set_data_shape((CT_SIDE, CT_SIDE, slices))
    header.set_data_dtype(np.uint16)
    header.set_sform(np.diag([0.009, 0.009, 0.009, 1]), 1)
    header.set_xyzt_units("mm")
    header.set_data_offset(352)
    size = 2 * slices * CT_SIDE**2
    with (root / "microct.nii").open("wb") as file:
        header.write_to(file)
        file.truncate(352 + size)
    code = (
        "import sys, pathlib; from napari_plaque.study.histology.files import read_microct; "
        "read_microct(pathlib.Path(sys.argv[1]))"
    )
    line = [sys.executable, "-c", code, root / "microct.nii"]
    timing = timed(lambda: subprocess.run(line, check=True))
    return Row("Reduce a micro-CT", "Python", f"{size / 2**30:.0f} GB", timing)


def run():
    specimens = [simulate_specimen(seed) for seed in SEEDS]
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        yield chain(root, specimens, landmarks=False)
        yield chain(root, specimens[:1], landmarks=True)
        folder = root / "0-False"
        timing = timed(lambda: command("reconstruct", folder, "--force"))
        yield Row(
            "Reconstruct", "command", "10 cuts", timing, summary([score(specimens[0], folder)])
        )
        session = HistologySession(Case(folder))
        session.refit("01")
        pixel = specimens[0].sections[0].interior(3)[1]
        session.add_pair("01", pixel, specimens[0].sections[0].locate(pixel))
        yield Row(
            "Refit after a landmark", "Python", "1 section", timed(lambda: session.refit("01"))
        )
        yield large_microct(root)


if __name__ == "__main__":
    # The accuracy on more specimens: FIRST_SEED COUNT [landmarks]
    first, count = map(int, sys.argv[1:3])
    with tempfile.TemporaryDirectory() as name:
        many = [simulate_specimen(seed) for seed in range(first, first + count)]
        print(chain(Path(name), many, landmarks="landmarks" in sys.argv).accuracy)
