"""The truth and the sections' outlines, on the MRI."""

import numpy as np

from napari_plaque.core.tissues import rgb
from napari_plaque.gui import compat
from napari_plaque.gui.layers.case_layers import TISSUE
from napari_plaque.gui.layers.geometry import on_case
from napari_plaque.gui.layers.overlays import Overlay
from napari_plaque.gui.workspace import Workspace
from napari_plaque.study.histology.display import InMri

_LINE_MM = 0.04


class TruthLayers:
    """Both lie on the case's own grid."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.labels, self.outlines = Overlay(workspace), Overlay(workspace)
        self._shown: InMri | None = None

    def show(self, found: InMri | None) -> None:
        was, self._shown, case_view = self._shown, found, self._workspace.case_view
        if found is was:
            return
        if found is None or case_view is None:
            with compat.batched(self._workspace.viewer):
                self.labels.remove()
                self.outlines.remove()
            return
        exam = case_view.case_layers.session.exam
        style = {"name": "histology truth", "opacity": 0.7} | on_case(exam)
        self.labels.show((found.truth, style | case_view.case_layers.label_style(TISSUE), "labels"))
        steps, colors = [np.zeros((0, 2, 3))], [np.zeros((0, 4))]
        for color, points in found.outlines:
            # Each piece is drawn flat, on the slice that it passes through.
            starts = np.column_stack([points[:-1, 0].round(), points[:-1, 1:]])
            inside = (starts[:, 0] >= 0) & (starts[:, 0] < exam.grid.shape[0])
            steps.append(np.stack([starts, np.diff(points, axis=0) * (0, 1, 1)], axis=1)[inside])
            colors.append(np.tile((*rgb(color), 255), (inside.sum(), 1)) / 255)
        width = _LINE_MM / exam.grid.spacing[1:].min()
        style = {
            "name": "section outlines",
            "vector_style": "line",
            "edge_width": width,
            "opacity": 1,
        }
        layer = self.outlines.show((np.concatenate(steps), style | on_case(exam), "vectors"))
        if len(layer.data):
            layer.edge_color = np.concatenate(colors)
