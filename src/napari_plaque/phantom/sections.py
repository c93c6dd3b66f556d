"""Stained sections: shrunk, warped, turned, and sometimes mirrored, torn or lost."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from contourpy import contour_generator
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.progress import Progress
from napari_plaque.phantom.artery import BLOOD
from napari_plaque.phantom.block import CLICK_MM, Block, Photograph, as_picture, lattice, turning
from napari_plaque.phantom.excised import three_tissues
from napari_plaque.phantom.plaque import CORE
from napari_plaque.phantom.randomness import Texture, stream

SPACING_MM = 1.0
SLIDE_MM = 14.0
WARP_MM = 0.2
CUT_ERROR_MM = 0.04
DRAWING_ERROR_MM = 0.03
MIRRORED, TORN, LOST = 0.25, 0.15, 0.08
MARKS_PER_SECTION = 5
# Absorbance in red, green and blue, after Elastica van Gieson. Calcium has been dissolved out.
_STAIN = {
    "fibrous": (0.3, 0.95, 0.7),
    "necrotic core": (0.18, 0.36, 0.5),
    "calcification": (0.2, 0.3, 0.22),
    "loose matrix": (0.2, 0.55, 0.42),
    "hemorrhage": (0.22, 0.5, 0.85),
}


@dataclass(frozen=True, eq=False)
class Mounting:
    """How a cut lies on its slide. A tear opens along the ray from the middle at `tear_angle`."""

    matrix: Floats
    middle: Floats
    warp: Texture
    tear_angle: float
    tear_width: float

    def to_face(self, pixels: Floats) -> tuple[Floats, Mask]:
        """Millimeters on the block's face, and which of the pixels lie in the tear."""
        x, y = np.moveaxis((pixels - self.middle) @ self.matrix.T, -1, 0)
        ray = x + 1j * y
        aside = np.angle(ray * np.exp(-1j * self.tear_angle))
        opening = self.tear_width / 2 * np.minimum(np.abs(ray) / 2, 1)
        fading = np.exp(-np.maximum(np.abs(aside) - opening, 0) / 0.6)
        ray = ray * np.exp(-1j * aside.clip(-opening, opening) * fading)
        flat = np.stack([0 * x, ray.imag, ray.real]).reshape(3, -1).astype(np.float32)
        bend = WARP_MM * self.warp.at(flat).T.reshape(pixels.shape)
        return np.stack([ray.real, ray.imag], axis=-1) + bend, np.abs(aside) < opening


@dataclass(frozen=True, eq=False)
class SimulatedSection:
    """Outlines and landmarks are x, y in pixels, by name. `labels` are the exact tissues."""

    name: str
    picture: Array
    pixel_mm: float
    labels: LabelArray
    outlines: dict[str, shapely.Geometry]
    landmarks: dict[str, Floats]
    photograph: Photograph
    block: Block
    depth_mm: float
    mounting: Mounting

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.mounting.matrix) < 0)

    @property
    def torn(self) -> bool:
        return self.mounting.tear_width > 0

    def locate(self, pixels: ArrayLike) -> Floats:
        """The exact patient (x, y, z) of pixels (x, y)."""
        face, _ = self.mounting.to_face(np.asarray(pixels, dtype=float))
        return self.block.on_cut(face, self.depth_mm)

    def interior(self, count: int = 400) -> Floats:
        """Pixels (x, y) spread evenly through the wall."""
        wall = np.argwhere(self.labels > 0)[:, ::-1]
        return np.asarray(wall[np.linspace(0, len(wall) - 1, count).astype(int)], dtype=float)


def cut_sections(
    block: Block, count: int, pixel_mm: float, progress: Progress
) -> list[SimulatedSection]:
    """`count` cuts, of which the first and the last are never lost."""
    sections = []
    for number, _ in progress.each(range(count)):
        rng = stream(block.specimen.seed, "section", str(number))
        depth = SPACING_MM * (number - (count - 1) / 2) + rng.normal(0, CUT_ERROR_MM)
        if rng.random() >= LOST or number in (0, count - 1):
            sections.append(_section(f"{number + 1:02}", block, depth, pixel_mm, rng))
    return sections


