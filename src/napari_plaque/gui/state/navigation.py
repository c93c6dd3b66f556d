"""Moving through a case: slices, arteries, and the place to come back to."""

from collections.abc import Sequence
from typing import TypeVar

import napari
import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.gui.layers.geometry import WorldAxes
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.session.review import doubtful_slices
from napari_plaque.vessel.arteries import Artery

Item = TypeVar("Item")
_MARGIN_MM = 5.0


def shows_slices(viewer: napari.Viewer) -> bool:
    """Whether the canvas shows the plane of the slices, neither rolled, transposed nor in 3D."""
    return bool(viewer.dims.displayed == (viewer.dims.ndim - 2, viewer.dims.ndim - 1))


def show_slices(viewer: napari.Viewer) -> None:
    viewer.dims.ndisplay = 2
    viewer.dims.order = tuple(range(viewer.dims.ndim))


def screen_signs(viewer: napari.Viewer) -> Floats:
    """1 where the shown axes run down and right, and -1 where one is flipped."""
    ways = [*map(str, viewer.scene.camera.orientation2d)]
    return np.where(np.equal(ways, ("down", "right")), 1.0, -1.0)


def voxel_at(state: ViewerState, world: ArrayLike) -> Floats:
    """The place on the case's upright grid of a point in the viewer; -1 if between panels."""
    assert state.session
    grid, point = state.session.exam.grid, np.asarray(world)[-3:]
    if state.mosaic is None:
        return map_points(np.linalg.inv(_to_world(grid)), point)
    panel, place = state.mosaic.locate(point[1:] / grid.spacing[1:])
    return np.array([state.slice, *place]) if panel >= 0 else np.full(3, -1.0)


def shown_slice(state: ViewerState) -> int:
    if state.session is None or state.viewer.dims.ndim < 3:
        return 0
    grid = state.session.exam.grid
    index = map_points(np.linalg.inv(_to_world(grid)), state.viewer.dims.point[-3:])[0]
    return int(np.clip(round(index), 0, grid.shape[0] - 1))


def go_to(state: ViewerState, index: int | None = None, artery: str | None = None) -> None:
    """Show a slice of an artery; by default, the artery's nearest to the one that shows."""
    if state.session is None or state.viewer.dims.ndim < 3:
        return
    if artery is not None:
        state.set_view(artery=artery)
    if index is None:
        drawn = state.artery.slices if state.artery else [state.slice]
        index = min(drawn, key=lambda at: abs(at - state.slice))
    dims = state.viewer.dims
    dims.set_point(dims.ndim - 3, map_points(_to_world(state.session.exam.grid), (index, 0, 0))[0])


def zoom_to_artery(state: ViewerState) -> None:
    zoom_to(state, state.artery)


def zoom_to(state: ViewerState, artery: Artery | None) -> None:
    """Side by side, to all panels; with no artery, to the whole image."""
    viewer = state.viewer
    if state.session is None or not shows_slices(viewer):
        viewer.fit_to_view()
        return
    grid, margin = state.session.exam.grid, 0.0
    if state.mosaic:
        end = state.mosaic.origins.max(axis=0) + state.mosaic.size
        corners = (np.array([(0, 0, 0), (0, *end)]) - 0.5) * grid.spacing
    else:
        box, margin = (grid.crop(artery.window), _MARGIN_MM) if artery else (grid, 0)
        corners = map_points(_to_world(box, grid), box.corners)
    size = np.ptp(corners, axis=0)[1:] + 2 * margin
    viewer.scene.camera.center = tuple(corners.mean(axis=0))
    viewer.scene.camera.zoom = float(min(viewer.canvas.size / size))


def artery_in_view(state: ViewerState) -> Artery | None:
    """The chosen artery if it is on the screen, or else the only one that is."""
    viewer, session = state.viewer, state.session
    if session is None or state.mosaic or state.view.showing != "case" or not shows_slices(viewer):
        return None
    camera, to_world = viewer.scene.camera, _to_world(session.exam.grid)
    seen = []
    for artery in session.arteries:
        corners = map_points(
            to_world, [[x.start for x in artery.window], [x.stop for x in artery.window]]
        )
        gap = np.clip(camera.center[1:], *corners[:, 1:]) - camera.center[1:]
        seen += [artery] * bool(
            (np.abs(gap) * camera.zoom < np.divide(viewer.canvas.size, 2)).all()
        )
    return seen[0] if len(seen) == 1 else state.artery


def next_artery(state: ViewerState) -> None:
    if state.session and state.artery:
        names = [artery.name for artery in state.session.arteries]
        go_to(state, artery=following(names, state.artery.name))


def next_doubtful_slice(state: ViewerState) -> None:
    """The most doubtful slice; from there, the next most."""
    if state.session is None or state.artery is None:
        return
    if not (places := doubtful_slices(state.session)):
        state.show_message(
            "No slice is left to check." if state.session.segmentation else "Segment first."
        )
        return
    here = (state.artery.name, state.slice)
    artery, index = following(places, here) if here == state.last_doubtful else places[0]
    if (artery, index) == here:
        artery, index = following(places, here)
    state.last_doubtful = (artery, index)
    go_to(state, index, artery)


def following(items: Sequence[Item], current: Item) -> Item:
    """The next item, and the first after the last or after one that is not listed."""
    return items[(items.index(current) + 1) % len(items)] if current in items else items[0]


def _to_world(grid: Grid, framed: Grid | None = None) -> Floats:
    return np.asarray(np.linalg.solve(WorldAxes.of(framed or grid).world_to_patient, grid.affine))
