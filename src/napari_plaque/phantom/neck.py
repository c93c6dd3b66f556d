"""A simulated multi-contrast scan of the neck, with its exact truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from scipy.fft import next_fast_len

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.phantom.acquisition import acquire
from napari_plaque.phantom.artery import BLOOD, Artery, vessel_mask
from napari_plaque.phantom.body import SIDES, Anatomy, Body
from napari_plaque.phantom.canvas import Canvas, axes, draw_artery
from napari_plaque.phantom.coils import coil_profile
from napari_plaque.phantom.motion import Motion, move_sides
from napari_plaque.phantom.plaque import CORE, HEMORRHAGE
from napari_plaque.phantom.randomness import stream
from napari_plaque.phantom.scanner import Scanner
from napari_plaque.phantom.signals import CONTRASTS, Signals, simulated_contrasts

__all__ = ["Neck", "Scanner", "simulate_neck"]

WHOLE_NECK_MM = 160.0
# Motion and ringing wrap around the edges, so a margin is drawn, faded out and then cut off.
MARGIN_MM = 10.0
BAND_FROM_ARTERY_MM = 10.0
GHOST_MM = 11.0
MAX_VOXELS = 64 * 512 * 512
DEFAULT_SCANNER = Scanner()


@dataclass(frozen=True, eq=False)
class Neck:
    """Images and truth on one axial grid. The masks show the anatomy where it lies in T1.

    `shifts_mm[side][contrast]` holds a (row, column) pair for each slice: where that artery lies
    in that contrast. `lumen_points[side]` is a patient (x, y, z) in the common carotid.
    """

    images: dict[str, Volume]
    vessel: Volume
    truth: Volume
    shifts_mm: dict[str, dict[str, Floats]]
    bias: Volume
    lumen_points: dict[str, Floats]


def simulate_neck(
    seed: int,
    *,
    slices: int = 10,
    pixels: int = 512,
    contrasts: Sequence[str] = CONTRASTS,
    sides: Sequence[str] = tuple(SIDES),
    hemorrhage: bool = True,
    anatomy: Anatomy = "plaque",
    scanner: Scanner = DEFAULT_SCANNER,
    progress: Progress = SILENT,
) -> Neck:
    """Simulate a scan of the neck.

    Args:
        seed: Stands for the subject.
        slices: Axial slices around the bifurcations.
        pixels: Rows and columns. Fewer cut out the part around the arteries of `sides`.
        contrasts: Any of T1, T2, PD, TOF, CET1 and MPRAGE.
        sides: The arteries that are labeled.
        hemorrhage: Without it, hemorrhage still shows in the images but is labeled necrotic core.
        anatomy: "plaque" on both sides, "healthy", or "varied": winding arteries that may be
            healthy or tightly narrowed, with veins that touch and resemble them.
        scanner: The voxels, noise and artifacts.
        progress: Hears how far the work is, and can cancel it.
    """
    contrasts = simulated_contrasts(contrasts)
    _check(slices, pixels, sides)
    if anatomy not in get_args(Anatomy):
        raise PlaqueError(f"Choose the anatomy from {', '.join(get_args(Anatomy))}, not {anatomy}.")
    body = Body.random(seed, anatomy)
    arteries = {side: body.arteries[side] for side in sides}
    grid = _field_of_view(list(arteries.values()), slices, pixels, scanner)
    motions = {
        side: {name: Motion.random(seed, side, name, slices, scanner) for name in contrasts}
        for side in SIDES
    }
    images, bias = _scan(body, grid, contrasts, motions, scanner, progress)
    labels = _label(list(arteries.values()), grid)
    truth = np.where(labels == BLOOD, 0, labels)
    if not hemorrhage:
        truth[truth == HEMORRHAGE] = CORE
    progress.report(1)
    return Neck(
        images=images,
        vessel=Volume(vessel_mask(labels), grid),
        truth=Volume(truth, grid),
        shifts_mm={
            side: {name: motion.shifts_mm for name, motion in motions[side].items()}
            for side in sides
        },
        bias=bias,
        lumen_points={side: _lumen_point(artery, grid) for side, artery in arteries.items()},
    )


def _check(slices: int, pixels: int, sides: Sequence[str]) -> None:
    if not sides or not set(sides) <= set(SIDES):
        raise PlaqueError(f"Cannot simulate the sides {list(sides)}. Choose right, left or both.")
    if not (1 <= slices <= 200 and 32 <= pixels <= 1024 and slices * pixels**2 <= MAX_VOXELS):
        raise PlaqueError(
            f"Cannot simulate {slices} slices of {pixels} pixels. Choose 1 to 200 slices of "
            "32 to 1024 pixels, and no more voxels than 64 slices of 512 pixels hold."
        )


def _field_of_view(arteries: list[Artery], slices: int, pixels: int, scanner: Scanner) -> Grid:
    """A cut-out of the whole neck's grid, as near to centered on the arteries as fits in it."""
    pixel_mm, slice_mm = scanner.pixel_mm, scanner.slice_mm
    middle = np.mean([artery.position for artery in arteries])
    slack = max(WHOLE_NECK_MM - pixels * pixel_mm, 0) / 2
    center = np.clip([middle.real, middle.imag], -slack, slack)
    x, y = (np.round(center / pixel_mm) - pixels // 2 + 0.5) * pixel_mm
    origin = x, y, -(slices - 1) / 2 * slice_mm
    return Grid.axial((slices, pixels, pixels), (slice_mm, pixel_mm, pixel_mm), origin)


def _scan(
    body: Body,
    grid: Grid,
    contrasts: Sequence[str],
    motions: dict[str, dict[str, Motion]],
    scanner: Scanner,
    progress: Progress,
) -> tuple[dict[str, Volume], Volume]:
    """The images and the coil profile. The anatomy moves; the coils stay where they are."""
    slices, pixels, _ = grid.shape
    margin = int(np.ceil(MARGIN_MM / scanner.pixel_mm))
    wide = slice(-margin, next_fast_len(pixels + 2 * margin, real=True) - margin)
    kept = slice(margin, margin + pixels)
    canvas = Canvas.blank(grid.crop((slice(0, slices), wide, wide)), len(contrasts))
    signals = Signals.random(body.seed, contrasts, scanner)
    body.draw(canvas, signals, progress.part(0, 0.35, "Drawing the neck"))
    for side, step in progress.part(0.35, 0.5).each(SIDES):
        lifts = np.array([motion.lift_mm for motion in motions[side].values()])
        draw_artery(canvas, body.arteries[side], signals, lifts, step)
    bias = coil_profile(body, scanner.coil_falloff, canvas.z, canvas.y, canvas.x)
    to_edge = np.minimum(np.arange(len(canvas.x)), np.arange(len(canvas.x))[::-1])
    fade = np.sin(np.pi / 2 * np.minimum(to_edge / margin, 1), dtype=np.float32) ** 2
    received = bias * np.outer(fade, fade)
    if scanner.saturation:
        front = min(artery.position.imag for artery in body.arteries.values()) - BAND_FROM_ARTERY_MM
        received *= 1 - scanner.saturation * np.clip(0.5 + (front - canvas.y[:, None]) / 6, 0, 1)
    ghost_pixels = round(GHOST_MM / scanner.pixel_mm)
    images = {}
    for name, step in progress.part(0.5, 0.95, "Scanning").each(contrasts):
        rng = stream(body.seed, "noise", name)
        right, left = (motions[side][name].shifts_mm for side in SIDES)
        data = np.empty(grid.shape, dtype=np.int16)
        for index, image in enumerate(canvas.values[contrasts.index(name)]):
            step.report(index / slices)
            moved = move_sides(image, canvas, right[index], left[index])
            if scanner.ghost:
                # Pulsation repeats each structure along the phase direction, with changing sign.
                ghost = np.roll(moved - np.median(moved), ghost_pixels, axis=0)
                moved += scanner.ghost * rng.uniform(-1, 1) * ghost
            data[index] = acquire(moved * received[index], scanner, rng)[kept, kept]
        images[name] = Volume(data, grid)
    return images, Volume(bias[:, kept, kept].copy(), grid)


def _label(arteries: list[Artery], grid: Grid) -> LabelArray:
    """What lies at the center of each voxel, as a thin section would show it."""
    labels = np.zeros(grid.shape, dtype=np.uint8)
    frame = Canvas.blank(grid, contrasts=0)
    for artery in arteries:
        rows, columns = frame.window(artery.bounds(frame.z))
        labels[:, rows, columns] |= artery.labels(*np.ix_(frame.z, frame.y[rows], frame.x[columns]))
    return labels


def _lumen_point(artery: Artery, grid: Grid) -> Floats:
    """The middle of the lumen in the lowest slice, which lies below the flow divider."""
    z = axes(grid)[0][:1]
    center = artery.section(z).lumen.center[0]
    return np.array([center.real, center.imag, z[0]], dtype=float)
