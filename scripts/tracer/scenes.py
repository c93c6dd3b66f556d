"""Short stacks of slices around one artery, with exact labels, on the network's pixels.

Places in a slice are complex numbers x + iy in mm. Signals are relative to muscle.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from napari_plaque.phantom.artery import BLOOD
from napari_plaque.phantom.body import Body
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.vessel.tracing.network import CONTEXT_MM, PIXEL_MM

SIZE, SLICES, PLANES = 96, 5, 3
AXIS = ((np.arange(SIZE) - (SIZE - 1) / 2) * PIXEL_MM).astype(np.float32)
PLACES = (AXIS + 1j * AXIS[:, None]).astype(np.complex64)


class Scene(NamedTuple):
    """`images` is (contrast, slice, row, column).

    `labels` has pixels of half the size: 1 and 2 are lumen and wall of the main vessel, 3 and 4
    those of its branch. `is_vessel` marks where other vessels may lie. `is_drawn` is false for
    slices that show no lumen: its labels then only say where it would have been.
    """

    images: np.ndarray
    is_dark: np.ndarray
    gap_mm: float
    labels: np.ndarray
    is_vessel: np.ndarray
    is_drawn: np.ndarray


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def direction(rng):
    return np.exp(2j * np.pi * rng.random())


def field(rng, z, across_mm, along_mm):
    """Smooth noise of unit spread at these heights."""
    cells = max(round(SIZE * PIXEL_MM / across_mm), 2)
    at = (z - z.min()) / along_mm + rng.random()
    coarse = rng.standard_normal((int(at.max()) + 2, cells, cells), np.float32)
    low, angle = at.astype(int), (at % 1 * np.pi / 2).astype(np.float32)[:, None, None]
    planes = coarse[low] * np.cos(angle) + coarse[low + 1] * np.sin(angle)
    return np.stack([cv2.resize(p, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC) for p in planes])


def per_plane(values, kind=np.float32):
    return np.asarray(values, dtype=kind).reshape(-1, 1, 1)


def oval(places, center, radius, stretch=1.0, axis=1.0):
    """About how many mm each place lies outside an oval that is stretched along `axis`."""
    offset = (places - per_plane(center, np.complex64)) * np.complex64(np.conj(axis))
    squared = np.square(offset.real / np.float32(stretch)) + np.square(offset.imag)
    return np.sqrt(squared) - per_plane(radius)


def merged(first, second, fillet_mm):
    overlap = np.maximum(fillet_mm - np.abs(first - second), 0)
    return np.minimum(first, second) - overlap**2 / (4 * fillet_mm)


def inside(distance, edge_mm=PIXEL_MM):
    return np.clip(0.5 - distance / np.float32(edge_mm), 0, 1)


def through_slice(share):
    return share.reshape(SLICES, PLANES, SIZE, SIZE).mean(axis=1)


class Fork:
    """A carotid anywhere from the common artery to far along its branches."""

    def __init__(self, rng, z, gap_mm, places, plaque_chance):
        self.z = z
        slant = direction(rng) * min(abs(rng.normal(0, rng.choice([0.12, 0.2, 0.55]))), 4 / gap_mm)
        slant *= min(1, 1.3 / abs(slant))
        bend = (
            direction(rng) * rng.uniform(0, 2.5) * np.sin(z / rng.uniform(7, 18) + rng.normal(0, 3))
        )
        self.course = slant * z + bend - bend.mean()
        common, internal, external = rng.uniform((2.4, 1.5, 1.2), (4.3, 3.1, 2.6))
        divider = rng.choice(
            [rng.normal(0, 1.3 * gap_mm), 60, -rng.uniform(5, 40)], p=(0.55, 0.17, 0.28)
        )
        height, length = z - divider, rng.uniform(2.5, 8)
        radius = common + (internal - common) * (0.5 + 0.5 * np.tanh((height - 3) / 7))
        radius = radius + rng.uniform(0, 1.2) * np.exp(-(((height + 1) / 7) ** 2))
        self.in_bulb = np.exp(-(((height - 1) / 8) ** 2))
        spread = rng.uniform(1.08, rng.choice([1.8, 2.6]))
        apart = spread / (1 + (spread - 1) * np.exp(-height / length))
        heading = direction(rng) * np.exp(1j * rng.normal(0, 0.025) * z)
        apart = heading * apart * (radius + external + 0.4)
        self.main = (
            self.course - 0.35 * (apart - apart.mean()) - rng.uniform(0.2, 0.6) * apart.mean()
        )
        self.branch, self.radius, self.external = self.main + apart, radius, external
        self.wall_mm = thin = rng.uniform(0.55, 1.4)

        has_plaque = rng.random() < plaque_chance
        along = (z - rng.normal(0, 1.5 * gap_mm)) / rng.uniform(4, 14)
        load = has_plaque * rng.uniform(0.5, 6.5) * np.exp(-(along**2))
        side = direction(rng) * np.exp(1j * rng.normal(0, 0.04) * z)
        inward, eccentric = rng.uniform(0.2, 1), rng.uniform(0.25, 0.5)
        narrowed = np.maximum(radius - inward * (1 - eccentric) * load, rng.uniform(0.55, 1.2))
        self.center = self.main - inward * eccentric * load * side
        self.outer_center = self.center + eccentric * load * side
        self.outer_radius = narrowed + thin + (1 - eccentric) * load
        self.narrowed = narrowed
        stretch = np.hypot(1, abs(slant)) * rng.uniform(1, 1.12)
        shape = stretch, slant / abs(slant)
        main = oval(places, self.center, narrowed, *shape)
        if has_plaque and rng.random() < 0.4:
            bulge = self.center + side * (narrowed + 5 - np.minimum(0.2 * load, 0.6 * narrowed))
            main = -merged(-main, oval(places, bulge, 5), 0.8)
        branch = oval(places, self.branch, external, rng.uniform(1, 1.3), heading[0])
        self.lumen = merged(main, branch, rng.uniform(0.3, 1.2))
        outer = oval(places, self.outer_center, self.outer_radius, *shape)
        outer = merged(outer, branch - thin * rng.uniform(0.75, 1), rng.uniform(0.4, 2))
        self.outer = np.minimum(outer, self.lumen - 0.45)
        self.to_branch = branch - main

    def labels(self):
        lumen, outer, branch = (
            np.stack([cv2.resize(p, None, fx=2, fy=2) for p in distance[PLANES // 2 :: PLANES]]) < 0
            for distance in (self.lumen, self.outer, self.to_branch)
        )
        return (outer * (2 - lumen + 2 * branch)).astype(np.uint8)

    def neighbor(self, rng, places):
        """A vein, node or other artery, which often touches this one: its distance and wall."""
        is_artery = rng.random() < 0.4
        radius = rng.uniform(0.8, 3.2) if is_artery else rng.uniform(1.2, 6)
        wall = self.wall_mm * rng.uniform(0.5, 1) if is_artery else rng.uniform(0, 0.6)
        center, reach = (
            (self.outer_center, self.outer_radius)
            if rng.random() < 0.65
            else (self.branch, self.external + self.wall_mm)
        )
        bearing = direction(rng) * np.exp(1j * rng.normal(0, 0.02) * self.z)
        gap = rng.choice([0, 2, 6]) * np.abs(rng.random() + rng.normal(0, 0.04) * self.z)
        center = center + bearing * (reach + radius + gap - rng.uniform(0, 0.6))
        stretch = rng.uniform(1, 1.15 if is_artery else 1.9)
        radius = radius * np.exp(rng.normal(0, 0.008) * self.z)
        lumen = oval(places, center, radius, stretch, 1j * bearing[0] * np.exp(0.3j * rng.normal()))
        # An artery dents what lies against it.
        return -merged(-lumen, self.outer - rng.uniform(-0.2, 0.3), 1.0), wall, is_artery

    def twig(self, rng, places):
        """A small side branch of the external carotid, which is not to be traced."""
        beyond = (self.z - rng.uniform(self.z.min() - 3, self.z.max())) * rng.choice([-1, 1])
        heading, slope = direction(rng), log_uniform(rng, 0.3, 2.5)
        center = self.branch + heading * slope * beyond.clip(min=0)
        return oval(places, center, rng.uniform(0.6, 1.3), np.hypot(1, slope), heading)


def surroundings(rng, backgrounds, z):
    """A function that gives them in one more contrast each time it is called."""
    real = backgrounds[rng.integers(len(backgrounds))].cut(rng, z, SIZE, PIXEL_MM)
    regions = [
        field(rng, z, rng.uniform(4, 16), rng.uniform(10, 40)) + 0.25 * field(rng, z, 2.5, 8)
        for _ in range(rng.integers(0, 4))
    ]
    regions = [inside(rng.uniform(-0.2, 1.3) - each, rng.uniform(0.1, 0.4)) for each in regions]
    fascia = inside(np.abs(field(rng, z, rng.uniform(4, 10), 20)) - 0.06, 0.2)
    mixed = rng.choice([0, 1, 1, rng.random()])
    muscle_only = rng.random() < 0.2

    def contrast(fat):
        image = real ** np.float32(rng.uniform(0.5, 1.5))
        if rng.random() < 0.3:
            knots = log_uniform(rng, 0.3, 2.5, 5)
            image = np.interp(real, (0, 0.6, 1, 1.5, 3), knots).astype(np.float32)
        image = 1 + np.float32(0.15 if muscle_only else max(mixed, 0.3)) * (
            image / image.mean() - 1
        )
        for share in regions:
            level = fat if rng.random() < 0.5 else log_uniform(rng, 0.15, 2)
            image += share * (np.float32(level) * (0.7 + 0.3 * image) - image)
        return image + fascia * np.float32(rng.random()) * (
            np.float32(rng.choice([0.2, fat])) - image
        )

    return contrast


def scanned(rng, image, z, resolution_mm, pixel_mm, noise):
    """Ghosts, a saturation band, shading, limited k-space, noise and the file's own pixels."""
    if rng.random() < 0.2:
        ghost = np.roll(image, rng.integers(8, 40), axis=rng.integers(1, 3))
        image = image + np.float32(rng.uniform(-0.2, 0.2)) * (ghost - ghost.mean())
    across = (PLACES * np.complex64(direction(rng))).real
    if rng.random() < 0.15:
        band = inside(rng.uniform(-2, 18) - across, rng.uniform(2, 12))
        image = image * (1 - np.float32(rng.uniform(0.5, 0.95)) * band)
    if rng.random() < 0.08:
        wrapped = inside(
            rng.uniform(-8, 12) + 5 * field(rng, z, 20, 6) - across, rng.uniform(3, 14)
        )
        image = image + np.float32(rng.uniform(0.5, 2.5)) * wrapped
    image = image * np.exp(np.float32(rng.uniform(0, 0.025)) * across)
    spectrum = fft.fft2(image.astype(np.complex64))
    spectrum += rng.standard_normal((SLICES, SIZE, 2 * SIZE), np.float32).view(np.complex64) * (
        np.float32(noise * SIZE * max(resolution_mm / PIXEL_MM, 1))
    )
    reach = np.abs(fft.fftfreq(SIZE, PIXEL_MM)) * 2 * resolution_mm
    rows, columns = (
        ((reach * k <= 1) * np.exp(-rng.uniform(0, 0.8) * reach**2)).astype(np.float32)
        for k in (1, rng.uniform(1, 1.25))
    )
    image = np.abs(fft.ifft2(spectrum * (rows[:, None] * columns)))
    if pixel_mm > PIXEL_MM:
        for size in (round(SIZE * PIXEL_MM / pixel_mm), SIZE):
            image = np.stack(
                [cv2.resize(p, (size, size), interpolation=cv2.INTER_CUBIC) for p in image]
            )
    return image


