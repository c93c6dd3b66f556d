"""How long a huge slide and a huge micro-CT stack take to show, and how much memory.

It needs a display, such as that of xvfb-run.

Both are simulated: the slide repeats one JPEG tile, and the stack links one PNG. Each is measured
in a fresh process with the viewer already open, from before the reader is imported until the
canvas is drawn. Memory is the peak of the whole process, napari included.
"""

import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Row, Timing

SLIDE_SIDE = 50_000
STACK_SIDE = 2_000
TILE = 256


def texture(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(90, 130, shape, np.uint8)


def make_slide(folder: Path) -> Path:
    import imagecodecs
    import tifffile

    tile = bytes(imagecodecs.jpeg8_encode(texture(TILE, TILE, 3), level=30))
    sides = [SLIDE_SIDE // 4**level for level in range(4)]
    with tifffile.TiffWriter(path := folder / "slide.ome.tif", bigtiff=True) as writer:
        for level, side in enumerate(sides):
            writer.write(
                iter([tile] * math.ceil(side / TILE) ** 2),
                shape=(side, side, 3),
                dtype="uint8",
                tile=(TILE, TILE),
                compression="jpeg",
                subifds=None if level else len(sides) - 1,
                metadata=None if level else {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25},
            )
    return path


def make_stack(folder: Path) -> Path:
    from PIL import Image

    (stack := folder / "stack").mkdir()
    Image.fromarray(texture(STACK_SIDE, STACK_SIDE)).save(original := folder / "slice.png")
    for number in range(STACK_SIDE):
        (stack / f"slice{number:04}.png").hardlink_to(original)
    return stack


def show(path: Path, is_dropped: bool) -> tuple[float, float, float]:
    import napari

    viewer = napari.Viewer()
    viewer.screenshot(flash=False)
    start = time.perf_counter()
    if is_dropped:
        # The stack has no log, so the reader asks for its voxel size.
        with patch("napari_plaque.gui.widgets.dialogs.ask_voxel_size", return_value=(0.01,) * 3):
            viewer.open(path, plugin="napari-plaque")
    elif path.is_dir():
        from napari_plaque.io.volumes.stacks import open_stack

        stack = open_stack(path)
        viewer.add_image(stack.levels, multiscale=True, contrast_limits=stack.display_range)
    else:
        from napari_plaque.io.slides.pictures import open_picture

        viewer.add_image(open_picture(path).levels, multiscale=True, rgb=True)
    canvas = viewer.screenshot(flash=False)
    seconds = time.perf_counter() - start
    assert canvas[len(canvas) // 2, :, :3].max() > 50, "nothing was drawn"

    start = time.perf_counter()
    if path.is_dir():
        viewer.dims.set_current_step(0, 300)
    else:
        viewer.scene.camera.zoom = 1 / viewer.layers[0].scale[-1]
    viewer.screenshot(flash=False)
    move_seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    viewer.close()
    return seconds, move_seconds, megabytes


def measure(line: list) -> list[float]:
    return json.loads(subprocess.check_output(line).splitlines()[-1])


def run():
    inputs = {
        f"simulated slide, {SLIDE_SIDE:,}²": make_slide,
        f"simulated micro-CT, {STACK_SIDE:,}³": make_stack,
    }
    with tempfile.TemporaryDirectory() as folder:
        for size, make in inputs.items():
            line = [sys.executable, "-m", "benchmarks.large_images", make(Path(folder))]
            first, _, megabytes = measure(line)
            yield Row("Show a large image", "Python", size, Timing(first, megabytes))
            first, next_view, megabytes = measure([*line, "--drop"])
            yield Row("Drop a large image on the viewer", "widget", size, Timing(first, megabytes))
            yield Row("Zoom in or step a slice", "widget", size, Timing(next_view, megabytes))


if __name__ == "__main__":
    print(json.dumps(show(Path(sys.argv[1]), "--drop" in sys.argv)))
