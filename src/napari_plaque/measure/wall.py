"""The size and thickness of one branch on one slice."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_plaque.core.arrays import Floats
from napari_plaque.measure.cross_section import CrossSection
from napari_plaque.measure.slice_geometry import clock_angles, seen_along
from napari_plaque.measure.values import Values

# An image cropped tightly around a whole vessel seems to cut up to this deep into it.
GRAZING_PIXELS = 2.0
_DIRECTIONS = np.array([f(np.radians(np.arange(0, 180, 2))) for f in (np.cos, np.sin)])


class Distances(NamedTuple):
    """From each of some points to the nearest point of the lumen's contour, in mm."""

    lengths: Floats
    starts: Floats
    ends: Floats

    def line(self, index: int | np.intp) -> Floats:
        return np.stack([self.starts[index], self.ends[index]])


class BranchWall:
    """`values` hold what does not depend on tissue or on other slices."""

    def __init__(self, section: CrossSection, vessels: Collection[int]) -> None:
        self.section = section
        self.own = own = np.isin(section.owners, list(vessels))
        self.wall = own & section.wall
        self.lumen = own & section.lumen & (section.seeds > 0)
        self.center = section.center(own)
        self.values = Values()
        self.thickness: Distances | None = None
        self.lumen_outline: Floats | None = None
        contact = section.edge_contact(own)
        self.is_cut = contact > GRAZING_PIXELS or bool(
            self.lumen.any() and section.edge_contact(self.lumen)
        )
        if self.is_cut:
            self.values.lack("the image's edge cuts the vessel")
            return
        self._add_areas()
        if self.lumen.any():
            self.lumen_center = section.center(self.lumen)
            self.lumen_outline = section.frame.outline(self.lumen, section.origin)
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

    def _add_areas(self) -> None:
        lumen, wall = self.section.area(self.own & self.section.lumen), self.section.area(self.wall)
        for name, area in (("lumen", lumen * self.lumen.any()), ("wall", wall)):
            if area:
                self.values[f"{name}_area_mm2"] = float(area)
            else:
                self.values.lack(f"no {name}")
        if wall and self.lumen.any():
            self.values.update(vessel_area_mm2=wall + lumen, nwi=wall / (wall + lumen))

    def _add_thickness(self) -> None:
        section = self.section
        pieces = np.isin(section.pieces, section.pieces[self.lumen])
        gaps = self.gaps(section.frame.outline(pieces, section.origin))
        others = pieces & section.lumen & (section.seeds > 0) & ~self.lumen
        if others.any():
            to_others, _ = KDTree(section.frame.outline(others, section.origin)).query(gaps.ends)
            gaps = Distances(*(each[gaps.lengths <= to_others] for each in gaps))
            self.values.flag("shares its wall with another lumen")
        if not gaps.lengths.size:
            self.values.lack("no outer contour of its own")
            return
        is_open = (ndimage.binary_dilation(self.lumen) & ~pieces).any()
        self.values.flag("the wall does not close around the lumen", is_open)
        least, most = float(gaps.lengths.min()), float(gaps.lengths.max())
        self.thickness = gaps
        self.values.update(
            mean_thickness_mm=float(gaps.lengths.mean()),
            min_thickness_mm=least,
            max_thickness_mm=most,
            eccentricity=(most - least) / most if most else None,
        )


def _narrowest(outline: Floats) -> float:
    """The least width from any direction, as an angiogram would show it."""
    return float(np.ptp(outline @ _DIRECTIONS, axis=0).min())
