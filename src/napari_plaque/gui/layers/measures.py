"""Measures as layers: the lengths of the shown slice, and the artery's surfaces in 3D."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Shapes
from qtpy.QtCore import QObject

from napari_plaque.core.arrays import Floats
from napari_plaque.gui import compat
from napari_plaque.gui.layers.geometry import LayerData, WorldAxes, on_case, set_changed
from napari_plaque.gui.layers.overlays import Overlay
from napari_plaque.gui.state.jobs import Deferred, Steps
from napari_plaque.gui.state.live_measures import LiveMeasures
from napari_plaque.gui.state.navigation import go_to, zoom_to_artery
from napari_plaque.gui.state.viewer_state import Update
from napari_plaque.gui.workspace import Workspace
from napari_plaque.measure import surfaces
from napari_plaque.pipeline.measuring.measures import CALIPER_COLORS, Caliper
from napari_plaque.session.case_session import CaseSession

NAME = "wall and cap"
_WIDTH_MM, _TEXT_GAP_MM, _CROSS_MM = 0.12, 1.6, 1.0
_WALL_OPACITY = 0.25


class _Line(NamedTuple):
    ends: Floats
    color: str
    text: str = ""


class Calipers(QObject):
    """Shown while the measures are. Deleting the layer turns them off."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._live, self._state = workspace.shared(LiveMeasures), workspace.state
        self.is_on, self.overlay = True, Overlay(workspace)
        self._drawn: list[object] = []
        self._was_wanted = False
        # The numbers go first.
        self._soon = Deferred(self, self._refresh)
        self._live.changed.connect(self._soon.request)
        workspace.viewer.dims.events.ndisplay.connect(self._soon.request)
        self.overlay.deleted.connect(partial(self.turn, False))

    def turn(self, is_on: bool) -> None:
        self.is_on = is_on
        self._live.changed.emit()

    def _refresh(self) -> None:
        state, session, case_view = self._state, self._state.session, self._live.workspace.case_view
        if session is None or not (self.is_on and case_view and case_view.is_built):
            self.overlay.remove()
            return
        is_plain = state.view.showing == "case" and not state.view.side_by_side
        is_wanted = self._live.is_watched and is_plain and state.viewer.dims.ndisplay == 2
        if self.overlay.layer is None and is_wanted and self._live.shown and case_view.layers:
            text = {"string": "{text}", "size": 7, "color": "white", "anchor": "center"}
            style = {"ndim": 3, "opacity": 1, "features": {"text": np.array([], str)}, "text": text}
            self.overlay.show(([], {"name": NAME, **style, **on_case(session.exam)}, "shapes"))
            self._drawn = []
        if (layer := self.overlay.layer) is not None:
            # What the user hides stays hidden while nothing else changes.
            set_changed(layer, visible=is_wanted and (layer.visible or not self._was_wanted))
            if is_wanted:
                self._draw(layer, self._lines(session))
        self._was_wanted = is_wanted

    def _lines(self, session: CaseSession) -> list[_Line]:
        if (shown := self._live.shown) is None:
            return []
        grid, index, lines = session.exam.grid, self._state.slice, []
        for caliper in shown.calipers():
            if caliper.slice == index:
                if np.ptp(caliper.ends, axis=0).any():
                    lines.append(_Line(caliper.ends, CALIPER_COLORS[caliper.kind]))
                lines.append(_caption(caliper, shown.artery.center(index), grid.spacing))
        if (muscle := session.edits.notes.on_artery(shown.artery).muscle) is not None:
            at = grid.map_patient_to_indices(muscle).round()
            for reach in np.diag(_CROSS_MM / grid.spacing)[1:] if at[0] == index else ():
                lines.append(_Line(np.array([at - reach, at + reach]), "white"))
        return lines

    def _draw(self, layer: Shapes, lines: list[_Line]) -> None:
        drawn: list[object] = [(line.ends.tolist(), line.text) for line in lines]
        if drawn == self._drawn:
            return
        self._drawn, layer.data = drawn, []
        if lines:
            layer.add_lines(
                [line.ends for line in lines],
                edge_color=[line.color for line in lines],
                edge_width=_WIDTH_MM / min(layer.scale[1:]),
            )
            layer.features = {"text": [line.text for line in lines]}
        layer.editable = False


def _caption(caliper: Caliper, center: Floats, spacing: Floats) -> _Line:
    """An unseen line carries the text: outside the wall, or for the cap within the lumen."""
    inner, outer = caliper.ends
    way = (outer - inner) * spacing
    if not way.any():
        way = (inner - (caliper.slice, *center)) * spacing
    step = _TEXT_GAP_MM * way / (np.linalg.norm(way) or 1) / spacing
    is_cap = caliper.kind == "thinnest cap"
    at = inner - step if is_cap else outer + step
    text = f"{'cap' if is_cap else 'wall'}\n{caliper.length_mm:.2f} mm"
    return _Line(np.array([at, np.add(at, (0, 0, 0.1))]), "transparent", text)


