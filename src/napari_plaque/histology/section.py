"""A picture of a cut as the registration sees it. Places are (x, y) in its full-size pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import cv2
import numpy as np
import shapely

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.interpolation import nearest
from napari_plaque.core.polygons import fill_ring
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.histology.find_vessel import (
    Found,
    find_vessel,
    locate_tissue,
    mend_tears,
    stain_density,
)
from napari_plaque.register.engine import Raster, Transform

Area: TypeAlias = shapely.Geometry
# Pixels across the vessel in the working copy.
WORKING_PIXELS = 160
# A hole has less than this share of the stain of dense tissue.
_HOLE = 0.1
# A picture this many times as wide as its tissue is cropped.
_WIDE_GLASS = 2.0


class NoTissue(PlaqueError):
    """A picture on which there is nothing to register."""


@dataclass(frozen=True, eq=False)
class SectionImage:
    """`overview` is a reduced copy of the picture. Outlines that are None are found in it."""

    overview: Raster
    wall: Area | None = None
    lumen: Area | None = None

    @cached_property
    def density(self) -> Raster:
        """How much stain there is, around the vessel only."""
        low, high = np.reshape(self.wall.bounds, (2, 2)) if self.wall else self._found_box
        margin = 0.15 * float((high - low).max())
        whole = self._close_up.like(self._density)
        pixel = float((high - low).max()) / WORKING_PIXELS
        return whole.crop(np.array([low - margin, high + margin])).resized(pixel)

    @cached_property
    def vessel(self) -> LabelArray:
        """Lumen and wall on the raster of `density`."""
        if self.wall is None:
            labels = self._found_labels
            if self.lumen is not None:
                labels = np.where(labels > 0, WALL, 0).astype(np.uint8)
        else:
            labels = np.where(fill(self.wall, self.density) | self._hole, WALL, 0).astype(np.uint8)
            if self.lumen is None and self._hole.any():
                labels[self._hole] = LUMEN
            elif self.lumen is None:
                within = fill(self.wall.convex_hull, self.density)
                labels[within & (self._found_labels == LUMEN)] = LUMEN
        if self.lumen is not None:
            labels[fill(self.lumen, self.density)] = LUMEN
        if np.count_nonzero(labels == WALL) < 50:
            raise NoTissue("its outlines leave no wall on the picture, so draw them again")
        return labels

    @cached_property
    def mended(self) -> LabelArray:
        """As the vessel was before it tore."""
        return mend_tears(self.vessel)

    @cached_property
    def holes(self) -> Mask:
        """Wall on which there is no stain."""
        stain, wall = self.density.data, self.vessel == WALL
        return np.asarray(wall & (stain < _HOLE * np.percentile(stain, 95)))

    @property
    def lumen_uncertain(self) -> bool:
        """Whether nobody has drawn the lumen, and the picture shows none or an open one."""
        if self.lumen is not None or self._hole.any():
            return False
        return self._search.open_lumen or not (self.vessel == LUMEN).any()

    @cached_property
    def distances(self) -> tuple[Raster, Raster]:
        """To the outer wall and to the lumen, negative within."""
        return outline_distances(self.mended, self.density)

    @cached_property
    def _close_up(self) -> Raster:
        """Without the wide glass of a whole slide, on which the tissue would be a few pixels."""
        whole = self.overview
        if self.wall:
            box = np.reshape(self.wall.bounds, (2, 2))
        elif (pixels := locate_tissue(whole.data)) is not None:
            box = pixels * whole.spacing + whole.origin
        else:
            return whole
        width = float(np.ptp(box, axis=0).max())
        if _WIDE_GLASS * width > np.ptp(whole.box, axis=0).max():
            return whole
        return whole.crop(box + np.array([[-0.2], [0.2]]) * width)

    @cached_property
    def _density(self) -> Floats:
        return stain_density(self._close_up.data)

    @cached_property
    def _hole(self) -> Mask:
        """A wall may be drawn as a ring, or as its outer border alone."""
        parts = shapely.get_parts(self.wall or shapely.MultiPolygon())
        filled = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(parts)))
        return fill(filled.difference(self.wall) or shapely.Polygon(), self.density)

    @cached_property
    def _search(self) -> Found:
        return find_vessel(self._density)

    @property
    def _found(self) -> Raster:
        return self._close_up.like(self._search.labels)

    @property
    def _found_labels(self) -> LabelArray:
        return look_up(self._found, np.dstack(np.meshgrid(*self.density.axes)))

    @property
    def _found_box(self) -> Floats:
        places = places_of(self._found.data > 0, self._found)
        if len(places) < 50:
            raise NoTissue("no tissue can be seen on it, so outline its wall or exclude it")
        return np.array([places.min(axis=0), places.max(axis=0)])


@dataclass(frozen=True, eq=False)
class Section:
    """`tissues` are outlined areas by label, or None if nobody has outlined this section.

    Each row of `pairs` is a pixel's x, y and its place x, y, z in the MRI. `to_block` leads to the
    stacked block-face photographs. `mirrored` is None unless the user has said. `unedited`
    is the section without the user's flip, landmarks, lumen and wall, if there are any.
    """

    name: str
    position_mm: float
    cut: SectionImage
    pixel_mm: float | None = None
    tissues: Mapping[int, Area] | None = None
    pairs: Floats = field(default_factory=lambda: np.zeros((0, 5)))
    mirrored: bool | None = None
    to_block: Transform | None = None
    stacked: bool = False
    unedited: "Section | None" = None


def fill(area: Area, raster: Raster) -> Mask:
    mask = np.zeros(raster.shape, dtype=bool)
    for ring in shapely.get_rings(shapely.get_parts(area)):
        indices = (shapely.get_coordinates(ring) - raster.origin) / raster.spacing
        mask ^= fill_ring(indices[:, ::-1], raster.shape)
    return mask


def places_of(mask: Mask, raster: Raster) -> Floats:
    return np.asarray(np.argwhere(mask)[:, ::-1] * raster.spacing + raster.origin)


def look_up(raster: Raster, places: Floats) -> Array:
    """The nearest pixel's value; 0 outside."""
    return nearest(raster.data, np.moveaxis((places - raster.origin) / raster.spacing, -1, 0)[::-1])


def outline_distances(vessel: LabelArray, on: Raster) -> tuple[Raster, Raster]:
    outer, lumen = (
        on.like(_signed_distance(mask) * float(on.spacing.mean()))
        for mask in (vessel > 0, vessel == LUMEN)
    )
    return outer, lumen


def _signed_distance(mask: Mask) -> Floats:
    outside, inside = (
        cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for part in (~mask, mask)
    )
    signed = np.where(mask, 0.5 - inside, outside - 0.5).clip(-max(mask.shape), max(mask.shape))
    return np.asarray(cv2.GaussianBlur(signed.astype(np.float32), (0, 0), 0.8), dtype=np.float32)
