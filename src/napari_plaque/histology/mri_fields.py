"""The MRI as the fits see it: distances to the outlines, and the texture within the wall."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.filters import MaskedFilter
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.interpolation import interpolate_with_gradient, is_outside, sample_volume
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import bounding_window, grow
from napari_plaque.histology.mask_check import edge_offsets, onto_voxels

OUTER, INNER, TEXTURE = 0, 1, slice(2, None)
# Texture is what lies between these two scales.
DETAIL_MM, SHADING_MM = 0.1, 1.5
# A mask that lies this near to the tissue's edge, on average, is taken as drawn.
_NOTABLE_MM = 0.04
_MOST_LACK_MM = 0.15
_MARGIN_MM = 2.0
_MOST_VOXELS = 1_200_000


@dataclass(frozen=True, eq=False)
class MriFields:
    """`fields` is (slice, row, column, field): mm outside the vessel and the lumen, textures.

    `mask_excess_mm` is the mean distance by which the mask took in the tissue's surroundings; the
    fields follow the images there. `mask_lack_mm` is that by which the tissue reaches beyond the
    mask, which may be meant, so the mask stands. Each is that of the worse of the two borders.
    """

    fields: Floats
    grid: Grid
    mask_excess_mm: float = 0.0
    mask_lack_mm: float = 0.0

    @classmethod
    def build(
        cls,
        vessel: Volume,
        images: Sequence[Volume],
        progress: Progress = SILENT,
        *,
        is_specimen: bool = True,
    ) -> "MriFields":
        """Only a specimen's mask is checked: in a neck, the images hardly show the wall's edge."""
        window = bounding_window(vessel.data == WALL)
        if window is None:
            raise PlaqueError("The vessel mask has no wall. Trace or draw the wall first.")
        vessel = vessel.crop(grow(window, _MARGIN_MM / vessel.grid.spacing, vessel.grid.shape))
        grid = _working_grid(vessel.grid)
        fields = np.empty((*grid.shape, 2), np.float32)
        for index, part in progress.part(0, 0.6).each((OUTER, INNER)):
            mask = vessel.data == LUMEN if index == INNER else vessel.data > 0
            fields[..., index] = _distance(mask, vessel.grid, grid, part)
        found = cls(fields, grid)._on_edges(images) if is_specimen else cls(fields, grid)
        return found.with_images(images, progress.part(0.6, 1))

    def _on_edges(self, images: Sequence[Volume]) -> "MriFields":
        fields, excess, lack = self.fields.copy(), 0.0, 0.0
        depth = np.minimum(-fields[..., OUTER], fields[..., INNER])
        core = depth >= np.median(depth[depth > 0]) if (depth > 0).any() else depth > 0
        for index, sign in ((OUTER, 1), (INNER, -1)):
            places, offsets = edge_offsets(sign * fields[..., index], core, self.grid, images)
            inward, outward = (-offsets).clip(0), offsets.clip(0)
            if inward.sum() > _NOTABLE_MM * len(places):
                fields[..., index] += sign * onto_voxels(places, inward, self.grid)
                excess = max(excess, float(inward.mean()))
            lack = max(lack, float(outward.sum()) / (len(places) or 1))
        return MriFields(fields, self.grid, excess, lack)

    def with_images(self, images: Sequence[Volume], progress: Progress = SILENT) -> "MriFields":
        # The rim of the wall is mixed with what lies beside it.
        rim = float(self.grid.spacing.min()) * 0.6
        wall = (self.fields[..., OUTER] < -rim) & (self.fields[..., INNER] > rim)
        textures = [
            texture(_on_grid(image, self.grid, wall, part), wall, self.grid.spacing)[..., None]
            for image, part in progress.each(images)
        ]
        return replace(self, fields=np.concatenate([self.fields, *textures], axis=-1))

    @property
    def mask_doubt(self) -> str:
        if self.mask_lack_mm <= _MOST_LACK_MM:
            return ""
        return f"the vessel mask stops {self.mask_lack_mm:.1f} mm short of the tissue's edge"

    @cached_property
    def inside(self) -> Floats:
        """Patient points spread through the vessel."""
        indices = np.argwhere(self.fields[..., OUTER] < 0)
        return self.grid.map_indices_to_patient(indices[:: 1 + len(indices) // 20_000])

    @cached_property
    def frame(self) -> Floats:
        """To the patient from mm about the vessel's middle, with z along it."""
        return tube_frame(self.fields[..., :2], self.grid, self.inside.mean(axis=0))

    def covers(self, points: Floats) -> Mask:
        return ~is_outside(self._indices(points), self.grid.shape)

    def values(self, points: Floats, chosen: slice = slice(None)) -> Floats:
        """(..., field) at patient points."""
        values, _ = interpolate_with_gradient(self.fields, self._indices(points), gradient=False)
        return values[..., chosen]

    def _indices(self, points: Floats) -> Floats:
        return np.moveaxis(self.grid.map_patient_to_indices(points), -1, 0)