class SurfaceView(QObject):
    """It lasts while the Measure step shows, and follows the artery and its labels."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, self._state, self._viewer = workspace, workspace.state, workspace.viewer
        self._overlays: dict[str, Overlay] = {}
        self._built: tuple[object, ...] = ()
        # The slice and the camera's orientation to come back to.
        self._before: tuple[int, Any] | None = None
        self._soon = Deferred(self, self._follow)
        self._state.changed.connect(self._notice)
        self._viewer.dims.events.ndisplay.connect(self._soon.request)

    @property
    def is_on(self) -> bool:
        return self._before is not None

    def toggle(self) -> None:
        if self.is_on:
            self._leave()
        else:
            self._state.set_view(side_by_side=False)
            self._build()

    def _build(self) -> None:
        if (session := self._state.session) and (artery := self._state.artery):
            labels, tissues = session.labels(), session.exam.settings.tissues
            self._built = (artery, labels)
            self._state.jobs.submit(
                "Building surfaces",
                lambda _: surfaces.build_surfaces(artery, labels, tissues),
                partial(self._show, session),
                key="surfaces",
            )

    def _show(self, session: CaseSession, built: list[surfaces.Surface]) -> Steps:
        if session is not self._state.session or not self._may_show:
            return
        if not self.is_on:
            self._before = self._state.slice, self._viewer.scene.camera.orientation
            self._state.set_view(showing="surfaces")
            self._viewer.dims.ndisplay = 3
        self._remove_layers()
        # The see-through wall is drawn last.
        for surface in sorted(built, key=lambda each: each.name == "wall"):
            yield
            if not self.is_on:
                return
            self._overlays[surface.name] = Overlay.named(self._workspace, f"3D {surface.name}")
            self._overlays[surface.name].show(_layer(surface, session))
        self._aim(session, np.vstack([each.vertices for each in built]))

    def _aim(self, session: CaseSession, vertices: Any) -> None:
        grid, camera = session.exam.grid, self._viewer.scene.camera
        axes = WorldAxes.of(grid).directions
        # Slices may count toward the head or the feet, and the artery must not be mirrored.
        camera.orientation = ("towards" if np.linalg.det(axes) > 0 else "away", "down", "right")
        up = np.sign(axes[2, 0]) or 1
        camera.set_view_direction(view_direction=(0, 1, 0), up_direction=(up, 0, 0))
        world = vertices * grid.spacing + on_case(session.exam)["translate"]
        camera.center = tuple((world.min(axis=0) + world.max(axis=0)) / 2)
        size = float(np.linalg.norm(np.ptp(world, axis=0)))
        camera.zoom = 0.88 * min(self._viewer.canvas.size) / size
        is_axial = grid.anatomical and np.abs(axes[:, 0]).argmax() == 2
        self._state.show_message(
            "Seen from the front, head up. " * bool(is_axial) + "Drag to turn it."
        )

    def _leave(self) -> None:
        assert self._before
        state, (index, orientation), self._before = self._state, self._before, None
        self._remove_layers()
        self._viewer.dims.ndisplay = 2
        self._viewer.scene.camera.orientation = orientation
        if state.view.showing == "surfaces":
            state.set_view(showing="case")
        if state.session and state.view.showing == "case":
            go_to(state, index)
            zoom_to_artery(state)
            state.show_message("")

    def _remove_layers(self) -> None:
        with compat.batched(self._viewer):
            while self._overlays:
                self._overlays.popitem()[1].remove()

    @property
    def _may_show(self) -> bool:
        return self._state.view.step == "Measure" and not self._state.view.side_by_side

    def _notice(self, change: Update) -> None:
        if self.is_on and Update.CASE in change:
            self._leave()
        elif self.is_on:
            self._soon.request()

    def _follow(self) -> None:
        state = self._state
        if not (self.is_on and state.session):
            return
        is_shown = state.view.showing == "surfaces" and self._viewer.dims.ndisplay == 3
        if not (self._may_show and is_shown and state.artery):
            self._leave()
        elif [*map(id, self._built)] != [id(state.artery), id(state.session.labels())]:
            self._build()


def _layer(surface: surfaces.Surface, session: CaseSession) -> LayerData:
    """The first tissue fills most of the wall and would hide the others."""
    is_wall, exam = surface.name == "wall", session.exam
    style = {
        "name": f"3D {surface.name}",
        # napari's own light fails on a flipped axis, and leaves the artery dark.
        "vertex_colors": surface.lit_colors(exam.grid.spacing),
        "shading": "none",
        "opacity": _WALL_OPACITY if is_wall else 1,
        "blending": "translucent" if is_wall else "opaque",
        "visible": surface.name != next(iter(exam.settings.tissues.values())),
    }
    return (surface.vertices, surface.faces), style | on_case(exam), "surface"
