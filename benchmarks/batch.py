"""From 30 to 300 small simulated cases, time should grow linearly and memory stay flat."""

import gzip
import os
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, command, timed
from tests.small_study import write_study

SUBJECTS = 3


def grow(study, count):
    for number in range(SUBJECTS + 1, count + 1):
        original = study / f"s{1 + (number - 1) % SUBJECTS}"
        shutil.copytree(original, study / f"s{number}", copy_function=os.link)


def run():
    for count in (30, 300):
        with TemporaryDirectory() as scratch:
            grow(study := write_study(Path(scratch), SUBJECTS), count)
            size = f"{count} simulated cases, 3 contrasts of 96² × 4"
            for job, options, state in [
                ("Batch", ["--force"], "done"),
                ("Batch, --jobs 2", ["--force", "--jobs", 2], "done"),
                ("Batch, nothing to do", [], "up to date"),
            ]:
                timing = timed(partial(command, "segment", study, *options))
                assert timing.value.endswith(f"{count} {state}.\n")
                files = {
                    gzip.decompress(path.read_bytes())
                    for path in study.glob("*/results/tissue.nii.gz")
                }
                assert len(files) == SUBJECTS
                note = f"copies agree; {1000 * timing.seconds / count:.0f} ms a case"
                yield Row(job, "command", size, timing, note)
