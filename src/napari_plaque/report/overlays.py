"""Slices of one artery in every contrast, with its outlines."""

import io
from base64 import b64encode
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.settings import Settings
from napari_plaque.core.tissues import ARTIFACT, ARTIFACT_COLOR, LUMEN, tissue_colors
from napari_plaque.core.windows import window_start
from napari_plaque.pipeline.measuring.measures import CALIPER_COLORS, ArteryMeasures
from napari_plaque.pipeline.prepare import PreparedArtery
from napari_plaque.vessel.outlines import smooth_rings

PANEL_PIXELS = 220
MARGIN_MM = 3.0
SCALE_BAR_MM = 5.0
OUTLINE_COLOR = "#ffffff"
UNLABELLED_COLOR = "#8a8f98"
# Lines are drawn this much larger and then shrunk, which smooths them.
_FINE = 2
_SIDE = PANEL_PIXELS * _FINE


def data_address(picture: Image.Image, quality: int = 82) -> str:
    picture.convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=quality, subsampling=0)
    return "data:image/jpeg;base64," + b64encode(buffer.getvalue()).decode()


class Overlays:
    """`labels` lie on the whole grid."""

    def __init__(
        self,
        measures: ArteryMeasures,
        prepared: PreparedArtery,
        labels: LabelArray | None,
        settings: Settings,
    ) -> None:
        self._artery = artery = measures.artery
        self._calipers = list(measures.calipers())
        self._unseen = {each.index for each in measures.shapes if each.wall.is_unseen}
        self._images, self._start = prepared.images, window_start(prepared.region)
        self._labels, self._remainder = labels, settings.remainder
        self._colors = tissue_colors(settings.tissues) | {ARTIFACT: ARTIFACT_COLOR}
        self._pixel = artery.grid.spacing[1:]
        widths = (np.ptp(self._drawn(index), axis=0) * self._pixel for index in artery.slices)
        self._extent = (max(width.max() for width in widths) + 2 * MARGIN_MM) / self._pixel

    def strip(self, index: int) -> Image.Image:
        """Each contrast, then the labels on their own with the calipers and a scale bar."""
        drawn = self._drawn(index)
        corner = (drawn.min(axis=0) + drawn.max(axis=0) - self._extent) / 2
        rings = list(self._rings(index, corner))
        panels = [self._gray(image, index, corner) for image in self._images.values()]
        for pen in map(ImageDraw.Draw, panels):
            for label, points, _ in rings:
                if label != self._remainder:
                    color = self._colors.get(label, OUTLINE_COLOR)
                    pen.line([*points, *points[:2]], color, 4 if label > 0 else 2, joint="curve")
        panels.append(self._map(index, corner, rings))
        strip = Image.new("RGB", (len(panels) * PANEL_PIXELS, PANEL_PIXELS))
        for at, panel in enumerate(panels):
            ImageDraw.Draw(panel).rectangle((0, 0, _SIDE - 1, _SIDE - 1), outline="white", width=2)
            strip.paste(panel.reduce(_FINE), (at * PANEL_PIXELS, 0))
        return strip

    def _drawn(self, index: int) -> Floats:
        start = window_start(self._artery.window)
        return np.asarray(np.argwhere(self._artery.labels[index - start[0]]) + start[1:], float)

    def _on_panel(self, points: Floats, corner: Floats) -> list[float]:
        flat: list[float] = ((points - corner) / self._extent * _SIDE)[:, ::-1].ravel().tolist()
        return flat

    def _rings(self, index: int, corner: Floats) -> Iterator[tuple[int, list[float], bool]]:
        """Label 0 is the whole vessel and -1 its lumen."""
        artery = self._artery
        start = window_start(artery.window)
        vessel, wall = artery.labels[index - start[0]], artery.wall[index - start[0]]
        if index in self._unseen:
            vessel, wall = vessel * ~wall, np.zeros_like(wall)
        masks = {0: vessel > 0, -1: vessel == LUMEN}
        if self._labels is not None:
            labels = self._labels[index, *artery.window[1:]] * wall
            masks |= {label: labels == label for label in self._colors}
        for label, mask in masks.items():
            for ring in smooth_rings(mask) if mask.any() else ():
                yield label, self._on_panel(ring.points + start[1:], corner), ring.is_hole

    def _gray(self, image: Floats, index: int, corner: Floats) -> Image.Image:
        plane = image[index - self._start[0]]
        steps = (np.arange(PANEL_PIXELS) + 0.5) / PANEL_PIXELS
        axes = corner[:, None] - self._start[1:, None] + self._extent[:, None] * steps
        shown = ndimage.map_coordinates(
            plane, np.meshgrid(*axes, indexing="ij"), order=1, cval=np.nan
        )
        if not (known := shown[np.isfinite(shown)]).size:
            panel = Image.new("RGB", (_SIDE, _SIDE))
            ImageDraw.Draw(panel).text((14, 10), "not covered", font_size=36)
            return panel
        gray = np.interp(
            np.nan_to_num(shown, nan=known.min()), np.percentile(known, [0.5, 99]), (0, 255)
        )
        return Image.fromarray(gray.astype(np.uint8)).resize((_SIDE, _SIDE)).convert("RGB")

    def _map(
        self, index: int, corner: Floats, rings: Sequence[tuple[int, list[float], bool]]
    ) -> Image.Image:
        panel = Image.new("RGB", (_SIDE, _SIDE))
        colors = {0: UNLABELLED_COLOR, -1: "black", **self._colors}
        for label, color in colors.items():
            stencil = Image.new("L", panel.size)
            for _, points, is_hole in (ring for ring in rings if ring[0] == label):
                ImageDraw.Draw(stencil).polygon(points, 0 if is_hole else 255)
            panel.paste(color, mask=stencil)
        pen = ImageDraw.Draw(panel)
        for _, points, _ in rings if index in self._unseen else ():
            pen.line([*points, *points[:2]], OUTLINE_COLOR, 2, joint="curve")
        for caliper in (each for each in self._calipers if each.slice == index):
            line = self._on_panel(caliper.ends[:, 1:], corner)
            pen.line(line, "black", 9)
            pen.line(line, CALIPER_COLORS[caliper.kind], 5)
        length = SCALE_BAR_MM / self._pixel[1] / self._extent[1] * _SIDE
        pen.line((16, _SIDE - 18, 16 + length, _SIDE - 18), "white", 5)
        pen.text((24 + length, _SIDE - 34), f"{SCALE_BAR_MM:g} mm", font_size=26)
        return panel
