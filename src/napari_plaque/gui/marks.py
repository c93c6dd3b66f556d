"""What is written on the picture: the patient's sides, and what is being shown."""

import napari
import numpy as np
from napari.components.overlays import BrushCircleOverlay, TextOverlay

from napari_plaque.gui.frame import frame_in

_POSITIONS = {"caption": "bottom_center", "low side": "bottom_left", "high side": "bottom_right"}
_ENDS = (("R", "L"), ("A", "P"), ("F", "H"))


def unbox_brush(viewer: napari.Viewer) -> None:
    """The brush's backdrop outlives it, and drawn alone it crashes Mesa's software renderer."""
    for overlay in viewer.canvas.overlays.values():
        if isinstance(overlay, BrushCircleOverlay):
            overlay.box = False


def show_marks(viewer: napari.Viewer, caption: str) -> None:
    low, high = side_letters(viewer)
    for (name, position), text in zip(_POSITIONS.items(), (caption, low, high), strict=True):
        key = f"plaque {name}"
        if text and key not in viewer.canvas.overlays:
            size = 8 if name == "caption" else 12
            viewer.canvas.overlays[key] = TextOverlay(position=position, font_size=size, box=True)
        if key in viewer.canvas.overlays:
            overlay = viewer.canvas.overlays[key]
            overlay.text, overlay.visible = text, bool(text)


def side_letters(viewer: napari.Viewer) -> tuple[str, str]:
    """Where in the patient the picture's left and right edges point; empty if that is unknown."""
    frame, dims = frame_in(viewer.layers), viewer.dims
    axis = dims.displayed[-1] - (dims.ndim - 3) if dims.displayed else -1
    if frame is None or not frame.anatomical or dims.ndisplay == 3 or axis < 0:
        return "", ""
    rightward = frame.directions[:, axis]
    if viewer.scene.camera.orientation2d[1] == "left":
        rightward = -rightward
    main = int(np.abs(rightward).argmax())
    low, high = _ENDS[main][:: 1 if rightward[main] > 0 else -1]
    return low, high
