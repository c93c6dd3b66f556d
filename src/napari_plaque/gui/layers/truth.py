"""The truth and the sections' outlines, on the MRI."""

import numpy as np
from napari.layers import Labels, Layer, Vectors

from napari_plaque.core.tissues import rgb
from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.layers.geometry import OWN
from napari_plaque.gui.layers.overlays import add_quietly, on_case, remove_if_there
from napari_plaque.gui.workspace import Workspace
from napari_plaque.study.histology.display import InMri

_LINE_MM = 0.04


class TruthLayers:
    """Both lie on the case's own grid."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.layers: list[Layer] = []
        self._shown: InMri | None = None

    @property
    def were_deleted(self) -> bool:
        return bool(self.layers) and not any(
            x in self._workspace.viewer.layers for x in self.layers
        )

    def show(self, found: InMri | None) -> None:
        viewer, case_view = self._workspace.viewer, self._workspace.case_view
        if found is self._shown:
            return
        self._shown = found
        if found is None or case_view is None:
            layers, self.layers = self.layers, []
            for layer in layers:
                remove_if_there(viewer, layer)
            return
        exam, is_new = case_view.case_layers.session.exam, not self.layers
        if is_new:
            style = case_view.case_layers.label_style(roles.TISSUE)
            self.layers = [
                Labels(found.truth, name="histology truth", opacity=0.7, **style, **on_case(exam)),
                Vectors(
                    ndim=3,
                    name="section outlines",
                    vector_style="line",
                    edge_width=_LINE_MM / exam.grid.spacing[1:].min(),
                    opacity=1,
                    **on_case(exam),
                ),
            ]
        truth, outlines = self.layers
        truth.data, truth.editable = found.truth, False
        steps, colors = [np.zeros((0, 2, 3))], [np.zeros((0, 4))]
        for color, points in found.outlines:
            # Each piece is drawn flat, on the slice that it passes through.
            starts = np.column_stack([points[:-1, 0].round(), points[:-1, 1:]])
            inside = (starts[:, 0] >= 0) & (starts[:, 0] < exam.grid.shape[0])
            steps.append(np.stack([starts, np.diff(points, axis=0) * (0, 1, 1)], axis=1)[inside])
            colors.append(np.tile((*rgb(color), 255), (inside.sum(), 1)) / 255)
        outlines.data = np.concatenate(steps)
        if len(outlines.data):
            outlines.edge_color = np.concatenate(colors)
        for layer in self.layers if is_new else ():
            layer.metadata[OWN] = True
            add_quietly(viewer, layer)
