"""Where a section lies in the MRI, and everything that is carried between the two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import map_points
from napari_plaque.core.interpolation import sample_volume
from napari_plaque.core.volume import Volume
from napari_plaque.histology.section import Area
from napari_plaque.register.engine import Raster, Transform
from napari_plaque.register.engine.itk import lifted
from napari_plaque.vessel.outlines import smooth_rings


@dataclass(frozen=True, eq=False)
class Placement:
    """`plane_to_patient` is rigid, and the section lies on its z = 0.

    `plane_to_section` takes mm in the plane to pixels. `box` holds the vessel, in the plane.
    """

    plane_to_patient: Floats
    plane_to_section: Transform
    box: Floats

    @cached_property
    def section_to_plane(self) -> Transform:
        return self.plane_to_section.inverse()

    def to_mri(self, pixels: ArrayLike) -> Floats:
        """Patient (x, y, z) of pixels (x, y)."""
        return self.lift(self.section_to_plane.map_points(pixels))

    def to_section(self, points: ArrayLike) -> Floats:
        """The pixels (x, y) nearest to patient points."""
        return self.plane_to_section.map_points(self.in_plane(points)[..., :2])

    def lift(self, flat: Floats) -> Floats:
        return np.asarray(flat @ self.plane_to_patient[:3, :2].T + self.plane_to_patient[:3, 3])

    def in_plane(self, points: ArrayLike) -> Floats:
        """x and y in the plane, and the distance from it."""
        return map_points(np.linalg.inv(self.plane_to_patient), points)

    def patient_to_slide(self, pixel_mm: float) -> Transform:
        """In 3D, to a picture with this pixel size that lies at the origin of z = 0."""
        to_mm = Transform.linear(np.diag([pixel_mm, pixel_mm, 1]))
        to_plane = Transform.linear(np.linalg.inv(self.plane_to_patient))
        return to_plane.then(lifted(self.plane_to_section.then(to_mm)))

    def plane_raster(self, pixel_mm: float) -> Raster:
        columns, rows = np.ceil(np.ptp(self.box, axis=0) / pixel_mm).astype(int) + 1
        return Raster(np.zeros((rows, columns), np.uint8), pixel_mm, self.box[0])

    def plane_points(self, raster: Raster) -> Floats:
        return self.lift(np.dstack(np.meshgrid(*raster.axes)))

    def points_at(self, onto: Raster) -> Floats:
        """The patient point of each of these pixels. The transform is smooth, so few are mapped."""
        few = np.linspace(onto.origin, onto.origin + onto.spacing * (onto.size - 1), 96).T
        points = self.to_mri(np.dstack(np.meshgrid(*few)))
        zoom = np.array(onto.shape) / 96
        return np.dstack(
            [ndimage.zoom(points[..., axis], zoom, order=1, mode="nearest") for axis in range(3)]
        )

    def outline_to_mri(self, area: Area) -> list[Floats]:
        """Each ring of an outline as patient points."""
        fine = shapely.segmentize(area, 0.1 * self.plane_to_section.scale)
        rings = shapely.get_rings(shapely.get_parts(fine))
        return [self.to_mri(shapely.get_coordinates(ring)) for ring in rings]

    def outlines_from_mri(self, labels: Volume) -> dict[int, Area]:
        """The labels that the plane meets, as areas on the section."""
        raster = self.plane_raster(float(labels.grid.spacing.min()) / 2)
        cut = sample_volume(labels, self.plane_points(raster), labels=True)
        areas = {}
        for label in np.unique(cut[cut > 0]).tolist():
            area = shapely.Polygon()
            for ring in smooth_rings(cut == label):
                flat = ring.points[:, ::-1] * raster.spacing + raster.origin
                area ^= shapely.Polygon(self.plane_to_section.map_points(flat)).buffer(0)
            areas[label] = area
        return areas

    def grid_lines(self, step_mm: float = 1.0) -> list[Floats]:
        """A square grid in the MRI as lines of pixels, which shows the deformation."""
        x, y = (np.arange(low, high, step_mm) for low, high in self.box.T)
        fine_x, fine_y = np.linspace(self.box[0], self.box[1], 60).T
        lines = [np.column_stack(np.broadcast_arrays(at, fine_y)) for at in x]
        lines += [np.column_stack(np.broadcast_arrays(fine_x, at)) for at in y]
        return list(self.plane_to_section.map_points(lines))