def _section(
    name: str, block: Block, depth_mm: float, pixel_mm: float, rng: Generator
) -> SimulatedSection:
    pixels = lattice(round(SLIDE_MM / pixel_mm))
    mounting = _mount(len(pixels), pixel_mm, rng)
    face, gap = mounting.to_face(pixels)
    x, y, z = np.moveaxis(block.on_cut(face, depth_mm), -1, 0).astype(np.float32)
    stain = block.specimen.appearance(_STAIN, "stain", 0.8)
    labels, absorbance = block.specimen.draw(stain, np.zeros(3), z, y, x)
    grain = ndimage.gaussian_filter(rng.standard_normal(gap.shape, np.float32), 1.2)
    absorbance *= ~gap * np.exp(0.7 * grain + rng.normal(0, 0.15))
    colors = 243 * np.exp(-ndimage.gaussian_filter(absorbance, (0, 0.6, 0.6)))
    tissues = three_tissues(labels)
    drawn = {"wall": labels > 0, "lumen": labels == BLOOD, "necrotic core": tissues == CORE}
    outlines = {part: _draw_around(mask, pixel_mm, rng) for part, mask in drawn.items()}
    tissues[gap] = 0
    wall = np.argwhere(tissues > 0)
    chosen = wall[rng.choice(len(wall), MARKS_PER_SECTION, replace=False)]
    spots = {f"{name}-{number + 1}": tuple(at) for number, at in enumerate(chosen)}
    slip = CLICK_MM / 2 / pixel_mm
    return SimulatedSection(
        name=name,
        picture=as_picture(colors),
        pixel_mm=pixel_mm,
        labels=tissues,
        outlines={part: shape for part, shape in outlines.items() if not shape.is_empty},
        landmarks={mark: pixels[at] + rng.normal(0, slip, 2) for mark, at in spots.items()},
        photograph=block.photograph(depth_mm, {mark: face[at] for mark, at in spots.items()}, rng),
        block=block,
        depth_mm=depth_mm,
        mounting=mounting,
    )


def _mount(pixels: int, pixel_mm: float, rng: Generator) -> Mounting:
    # The knife compresses a section along its stroke.
    squeeze = np.diag([rng.uniform(0.93, 1), 1]) * rng.uniform(0.98, 1)
    mirror = np.diag([-1 if rng.random() < MIRRORED else 1, 1])
    to_slide = turning(rng.uniform(0, 2 * np.pi)) @ mirror @ squeeze / pixel_mm
    whole = Mounting(
        np.linalg.inv(to_slide),
        (pixels - 1) / 2 + rng.uniform(-0.4, 0.4, 2) / pixel_mm,
        Texture.random(rng, (1.0, 3.0, 3.0), fields=2),
        rng.uniform(-np.pi, np.pi),
        rng.uniform(0.06, 0.16),
    )
    return whole if rng.random() < TORN else replace(whole, tear_width=0.0)


def _draw_around(mask: Mask, pixel_mm: float, rng: Generator) -> shapely.Geometry:
    """An outline by a slightly unsteady hand, which leaves out specks."""
    field = np.pad(ndimage.gaussian_filter(mask.astype(np.float32), 0.05 / pixel_mm), 1)
    hand = Texture.random(rng, (1.0, 0.8 / pixel_mm, 0.8 / pixel_mm), fields=2)
    area = shapely.Polygon()
    for line in contour_generator(z=field).lines(0.5):
        ring = np.asarray(line) - 1
        ring += DRAWING_ERROR_MM / pixel_mm * hand.at(np.vstack([0 * ring[:, 0], ring.T])).T
        part = shapely.Polygon(ring).buffer(0).simplify(0.3)
        if part.area * pixel_mm**2 > 0.03:
            area ^= part
    return shapely.set_precision(area, 0.1)
