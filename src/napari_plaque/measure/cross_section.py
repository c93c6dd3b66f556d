"""One artery on one slice, divided into its vessels."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.measure.slice_geometry import SliceGeometry
from napari_plaque.vessel.morphology import HOLE_AS_LUMEN_MM2
from napari_plaque.vessel.pieces import SPECK_MM2, SPECK_SHARE

# Beside a larger lumen in the same wall, a smaller one than this is no vessel of its own.
LEAST_BRANCH_MM2 = 0.5
# In a mask of the wall alone, smaller holes are voids in the plaque, and breaks can be this wide.
LEAST_HOLE_SHARE = 0.2
LEAST_HOLE_OF_WALL = 0.015
WIDEST_BREAK_MM = 1.5
EIGHT = np.ones((3, 3), dtype=bool)


class Vessel(NamedTuple):
    """`center` is that of lumen and wall together, in mm."""

    number: int
    center: Floats
    area: float


class CrossSection:
    """Each lumen is a vessel and owns the wall around it; so is a wall with no lumen.

    Arrays have a border of one empty pixel, and start at `origin` in the whole slice.
    """

    def __init__(
        self, labels: LabelArray, corner: tuple[int, int], geometry: SliceGeometry
    ) -> None:
        self.geometry = geometry
        self.box = tuple(
            slice(at, at + size) for at, size in zip(corner, labels.shape, strict=True)
        )
        self.origin = np.subtract(corner, 1)
        labels = np.pad(labels, 1)
        self.wall = labels == WALL
        drawn = labels == LUMEN
        solid = ndimage.binary_fill_holes(labels if drawn.any() else _sealed(self.wall, geometry))
        self.pieces, _ = ndimage.label(solid, EIGHT)
        gaps = (self.pieces > 0) & (labels == 0)
        self.inferred = self._holes_as_lumen(gaps & ~np.isin(self.pieces, self.pieces[drawn]))
        self.lumen = drawn | self.inferred
        self.gaps = gaps & ~self.inferred
        self.seeds = self._find_seeds()
        self.owners = self._find_owners()
        self.vessels = [self._describe(number) for number in range(1, self.seeds.max() + 1)]

    def cut(self, plane: Array) -> Array:
        """This section's part of a whole slice."""
        part = np.zeros(self.wall.shape, dtype=plane.dtype)
        part[1:-1, 1:-1] = plane[self.box]
        return part

    def center(self, mask: Mask) -> Floats:
        return self.geometry.to_mm(np.argwhere(mask).mean(axis=0) + self.origin)

    def area(self, mask: Mask) -> float:
        return np.count_nonzero(mask) * self.geometry.pixel_area

    def distances(self, mask: Mask) -> Floats:
        """Millimeters from each pixel to the nearest one of the mask."""
        return np.asarray(ndimage.distance_transform_edt(~mask, self.geometry.pixel_mm))

    def sample(self, plane: Array, mm: Floats) -> Array:
        """The values of an array like `wall` at these points."""
        pixels = self.geometry.to_pixels(mm) - self.origin
        return np.asarray(ndimage.map_coordinates(plane, pixels.T, order=0, mode="nearest"))

    def edge_contact(self, mask: Mask) -> float:
        """How deep the image's edge cuts into a round vessel, in pixels; 0 if it does not touch."""
        places = np.argwhere(mask) + self.origin
        pixel = self.geometry.pixel_mm
        chords = [
            (np.count_nonzero(places[:, axis] == end) * pixel[1 - axis], pixel[axis])
            for axis, size in enumerate(self.geometry.grid.shape[1:])
            for end in (0, size - 1)
        ]
        radius = np.sqrt(self.area(mask) / np.pi)
        return float(max(chord**2 / (8 * radius) / step for chord, step in chords))

    def _holes_as_lumen(self, gaps: Mask) -> Mask:
        holes, _ = ndimage.label(gaps)
        areas = np.bincount(holes.ravel()) * self.geometry.pixel_area
        areas[0] = 0
        shares = LEAST_HOLE_SHARE * areas.max(), LEAST_HOLE_OF_WALL * self.area(self.wall)
        return np.asarray((areas >= max(HOLE_AS_LUMEN_MM2, *shares))[holes])

    def _find_seeds(self) -> Array:
        lumens, _ = ndimage.label(self.lumen, EIGHT)
        areas = np.bincount(self.pieces.ravel())[1:] * self.geometry.pixel_area
        speck = min(SPECK_MM2, SPECK_SHARE * areas.max())
        found: list[Mask] = []
        for number, area in enumerate(areas, start=1):
            piece = self.pieces == number
            sizes = np.bincount(lumens[piece]) * self.geometry.pixel_area
            sizes[0] = 0
            if (large := np.flatnonzero(sizes >= LEAST_BRANCH_MM2)).size:
                found += [lumens == each for each in large]
            elif area >= speck:
                found.append(lumens == sizes.argmax() if sizes.any() else piece)
        seeds = np.zeros(lumens.shape, dtype=np.int32)
        for number, mask in enumerate(found, start=1):
            seeds[mask] = number
        return seeds

    def _find_owners(self) -> Array:
        """Vessels that touch are parted at the waist between them, so each keeps its own plaque."""
        solid = self.pieces > 0
        if self.seeds.max() == 1:
            return solid.astype(np.int32)
        owners = watershed(-self.distances(~solid), self.seeds, 2, mask=solid)
        nearest = ndimage.distance_transform_edt(
            owners == 0, self.geometry.pixel_mm, return_distances=False, return_indices=True
        )
        return np.asarray(owners[tuple(nearest)] * solid)

    def _describe(self, number: int) -> Vessel:
        own = self.owners == number
        return Vessel(number, self.center(own), self.area(own))


def _sealed(wall: Mask, geometry: SliceGeometry) -> Mask:
    """A wall with what it encloses, also where its ring has a narrow break."""
    reach = WIDEST_BREAK_MM / 2
    margin = int(np.ceil(reach / geometry.pixel_mm.min()))
    swollen = ndimage.distance_transform_edt(~np.pad(wall, margin), geometry.pixel_mm) <= reach
    inner = (ndimage.binary_fill_holes(swollen) & ~swollen)[margin:-margin, margin:-margin]
    # A sliver is the crevice between two branches.
    inner = ndimage.binary_opening(inner & ~ndimage.binary_fill_holes(wall), EIGHT)
    if not inner.any():
        return wall
    near = (
        ndimage.distance_transform_edt(~inner, geometry.pixel_mm) <= reach + geometry.pixel_mm.max()
    )
    return np.asarray(wall | np.pad(near[1:-1, 1:-1], 1))
