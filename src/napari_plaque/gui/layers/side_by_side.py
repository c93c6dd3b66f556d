"""All contrasts at once, as one tiled picture with one tiled Labels layer to paint on.

napari's own grid needs two layers per panel, which makes each step and stroke much slower.
"""

from typing import Any

import numpy as np
from napari.layers import Image, Vectors

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.tissues import VESSEL_COLORS, rgb
from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.layers.case_layers import CaseLayers
from napari_plaque.gui.layers.geometry import AXES, claim, set_changed
from napari_plaque.gui.layers.paint_layer import PaintLayer
from napari_plaque.pipeline.mosaic import Mosaic
from napari_plaque.session.editing import Voxels


class SideBySide:
    """The layers are flat, and are filled with whichever slice the viewer is on."""

    def __init__(self, case_layers: CaseLayers) -> None:
        self._case_layers, self._state = case_layers, case_layers.state
        self._role = roles.TISSUE
        self._index = 0
        self._layout_for: tuple[object, ...] = ()
        flat: dict[str, Any] = {"units": ("mm", "mm"), "axis_labels": AXES[1:], "visible": False}
        blank = np.zeros((2, 2), dtype=np.uint8)
        self.image = Image(
            blank.astype(np.float32),
            name="side by side",
            contrast_limits=(0, 1),
            interpolation2d="linear",
            **flat,
        )
        style = case_layers.label_style(self._role)
        self.labels = PaintLayer(
            self._state, blank, self._paint, name="labels side by side", **style, **flat
        )
        self.outlines = Vectors(
            ndim=2,
            name="outlines side by side",
            vector_style="line",
            edge_width=0.5,
            opacity=1,
            **flat,
        )

        self.layers = [*map(claim, (self.image, self.labels, self.outlines))]

    def refresh(self, role: str) -> bool:
        """Says whether the panels have moved, so that the camera should follow."""
        state, case_layers = self._state, self._case_layers
        if (self._index, self._role) != (state.slice, role):
            self.labels.commit()
        if role != self._role or self._layout_for[:1] != (case_layers.session,):
            set_changed(self.labels, brush_size=case_layers.brush_size)
            # A new colormap announces the layer's label as if the user had picked it.
            with self.labels.events.selected_label.blocker():
                self.labels.colormap, self.labels.features = case_layers.label_style(role).values()
        self._index, self._role = state.slice, role
        is_moved = self._lay_out()
        assert state.mosaic
        box = (state.slice, *state.mosaic.box)
        panels = []
        for name in state.raw:
            black, white = case_layers.gray_window(name)
            panels.append(
                (case_layers.image(name)[box].astype(np.float32) - black) / (white - black)
            )
        picture = np.nan_to_num(state.mosaic.tile(panels))
        labels = state.mosaic.tile([case_layers.labels(role)[box]] * len(panels))
        if is_moved:
            self.image.data = picture
            self.labels.reset(labels)
        elif not np.array_equal(picture, self.image.data):
            self.image.data[:] = picture
            self.image.refresh(thumbnail=False, extent=False)
        self.labels.show(labels)
        if self.outlines.visible:
            self._draw_outlines(state.mosaic)
        return is_moved

    def _lay_out(self) -> bool:
        state, artery, grid = self._state, self._state.artery, self._case_layers.session.exam.grid
        wanted = (self._case_layers.session, artery and artery.name)
        if (
            state.mosaic
            and wanted == self._layout_for
            and (not artery or state.mosaic.holds(artery))
        ):
            return False
        self._layout_for = wanted
        state.set_mosaic(Mosaic.around(artery, grid, len(state.raw), state.viewer.canvas.size))
        for layer in self.layers:
            set_changed(layer, scale=grid.spacing[1:])
        return True

    def _draw_outlines(self, mosaic: Mosaic) -> None:
        lines: list[Floats] = [np.zeros((0, 2, 2))]
        colors: list[str] = []
        has_tissue = self._role == roles.TISSUE and self._state.view.outline
        for role in [roles.VESSEL] + [roles.TISSUE] * has_tissue:
            palette = VESSEL_COLORS if role == roles.VESSEL else self._case_layers.colors
            for handle in self._case_layers.handles(role):
                panels, _ = mosaic.locate(starts := handle.points - mosaic.corner)
                is_shown = (panels == 0) & (np.roll(panels, -1) == 0)
                steps = np.roll(starts, -1, axis=0) - starts
                for origin in mosaic.origins:
                    lines.append(np.stack([starts + origin, steps], axis=1)[is_shown])
                    colors += [palette[handle.label]] * len(lines[-1])
        with self.outlines.events.data.blocker():
            self.outlines.data = np.concatenate(lines)
        if colors:
            self.outlines.edge_color = np.array([(*rgb(color), 255) for color in colors]) / 255

    def _paint(self, pixels: Voxels, labels: LabelArray) -> None:
        if mosaic := self._state.mosaic:
            panels, places = mosaic.locate(np.column_stack(pixels))
            rows, columns = places[panels >= 0].round().astype(int).T
            if rows.size:
                voxels = (np.full_like(rows, self._index), rows, columns)
                self._state.edit(roles.PAINTERS[self._role], voxels, labels[panels >= 0])
