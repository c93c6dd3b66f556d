"""The size and thickness of one branch on one slice."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.measure.cross_section import EIGHT, CrossSection
from napari_plaque.measure.grades import PLAQUE_SPAN_MM
from napari_plaque.measure.slice_geometry import clock_angles, seen_along
from napari_plaque.measure.values import Values

# An image cropped tightly around a whole vessel seems to cut up to this deep into it.
GRAZING_PIXELS = 2.0
# This near to the crease between two branches, the outer contour belongs to neither.
CREASE_MM = 2.0
FLAT_MM, THICKEST_WAIST_MM = 0.15, 2.5
# A wall with no lumen is a closed vessel if it is this round and wide, and else a sliver of one.
OCCLUDED_ROUNDNESS, OCCLUDED_RADIUS_MM = 0.4, 1.0
UNSEEN = "no contrast shows the outer wall: draw or approve it"
_DIRECTIONS = np.array([f(np.radians(np.arange(0, 180, 2))) for f in (np.cos, np.sin)])


class Distances(NamedTuple):
    """From each of some points to the nearest point of the lumen's contour, in mm."""

    lengths: Floats
    starts: Floats
    ends: Floats

    def line(self, index: int | np.intp) -> Floats:
        return np.stack([self.starts[index], self.ends[index]])


