"""Which layers show: one contrast with its labels and contours, or all side by side.

Side by side is one tiled picture with one tiled Labels layer to paint on. napari's own grid needs
two layers per panel, which makes each step and stroke much slower.
"""

from typing import Any

import numpy as np
from napari.layers import Image, Layer, Vectors

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.tissues import VESSEL_COLORS, rgb
from napari_plaque.gui import compat
from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.layers.case_layers import CaseLayers
from napari_plaque.gui.layers.editable import PaintLayer
from napari_plaque.gui.layers.geometry import AXES, claim, set_changed
from napari_plaque.gui.state.navigation import zoom_to_artery
from napari_plaque.pipeline.mosaic import Mosaic
from napari_plaque.session.editing import Voxels

# In outline, a trace of fill still shows the brush at work.
_FILL_OPACITY, _TRACE_OF_FILL = 0.4, 0.08
# The wall has its outline too, and what lies in it has to be seen.
_VESSEL_OPACITY = 0.15


class Panels:
    """It acts when the view changes, so what the user shows or hides meanwhile stays that way."""

    def __init__(self, case_layers: CaseLayers) -> None:
        self.case_layers, self.state = case_layers, case_layers.state
        self.viewer = self.state.viewer
        self.tiles: SideBySide | None = None
        self._hidden: list[Layer] = []
        self._covered: list[Layer] | None = None
        self._applied: tuple[object, ...] = ()
        self._step = ""

    @property
    def layers(self) -> list[Layer]:
        tiles = [x for x in (self.tiles.layers if self.tiles else ()) if x in self.viewer.layers]
        return [*self.case_layers.layers.values(), *tiles]

    @property
    def edited_role(self) -> str:
        step = self.state.view.step
        if step == "Vessel" and self.state.view.marking_fluid:
            return roles.FLUID
        has_tissue = self.case_layers.session.has_result or step == "Review"
        return roles.TISSUE if has_tissue and step != "Vessel" else roles.VESSEL

    @property
    def _is_filled(self) -> bool:
        is_whole = self.case_layers.session.has_result and not self.state.view.corrections_only
        return is_whole and self.edited_role == roles.TISSUE

    @property
    def _outlines_wall(self) -> bool:
        """Tissue that fills the wall shows its outline by itself."""
        return self.state.view.outline or not self._is_filled

    def layer_for(self, role: str) -> Layer | None:
        """Side by side, the tiled labels stand in for the ones being edited."""
        if self.tiles and self.state.view.side_by_side and role == self.edited_role:
            return self.tiles.labels
        return self.case_layers.layers.get(role)

    def refresh(self, force: bool = False) -> None:
        view = self.state.view
        # A tool belongs to the step that it was picked in, and a click must not also paint.
        if view.step != self._step or view.awaits_click:
            self._step = view.step
            self.put_down_tools()
        self.cover(view.showing != "case")
        if self._covered is not None:
            return
        wanted = (
            view.side_by_side,
            self.edited_role,
            view.contrast,
            view.outline,
            view.map,
            self._is_filled,
        )
        if wanted != self._applied or force:
            was, self._applied = self._applied, wanted
            before = self.viewer.layers.selection.active
            # A layer that napari hides forgets its tool.
            mode = None if before is None else before.mode
            with compat.batched(self.viewer):
                labels = self._show_all() if view.side_by_side else self._show_one()
            is_faint = view.outline or (view.map and not view.side_by_side)
            fill = _VESSEL_OPACITY if self.edited_role == roles.VESSEL else _FILL_OPACITY
            set_changed(labels, opacity=_TRACE_OF_FILL if is_faint else fill)
            if wanted[:2] != was[:2] or force:
                self._activate(labels, before if wanted[1:2] == was[1:2] else None, mode)
            else:
                # napari makes each new layer the active one.
                self.viewer.layers.selection.active = before
            if was and was[0] and not view.side_by_side:
                zoom_to_artery(self.state)
        self.refresh_tiles()

    def refresh_tiles(self) -> None:
        is_tiled = self.state.view.side_by_side and self._covered is None
        if self.tiles and is_tiled and self.tiles.refresh(self.edited_role):
            zoom_to_artery(self.state)

    def put_down_tools(self) -> None:
        for layer in self.layers:
            set_changed(layer, mode="pan_zoom")

    def cover(self, is_covered: bool) -> None:
        """Hide all layers while a section or surfaces take their place, or show them again."""
        if is_covered == (self._covered is not None):
            return
        self.put_down_tools()
        layers = self._covered or [layer for layer in self.viewer.layers if layer.visible]
        self._covered = layers if is_covered else None
        with compat.batched(self.viewer):
            for layer in layers:
                set_changed(layer, visible=not is_covered)

    def _activate(self, labels: Layer, before: Layer | None, mode: str | None) -> None:
        """The tool in hand stays in hand, and none comes back that a hidden layer remembers."""
        self.viewer.layers.selection.active = labels
        if isinstance(before, PaintLayer):
            set_changed(labels, mode=mode, brush_size=before.brush_size)
        else:
            set_changed(labels, mode="pan_zoom")

    def _show_one(self) -> Layer:
        view, case_layers = self.state.view, self.case_layers
        if self.tiles:
            self.tiles.labels.commit()
        self.state.set_mosaic(None)
        shown = {view.contrast, self.edited_role}
        if self.edited_role == roles.TISSUE:
            shown.add(roles.TISSUE_CONTOURS)
        if self._outlines_wall:
            shown.add(roles.VESSEL_CONTOURS)
        if view.map:
            named = {"picture": roles.PICTURE, "bias": roles.BIAS}
            shown.add(named.get(view.map, roles.PROBABILITY))
        for role in shown:
            case_layers.need(role)
        for layer in self.tiles.layers if self.tiles else ():
            set_changed(layer, visible=False)
        for role, layer in case_layers.layers.items():
            set_changed(layer, visible=role in shown)
        for layer in self._hidden:
            set_changed(layer, visible=True)
        self._hidden = []
        return case_layers.layers[self.edited_role]

    def _show_all(self) -> Layer:
        layers = self.viewer.layers
        self.tiles = tiles = self.tiles or SideBySide(self.case_layers)
        shown = tiles.layers if self._outlines_wall else tiles.layers[:2]
        for layer in shown:
            if layer not in layers:
                layers.append(layer)
                self.case_layers.on_added("tiles", layer)
        self._hidden += [layer for layer in layers if layer.visible and layer not in self.layers]
        for layer in layers:
            set_changed(layer, visible=layer in shown)
        return tiles.labels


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
