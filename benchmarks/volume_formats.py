"""Why voxels of NRRD and MetaImage are unpacked here, and not by pynrrd and SimpleITK.

Times are processor time, and memory is what Python allocates. SimpleITK gets each damaged file in a
process of its own, since some of them end it.
"""

import random
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import Counter, deque
from pathlib import Path

import nrrd
import numpy as np

from benchmarks.harness import Row, Timing
from napari_plaque import Grid, PlaqueError, Volume, read_volume, write_volume
from napari_plaque.io.volumes import stream_volume

SHAPE = (200, 400, 400)
DAMAGED_COPIES = 20
ITK_READS = (
    "import sys, SimpleITK as itk;"
    "first, second = (itk.Hash(itk.ReadImage(path)) for path in sys.argv[1:]);"
    "sys.exit(0 if first == second else 3)"
)


def noise(shape):
    data = np.random.default_rng(0).integers(900, 1100, shape, np.int16)
    return Volume(data, Grid.axial(shape, (0.02,) * 3))


def cost(work):
    tracemalloc.start()
    start = time.process_time()
    work()
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Timing(seconds, peak / 2**20)


def damaged_copies(content):
    """One flipped bit among the voxels, or a number in the header that has grown."""
    chance = random.Random(0)
    for _ in range(DAMAGED_COPIES - 2):
        copy = bytearray(content)
        copy[chance.randrange(content.index(b"LOCAL") + 6, len(content))] ^= 1
        yield copy
    yield from (content.replace(name, name + b"9999") for name in (b"NDims = ", b"DimSize = "))


def outcomes(folder):
    write_volume(volume := noise((6, 20, 24)), whole := folder / "whole.mha")
    ours, theirs = Counter(), Counter()
    for content in damaged_copies(whole.read_bytes()):
        (path := folder / "damaged.mha").write_bytes(content)
        try:
            is_right = np.array_equal(read_volume(path).data, volume.data)
            ours["right" if is_right else "wrong voxels"] += 1
        except PlaqueError:
            ours["refused"] += 1
        itk = subprocess.run([sys.executable, "-c", ITK_READS, whole, path], capture_output=True)
        theirs[{0: "right", 1: "refused", 3: "wrong voxels"}.get(itk.returncode, "crashed")] += 1
    return (", ".join(f"{n} {what}" for what, n in each.most_common()) for each in (ours, theirs))


def run():
    with tempfile.TemporaryDirectory() as name:
        write_volume(noise(SHAPE), path := Path(name, "scan.nrrd"))
        size, peer = "simulated, 400² × 200, gzip", cost(lambda: nrrd.read(str(path)))
        jobs = {
            "Read NRRD": lambda: read_volume(path),
            "Read NRRD slice by slice": lambda: deque(stream_volume(path)[1], 0),
        }
        for job, work in jobs.items():
            yield Row(job, "Python", size, cost(work), peer="pynrrd", theirs=peer)
        ours, theirs = outcomes(Path(name))
        size = f"{DAMAGED_COPIES} damaged copies"
        yield Row("Read MetaImage", "Python", size, None, ours, "SimpleITK", None, theirs)