def sample_fields(fields: Floats, grid: Grid, points: Floats) -> tuple[Floats, Floats]:
    """Values (..., field) and their gradients (x y z, ..., field); the edges repeat."""
    to_indices = np.linalg.inv(grid.affine)
    indices = np.moveaxis(map_points(to_indices, points), -1, 0)
    values, by_index = interpolate_with_gradient(fields, indices)
    return values, np.tensordot(to_indices[:3, :3].T.astype(np.float32), by_index, 1)


def texture(values: Floats, within: Mask, spacing: Floats) -> Floats:
    """Detail of unit variance that fades out past `within`, with no edge at its border."""
    within = within & np.isfinite(values)
    known = np.where(within, values, 0).astype(np.float32)
    widths = (2 * np.rint(1.7 * SHADING_MM / spacing) + 1).astype(int).tolist()
    shading = MaskedFilter(partial(ndimage.uniform_filter, size=widths), within)(known)
    fine = MaskedFilter(
        partial(ndimage.gaussian_filter, sigma=DETAIL_MM / spacing, truncate=2.5), within
    )
    detail = fine.total(known - shading) / fine.weight.clip(0.2)
    spread = float(detail[within].std()) if within.any() else 0
    return np.asarray(detail / spread if spread > 1e-5 * np.abs(known).max() else 0 * detail)


def tube_frame(fields: Floats, grid: Grid, middle: Floats) -> Floats:
    """Its z axis is the one along which the distance fields change least."""
    axis = grid.directions[:, int(np.argmin(grid.shape))]
    if min(grid.shape) > 3:
        near = np.argwhere(np.abs(fields).min(axis=-1) < 2 * grid.spacing.min())
        # Cut ends face along the tube, but are much smaller than its sides.
        points = grid.map_indices_to_patient(near[:: 1 + len(near) // 20_000])
        values, gradients = sample_fields(fields, grid, points)
        normals = gradients[:, np.abs(values) < 2 * grid.spacing.min()]
        axis = np.linalg.eigh(normals @ normals.T)[1][:, 0].astype(float)
    frame = np.eye(4)
    frame[:3, :3], frame[:3, 3] = axes_around(axis * np.sign(axis[np.abs(axis).argmax()])), middle
    return frame


def axes_around(normal: Floats) -> Floats:
    """A right-handed frame, as columns, with z along `normal` and x nearest the patient's."""
    normal = normal / np.linalg.norm(normal)
    right = np.eye(3)[int(abs(normal[0]) > 0.8)]
    right = right - normal * (right @ normal)
    right /= np.linalg.norm(right)
    return np.column_stack([right, np.cross(normal, right), normal])


def _on_grid(image: Volume, grid: Grid, wall: Mask, progress: Progress) -> Floats:
    """Only the wall is needed, which is far quicker for a scan that lies askew."""
    progress.report(0)
    widths = np.rint(grid.spacing.min() / image.grid.spacing).clip(1).astype(int).tolist()
    data = (
        ndimage.uniform_filter(np.nan_to_num(image.data), widths, np.float32)
        if max(widths) > 1
        else image.data
    )
    values = np.full(grid.shape, np.nan, np.float32)
    values[wall] = sample_volume(
        Volume(data, image.grid), grid.map_indices_to_patient(np.argwhere(wall))
    )
    return values


def _working_grid(grid: Grid) -> Grid:
    pixel = float(np.prod(grid.spacing * grid.shape) / _MOST_VOXELS) ** (1 / 3)
    return grid.resized(np.ceil(grid.shape * np.minimum(grid.spacing / pixel, 1)))


def _distance(mask: Mask, own: Grid, grid: Grid, progress: Progress) -> Floats:
    if not mask.any():
        return np.full(grid.shape, np.linalg.norm(grid.spacing * grid.shape), np.float32)
    share = ndimage.affine_transform(
        mask.astype(np.float32),
        grid.indices_to(own),
        output_shape=grid.shape,
        order=1,
        mode="nearest",
    )
    return signed_distance(share, grid.spacing, progress)


def signed_distance(share: Floats, spacing: Floats, progress: Progress = SILENT) -> Floats:
    """Millimeters outside where `share`, from 0 to 1, passes a half."""
    inside, pixel = share > 0.5, float(spacing.min())
    outward, inward = (
        ndimage.distance_transform_edt(side, spacing)
        for side, _ in progress.each((~inside, inside))
    )
    signed = np.where(
        inside, pixel * (0.5 - share) + pixel - inward, outward - pixel * (0.5 + share)
    )
    return np.asarray(ndimage.gaussian_filter(signed.astype(np.float32), 0.6 * pixel / spacing))
