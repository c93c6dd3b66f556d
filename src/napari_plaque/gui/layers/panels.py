"""Which layers show: one contrast with its labels and contours, or all side by side."""

from napari.layers import Layer

from napari_plaque.gui import compat
from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.layers.case_layers import CaseLayers
from napari_plaque.gui.layers.geometry import set_changed
from napari_plaque.gui.layers.paint_layer import PaintLayer
from napari_plaque.gui.layers.side_by_side import SideBySide
from napari_plaque.gui.state.navigation import zoom_to_artery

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
