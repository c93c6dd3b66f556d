"""Moving through a case: slices, arteries, and the place to come back to."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.gui.layers.geometry import Frame
from napari_plaque.gui.state.viewer_state import Desk
from napari_plaque.session.review import doubtful_slices
from napari_plaque.vessel.arteries import Artery

Item = TypeVar("Item")
_MARGIN_MM = 5.0


def voxel_at(desk: Desk, world: ArrayLike) -> Floats:
    """The place on the case's upright grid of a point in the viewer; -1 if between panels."""
    assert desk.reading
    grid, point = desk.reading.exam.grid, np.asarray(world)[-3:]
    if desk.mosaic is None:
        return map_points(np.linalg.inv(_to_world(grid)), point)
    panel, place = desk.mosaic.locate(point[1:] / grid.spacing[1:])
    return np.array([desk.slice, *place]) if panel >= 0 else np.full(3, -1.0)


def shown_slice(desk: Desk) -> int:
    if desk.reading is None or desk.viewer.dims.ndim < 3:
        return 0
    grid = desk.reading.exam.grid
    index = map_points(np.linalg.inv(_to_world(grid)), desk.viewer.dims.point[-3:])[0]
    return int(np.clip(round(index), 0, grid.shape[0] - 1))


def go_to(desk: Desk, index: int | None = None, artery: str | None = None) -> None:
    """Show a slice of an artery; by default, the artery's nearest to the one that shows."""
    if desk.reading is None:
        return
    is_other = artery is not None and artery != (desk.artery and desk.artery.name)
    if artery is not None:
        desk.look(artery=artery)
    if index is None:
        drawn = desk.artery.slices if desk.artery else [desk.slice]
        index = min(drawn, key=lambda at: abs(at - desk.slice))
    dims = desk.viewer.dims
    dims.set_point(dims.ndim - 3, map_points(_to_world(desk.reading.exam.grid), (index, 0, 0))[0])
    if is_other:
        zoom_to_artery(desk)


def zoom_to_artery(desk: Desk) -> None:
    zoom_to(desk, desk.artery)


def zoom_to(desk: Desk, artery: Artery | None) -> None:
    """Side by side, to all panels; with no artery, to the whole image."""
    viewer, dims = desk.viewer, desk.viewer.dims
    if desk.reading is None or dims.displayed[-2:] != (dims.ndim - 2, dims.ndim - 1):
        viewer.fit_to_view()
        return
    grid, margin = desk.reading.exam.grid, 0.0
    if desk.mosaic:
        end = desk.mosaic.origins.max(axis=0) + desk.mosaic.size
        corners = (np.array([(0, 0, 0), (0, *end)]) - 0.5) * grid.spacing
    else:
        box, margin = (grid.crop(artery.window), _MARGIN_MM) if artery else (grid, 0)
        corners = map_points(_to_world(box, grid), box.corners)
    size = np.ptp(corners, axis=0)[1:] + 2 * margin
    viewer.scene.camera.center = tuple(corners.mean(axis=0))
    viewer.scene.camera.zoom = float(min(viewer.canvas.size / size))


def next_artery(desk: Desk) -> None:
    if desk.reading and desk.artery:
        names = [artery.name for artery in desk.reading.arteries]
        go_to(desk, artery=following(names, desk.artery.name))


def next_doubtful_slice(desk: Desk) -> None:
    """The most doubtful slice; from there, the next most."""
    if desk.reading is None or desk.artery is None:
        return
    if not (places := doubtful_slices(desk.reading)):
        desk.say("No slice is left to check." if desk.reading.segmentation else "Segment first.")
        return
    here = (desk.artery.name, desk.slice)
    artery, index = following(places, here) if here == desk.last_doubtful else places[0]
    if (artery, index) == here:
        artery, index = following(places, here)
    desk.last_doubtful = (artery, index)
    go_to(desk, index, artery)


def following(items: Sequence[Item], current: Item) -> Item:
    """The next item, and the first after the last or after one that is not listed."""
    return items[(items.index(current) + 1) % len(items)] if current in items else items[0]


def _to_world(grid: Grid, framed: Grid | None = None) -> Floats:
    return np.asarray(np.linalg.solve(Frame.of(framed or grid).world_to_patient, grid.affine))