def drawn_scene(rng, backgrounds, bright_fat=False):
    """A random artery among other vessels, in real surroundings, in one to five contrasts.

    With `bright_fat`, no contrast suppresses the fat around it, which then outshines the wall.
    """
    is_dark = np.array([rng.random() < (0.85 if bright_fat else 0.55)])
    if rng.random() < (0.5 if bright_fat else 0.3):
        mostly_dark = is_dark[0] or rng.random() < 0.5
        is_dark = np.append(is_dark, rng.random(rng.integers(1, 5)) < 0.75 * mostly_dark)
    gap_mm = rng.uniform(1.3, 2.6) if rng.random() < 0.45 else rng.uniform(2.6, 7.5)
    thickness = gap_mm * rng.uniform(0.25 if gap_mm < 2.6 else 0.6, 1)
    z = (np.arange(SLICES) - SLICES // 2) * gap_mm
    planes = (z[:, None] + thickness * (np.arange(PLANES) - PLANES // 2) / PLANES).ravel()
    places = PLACES + np.float32(rng.uniform(0, 0.3)) * (
        field(rng, planes, 4, 8) + 1j * field(rng, planes, 4, 8)
    )
    fork = Fork(rng, planes, gap_mm, places, plaque_chance=0.5 if is_dark.any() else 0.15)
    # Some arteries end within the stack, blocked or out of sight, and some are not there at all.
    is_drawn = np.arange(SLICES) < rng.choice([SLICES, 0, 2, 3], p=(0.88, 0.03, 0.04, 0.05))
    is_open, is_shown = per_plane(is_drawn), per_plane(is_drawn | (rng.random() < 0.25))
    middle = slice(PLANES // 2, None, PLANES)

    def share(distance):
        return through_slice(inside(distance))

    neighbors = [fork.neighbor(rng, places) for _ in range(rng.integers(0, 5))]
    neighbors = [(share(to), share(to - wall), kind) for to, wall, kind in neighbors]
    rough = field(rng, z, rng.uniform(2.5, 8), 12)
    sheath = inside(
        fork.outer[middle] - rng.uniform(-1, 3.5) + np.float32(rng.uniform(0.3, 2)) * rough
    )
    lumen, outer = share(fork.lumen) * is_open, share(fork.outer) * is_shown
    rim = outer - share(fork.outer + 0.35) * is_shown
    twig = share(fork.twig(rng, places)) * (1 - lumen) * is_open * (rng.random() < 0.35)
    in_plaque = inside(fork.lumen - fork.outer - 1.7, -0.6) * inside(fork.outer + 0.3)
    deposits = [
        is_shown
        * through_slice(
            in_plaque
            * inside(rng.uniform(*cut) - field(rng, planes, size, 6), 0.3)
            * inside(rng.uniform(*cap) - fork.lumen)
        )
        for cut, size, cap in (
            ((-1, 1), 5, (0.2, 1)),
            ((0.3, 2), 3, (0, 1)),
            ((0.4, 2), 2.5, (-0.5, 1.5)),
        )
    ]
    eddy_center = fork.center + direction(rng) * fork.narrowed * rng.uniform(0.6, 1.3)
    eddy = oval(places[middle], eddy_center[middle], fork.narrowed[middle] * rng.uniform(0.5, 1.1))
    eddy = inside(eddy, rng.uniform(1, 3)) * per_plane(np.exp(-(((z - rng.normal(0, 6)) / 8) ** 2)))
    # Blood lingers in the bulb, on the side away from the external carotid.
    bulb = inside(rng.uniform(0, 4) - fork.to_branch[middle], 3) * per_plane(fork.in_bulb[middle])
    depth = (-fork.lumen[middle] / per_plane(fork.narrowed[middle])).clip(0, 1)
    swirl, grain = field(rng, z, rng.uniform(1.5, 3.5), 4), field(rng, z, 1.6, 4)
    around = surroundings(rng, backgrounds, z)
    resolution_mm = rng.uniform(0.45, 0.8) if rng.random() < 0.55 else rng.uniform(0.8, 1.15)
    pixel_mm = resolution_mm * rng.choice([0.5, 0.9])
    noise = log_uniform(rng, 0.02, 0.22)

    def contrast(dark):
        def level(low, high):
            return np.float32(log_uniform(rng, low, high))

        def sometimes(chance, high):
            return np.float32(rng.uniform(0, high) * (rng.random() < chance))

        fat = level(0.3, 0.9) if rng.random() < 0.55 else level(1.2, 3.5)
        if bright_fat:
            fat = level(1.4, 3)
        image = around(fat)
        image += sheath * (fat * (1 + sometimes(0.7, 0.25) * grain) - image)
        if dark:
            wall = level(0.8, 0.8 * fat if bright_fat else 2.0)
            blood = np.float32(rng.uniform(0.02, 0.35))
            flow = blood + (wall - blood) * (
                sometimes(0.45, 0.85) * eddy
                + sometimes(0.35, 0.9) * bulb
                + sometimes(0.25, 0.4) * (1 - depth) ** 3
                + sometimes(0.2, 0.5) * depth**4
                + sometimes(0.3, 0.2) * swirl.clip(min=0)
            ).clip(max=0.85)
        else:
            blood = level(1.05, 4.2)
            wall = min(level(0.3, 1.3), 0.7 * blood)
            inflow = np.exp(sometimes(0.5, 0.25) * per_plane(rng.normal(size=SLICES)))
            flow = 0.8 + (blood - 0.8) * inflow * (
                1
                - sometimes(0.4, 0.8) * eddy
                - sometimes(0.3, 0.7) * bulb
                - sometimes(0.4, 0.6) * (1 - depth) ** 2
                - sometimes(0.3, 0.8) * depth**3
                - sometimes(0.45, 0.5) * swirl.clip(min=0)
            ).clip(min=0.15)
        for other, its_outer, is_artery in neighbors:
            alike = is_artery or rng.random() < 0.45
            signal = blood * level(0.75, 1.25) if alike else level(0.25, 2.8)
            signal = signal * (1 + sometimes(0.4, 0.25) * swirl)
            image = image * (1 - its_outer) + (its_outer - other) * wall + other * signal
        tissue = wall * (1 + sometimes(0.8, 0.18) * grain)
        image = image * (1 - outer) + (outer - lumen) * tissue + lumen * flow
        image -= rim * tissue * sometimes(0.3, 0.7)
        for part, (low, high) in zip(deposits, ((0.55, 1.4), (1.1, 2.2), (0.12, 0.5)), strict=True):
            image += part * (wall * level(low, high) - image)
        image += twig * (blood - image)
        return scanned(rng, image.clip(min=0), z, resolution_mm, pixel_mm, noise * level(0.7, 1.4))

    images = np.stack([contrast(dark) for dark in is_dark])
    is_vessel = sum((each[1] for each in neighbors), twig) > 0
    return Scene(images.astype(np.float16), is_dark, gap_mm, fork.labels(), is_vessel, is_drawn)


def phantom_scene(rng, anatomy="plaque"):
    """One side of a simulated neck in all six contrasts, aligned by their true shifts."""
    seed, side = int(rng.integers(1_000_000, 2_000_000)), str(rng.choice(["left", "right"]))
    scanner = Scanner.random(seed) if rng.random() < 0.6 else Scanner()
    step = max(round(CONTEXT_MM / scanner.slice_mm), 1)
    pixels = round(SIZE * PIXEL_MM / scanner.pixel_mm)
    neck = simulate_neck(
        seed, pixels=pixels, slices=9 * step, sides=[side], anatomy=anatomy, scanner=scanner
    )
    grid, zoom = neck.vessel.grid, PIXEL_MM / scanner.pixel_mm
    first = (pixels - 1) / 2 - zoom * (SIZE - 1) / 2

    def aligned(name, index):
        row, column = first + neck.shifts_mm[side][name][index] / scanner.pixel_mm
        return cv2.warpAffine(
            neck.images[name].data[index].astype(np.float32) / scanner.gain,
            np.array([[zoom, 0, column], [0, zoom, row]]),
            (SIZE, SIZE),
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    slices = range(0, grid.shape[0], step)
    images = np.array([[aligned(name, index) for index in slices] for name in neck.images])
    middles = grid.map_indices_to_patient(
        [(at, (pixels - 1) / 2, (pixels - 1) / 2) for at in slices]
    )
    fine = (np.arange(2 * SIZE) - SIZE + 0.5) * PIXEL_MM / 2
    z, y, x = np.ix_(middles[:, 2], middles[0, 1] + fine, middles[0, 0] + fine)
    artery = Body.random(seed, anatomy).arteries[side]
    tissue, section = artery.labels(z, y, x), artery.section(z)
    branch = section.branch_lumen.distance(y, x) < section.lumen.distance(y, x)
    labels = ((tissue > 0) * (2 - (tissue == BLOOD) + 2 * branch)).astype(np.uint8)
    is_dark = np.array([name != "TOF" for name in neck.images])
    is_vessel = images[0] < 0.5 * images[0].mean()
    return Scene(
        images.astype(np.float16),
        is_dark,
        step * scanner.slice_mm,
        labels,
        is_vessel,
        np.ones(len(labels), dtype=bool),
    )
