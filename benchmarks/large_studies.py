"""`context` at ten times the usual size: many training subjects, and a specimen of 400³ voxels."""

from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory

from benchmarks.ex_vivo import accuracy, write_specimens
from benchmarks.harness import Row, command, timed
from benchmarks.scoring import one_artery
from napari_plaque.study.simulation import write_neck

SEED = 9000


def training(size, study, copies):
    """Copies cost a model as much as new subjects would, and need no simulating."""
    for case in list(study.glob("*/")):
        for number in range(1, copies):
            copytree(case, study / f"{case.name}-{number}")
    timing = timed(lambda: command("train", study, "--model", study.with_suffix(".plaque")))
    return Row("Train context", "command", size, timing)


def run():
    with TemporaryDirectory() as name:
        folder = Path(name)
        for seed in range(SEED, SEED + 12):
            write_neck(one_artery(seed), folder / "necks" / str(seed))
        yield training("120 simulated necks (12, ten times each)", folder / "necks", 10)
        study = write_specimens(folder / "specimens", range(SEED, SEED + 4), 144, 160)
        yield training("8 simulated specimens of 160 × 160 × 144 (4, twice each)", study, 2)
        case = write_specimens(folder / "large", [SEED + 4], 400, 400) / str(SEED + 4)
        model, out = study.with_suffix(".plaque"), folder / "results"
        timing = timed(lambda: command("segment", case, "--model", model, "--out", out))
        job = "Ex vivo specimen by context, files to files"
        yield Row(job, "command", "400³, 4 contrasts", timing, accuracy(case, out))
