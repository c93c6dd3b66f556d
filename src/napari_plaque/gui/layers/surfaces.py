"""The artery as surfaces in 3D, and the way back to its slices."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer, Surface
from qtpy.QtCore import QObject, QTimer, Signal

from napari_plaque.gui.layers.geometry import WorldAxes
from napari_plaque.gui.layers.overlays import add_quietly, on_case, remove_if_there
from napari_plaque.gui.state.jobs import Steps
from napari_plaque.gui.state.live_measures import LiveMeasures
from napari_plaque.gui.state.navigation import go_to, zoom_to_artery
from napari_plaque.measure import surfaces
from napari_plaque.session.case_session import CaseSession

_WALL_OPACITY = 0.25


class SurfaceView(QObject):
    """It lasts while the Measure step shows, and follows the artery and its labels."""

    changed = Signal()

    def __init__(self, live: LiveMeasures, parent: QObject) -> None:
        super().__init__(parent)
        self._live, self._state, self._viewer = live, live.state, live.state.viewer
        self.layers: list[Surface] = []
        self._session: CaseSession | None = None
        self._built: tuple[object, ...] = ()
        self._hidden: list[Layer] = []
        self._slice = 0
        self._orientation: Any = None
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._follow)
        self._state.changed.connect(self._follow_soon)
        self._viewer.dims.events.ndisplay.connect(self._follow_soon)
        live.workspace.closing.connect(self._soon.stop)

    @property
    def is_on(self) -> bool:
        return self._session is not None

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
        viewer, is_first = self._viewer, not self.is_on
        if not self._may_show(session):
            return
        if is_first:
            self._session, self._slice = session, self._state.slice
            self._orientation = viewer.scene.camera.orientation
            self._hidden = [layer for layer in viewer.layers if layer.visible]
            for layer in self._hidden:
                layer.visible = False
            viewer.dims.ndisplay = 3
            self.changed.emit()
        self._remove_layers()
        # The see-through wall is drawn last.
        for surface in sorted(built, key=lambda each: each.name == "wall"):
            yield
            if not self.is_on:
                return
            self.layers.append(_layer(surface, session))
            add_quietly(viewer, self.layers[-1])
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
        viewer, session, self._session = self._viewer, self._session, None
        self._remove_layers()
        viewer.dims.ndisplay = 2
        viewer.scene.camera.orientation = self._orientation
        hidden, self._hidden = self._hidden, []
        is_grid = self._state.view.side_by_side and session is self._state.session
        for layer in () if is_grid else hidden:
            layer.visible = True
        if session is self._state.session and (case_view := self._live.workspace.case_view):
            case_view.panels.refresh(force=True)
            go_to(self._state, self._slice)
            zoom_to_artery(self._state)
            self._state.show_message("")
        self.changed.emit()

    def _remove_layers(self) -> None:
        while self.layers:
            remove_if_there(self._viewer, self.layers.pop())

    def _may_show(self, session: CaseSession | None) -> bool:
        view = self._state.view
        return session is self._state.session and view.step == "Measure" and not view.side_by_side

    def _follow_soon(self) -> None:
        if self._live.is_switching:
            self._follow()
        elif self.is_on:
            self._soon.start(0)

    def _follow(self) -> None:
        if self._session is None:
            return
        if not self._may_show(self._session) or self._viewer.dims.ndisplay == 2:
            self._leave()
        elif [*map(id, self._built)] != [id(self._state.artery), id(self._session.labels())]:
            self._build()


def _layer(surface: surfaces.Surface, session: CaseSession) -> Surface:
    """The first tissue fills most of the wall and would hide the others."""
    is_wall = surface.name == "wall"
    return Surface(
        (surface.vertices, surface.faces),
        name=f"3D {surface.name}",
        # napari's own light fails on a flipped axis, and leaves the artery dark.
        vertex_colors=surface.lit_colors(session.exam.grid.spacing),
        shading="none",
        opacity=_WALL_OPACITY if is_wall else 1,
        blending="translucent" if is_wall else "opaque",
        visible=surface.name != next(iter(session.exam.settings.tissues.values())),
        **on_case(session.exam),
    )
