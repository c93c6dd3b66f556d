"""Closed 3D surfaces of the lumen, the wall and each tissue."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.tissues import LUMEN, VESSEL_COLORS, WALL, Tissues, rgb, tissue_colors
from napari_plaque.core.windows import window_start
from napari_plaque.vessel.arteries import Artery

_LIGHT = np.array([0.36, 0.8, 0.48])


class Surface(NamedTuple):
    """`vertices` are (slice, row, column) on the artery's grid; `faces` are triangles of them."""

    name: str
    color: str
    vertices: Floats
    faces: Array

    def lit_colors(self, spacing: Floats) -> Floats:
        """Each vertex's (red, green, blue) from 0 to 1, under lights in front and behind."""
        corners = (self.vertices * spacing)[self.faces]
        facing = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        normals = np.zeros(self.vertices.shape)
        np.add.at(normals, self.faces, facing[:, None])
        lit = np.abs(normals @ _LIGHT) / np.linalg.norm(normals, axis=1).clip(min=1e-12)
        return np.outer(0.45 + 0.55 * lit.clip(max=1), rgb(self.color)) / 255


def build_surfaces(artery: Artery, labels: LabelArray | None, tissues: Tissues) -> list[Surface]:
    """`labels` lie on the whole grid. "wall" is its outer surface. What is absent is left out."""
    solid = ndimage.binary_fill_holes(artery.labels, ndimage.generate_binary_structure(2, 1)[None])
    masks = [
        ("lumen", VESSEL_COLORS[LUMEN], solid & ~artery.wall),
        ("wall", VESSEL_COLORS[WALL], solid & artery.wall.any()),
    ]
    if labels is not None:
        colors = tissue_colors(tissues)
        within = labels[artery.window] * artery.wall
        masks += [(name, colors[label], within == label) for label, name in tissues.items()]
    start = window_start(artery.window)
    return [Surface(name, color, *_mesh(mask, start)) for name, color, mask in masks if mask.any()]


def _mesh(mask: Mask, start: Array) -> tuple[Floats, Array]:
    from skimage.measure import marching_cubes

    padded = np.pad(mask, ((1, 1), (2, 2), (2, 2)))
    blurred = ndimage.gaussian_filter(padded.astype(np.float32), (0, 1, 1))
    field = np.where(padded, blurred.clip(min=0.55), blurred.clip(max=0.45))
    vertices, faces, _, _ = marching_cubes(field, 0.5)
    return vertices + start - (1, 2, 2), faces