class BranchWall:
    """`values` hold what does not depend on tissue or on other slices.

    An `unseen` wall is left out. `may_close` says that the artery has a lumen elsewhere.
    `peak_mm` is how far the thickest point exceeds what a plaque's span of the wall reaches.
    """

    def __init__(
        self, section: CrossSection, vessels: Collection[int], unseen: bool, may_close: bool
    ) -> None:
        self.section, self.is_unseen = section, unseen
        self.own = own = np.isin(section.owners, list(vessels))
        self.wall = own & section.wall & (not unseen)
        self.lumen = own & section.lumen & (section.seeds > 0)
        self.is_occluded = may_close and not self.lumen.any() and self._is_round()
        self.center = section.center(own)
        self.values = Values()
        self.thickness: Distances | None = None
        self.peak_mm = 0.0
        self.lumen_outline: Floats | None = None
        contact = section.edge_contact(own)
        self.is_cut = (contact > GRAZING_PIXELS and not unseen) or bool(
            self.lumen.any() and section.edge_contact(self.lumen)
        )
        if self.is_cut:
            self.values.lack("the image's edge cuts the vessel")
            return
        self._add_areas()
        if self.lumen.any():
            self.lumen_center = section.center(self.lumen)
            self.lumen_outline = section.geometry.outline(self.lumen, section.origin)
            self.values["lumen_width_mm"] = _narrowest(self.lumen_outline)
            if self.wall.any():
                self._add_thickness()
        self.values.flag("touches the image's edge", contact > 0)
        self.values.flag(f"{len(vessels)} vessels measured as one", len(vessels) > 1)
        self.values.flag("lumen taken from the hole in the wall", (own & section.inferred).any())
        self.values.flag("unlabelled holes left out", (own & section.gaps).any())

    def gaps(self, points: Floats, slope: Floats | None = None) -> Distances:
        """With a slope, as seen along the artery's axis."""
        assert self.lumen_outline is not None
        lumen = self.lumen_outline
        if slope is not None:
            lumen, points = seen_along(lumen, slope), seen_along(points, slope)
        lengths, nearest = KDTree(lumen).query(points)
        return Distances(np.asarray(lengths), lumen[nearest], points)

    def corrected(self, slope: Floats) -> Values:
        """The measures across the artery's own axis."""
        cosine = float(1 / np.sqrt(1 + slope @ slope))
        values = Values(slant_deg=float(np.degrees(np.arccos(cosine))))
        for part in ("lumen", "wall", "vessel"):
            if (area := self.values.get(f"{part}_area_mm2")) is not None:
                values[f"{part}_area_corrected_mm2"] = area * cosine
        if self.lumen_outline is not None:
            values["lumen_width_corrected_mm"] = _narrowest(seen_along(self.lumen_outline, slope))
        if self.thickness:
            lengths = self.gaps(self.thickness.ends, slope).lengths
            values["mean_thickness_corrected_mm"] = float(lengths.mean())
            values["max_thickness_corrected_mm"] = float(lengths.max())
        return values

    def around(self, degrees: Floats) -> Floats:
        """The thickness at these clock angles around the lumen."""
        if not self.thickness:
            return np.full(len(degrees), np.nan)
        angles = clock_angles(self.thickness.ends - self.lumen_center)
        return np.asarray(np.interp(degrees, angles, self.thickness.lengths, period=360))

    def _is_round(self) -> bool:
        radius = self.section.distances(~self.wall).max()
        inscribed = np.pi * radius**2 / max(self.section.area(self.wall), 1e-9)
        return bool(radius >= OCCLUDED_RADIUS_MM and inscribed >= OCCLUDED_ROUNDNESS)

    def _add_areas(self) -> None:
        values, wall = self.values, self.section.area(self.wall)
        lumen = self.section.area(self.own & self.section.lumen) * bool(self.lumen.any())
        if lumen or self.is_occluded:
            values["lumen_area_mm2"] = lumen
        if not lumen:
            values.lack("no lumen")
        if self.is_occluded:
            values["lumen_width_mm"] = 0.0
            values.flag("occlusion")
        if not wall:
            values.lack(UNSEEN if self.is_unseen else "no wall")
            return
        values["wall_area_mm2"] = wall
        if "lumen_area_mm2" in values:
            values.update(vessel_area_mm2=wall + lumen, nwi=wall / (wall + lumen))

    def _own_lines(self, pieces: Mask) -> Distances:
        """From the outer contour to the lumen, without the lines that leave this branch's wall."""
        section, others = self.section, pieces & ~self.own
        lines = self.gaps(section.geometry.outline(pieces, section.origin))
        inside = (ndimage.binary_dilation(self.own, EIGHT) & ~others).view(np.uint8)
        shares = np.linspace(0, 1, 9)[:, None, None]
        along = (lines.starts + shares * (lines.ends - lines.starts)).reshape(-1, 2)
        kept = section.sample(inside, along).reshape(len(shares), -1).all(axis=0)
        if others.any():
            self.values.flag("shares its wall with another lumen")
            clear = kept & (section.sample(section.distances(others), lines.ends) > CREASE_MM)
        else:
            clear = kept & ~self._at_waist(lines)
        return Distances(*(each[clear if clear.any() else kept] for each in lines))

    def _at_waist(self, lines: Distances) -> Mask:
        """Where a lumen is about to divide, it is dented under an outer contour that is flat."""
        assert self.lumen_outline is not None
        reach = round(CREASE_MM / self.section.geometry.outline_step)
        chords = (np.roll(lines.ends, reach, axis=0) + np.roll(lines.ends, -reach, axis=0)) / 2
        bulges = ((lines.ends - chords) * (lines.ends - lines.starts)).sum(axis=1)
        is_flat = bulges < FLAT_MM * lines.lengths
        sides = ConvexHull(self.lumen_outline).equations
        dents = -(lines.starts @ sides[:, :2].T + sides[:, 2]).max(axis=1)
        near = ndimage.maximum_filter1d(is_flat & (dents > FLAT_MM), reach + 1, mode="wrap")
        return np.asarray(near & (lines.lengths < THICKEST_WAIST_MM))

    def _add_thickness(self) -> None:
        section = self.section
        pieces = np.isin(section.pieces, section.pieces[self.lumen])
        gaps = self._own_lines(pieces)
        if not gaps.lengths.size:
            self.values.lack("no outer contour of its own")
            return
        is_open = (ndimage.binary_dilation(self.lumen) & ~pieces).any()
        self.values.flag("the wall does not close around the lumen", is_open)
        least, most = float(gaps.lengths.min()), float(gaps.lengths.max())
        self.thickness = gaps
        span = 1 + round(PLAQUE_SPAN_MM / section.geometry.outline_step)
        self.peak_mm = most - ndimage.minimum_filter1d(gaps.lengths, span, mode="wrap").max()
        self.values.update(
            mean_thickness_mm=float(gaps.lengths.mean()),
            min_thickness_mm=least,
            max_thickness_mm=most,
            eccentricity=(most - least) / most if most else None,
        )


def _narrowest(outline: Floats) -> float:
    """The least width from any direction, as an angiogram would show it."""
    return float(np.ptp(outline @ _DIRECTIONS, axis=0).min())
