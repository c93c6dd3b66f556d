"""The results of the Python API as layers."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import napari
import numpy as np
from napari.layers import Layer

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import ARTIFACT, VESSEL_PARTS
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files.images import picture_layer, volume_layer
from napari_plaque.gui.files.reader import open_path
from napari_plaque.gui.layers.geometry import LayerData, WorldAxes, axes_in
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.workspace import workspace_of
from napari_plaque.io.slides.pictures import Picture
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.segmentation import Segmentation
from napari_plaque.store.case import Case
from napari_plaque.study.exchange.dropped import MOST_LABELS
from napari_plaque.study.registering.registration import Registration
from napari_plaque.study.scoring.agreement import DISAGREEMENTS, Agreement
from napari_plaque.study.tracing import TracedMask
from napari_plaque.study.whole_images import Aligned, Corrected

_Part = tuple[str, Volume | Picture, dict[int, str] | None]


def show(result: object, viewer: napari.Viewer | None = None) -> napari.Viewer:
    """Put a result into a viewer, in its place in the patient, and return the viewer.

    Args:
        result: A `Volume`, `Exam` or `Segmentation`; what `trace`, `correct_bias`, `align_image`,
            `register_images` or `agree` returns; or a file. A case opens in the Workbench.
        viewer: By default the current one, or else a new one.
    """
    if isinstance(result, TracedMask):
        result = result.file
    parts = [] if isinstance(result, str | os.PathLike) else list(_parts(result))
    viewer = viewer or napari.current_viewer() or napari.Viewer()
    if isinstance(result, str | os.PathLike):
        workspace = workspace_of(viewer)
        if isinstance(result, Case):
            show_dock(viewer, "Workbench")
            workspace.open_case(result)
        else:
            open_path(workspace, Path(result))
        workspace.wait()
    # The topmost volume is never resampled to be shown, unless the viewer has axes already.
    grids = [image.grid for _, image, _ in parts if isinstance(image, Volume)]
    axes = axes_in(viewer.layers) or (WorldAxes.of(grids[-1]) if grids else None)
    for name, image, names in parts:
        made: LayerData
        if isinstance(image, Volume):
            made = volume_layer(image, name, axes, names)
        else:
            made = picture_layer(image, name)
        viewer.add_layer(Layer.create(*made))
    return viewer


def _parts(result: object) -> Iterator[_Part]:
    """From the bottom layer to the top one. Labels come with their names."""
    match result:
        case Volume():
            is_labels = result.data.dtype == np.uint8 and len(np.unique(result.data)) <= MOST_LABELS
            yield ("labels", result, {}) if is_labels else ("image", result, None)
        case Exam():
            for name in sorted(result.images, key=lambda name: name == result.reference):
                yield name, result.images[name], None
            if result.vessel:
                yield "vessel", result.vessel, dict(VESSEL_PARTS)
        case Segmentation():
            yield from _parts(replace(result.exam, vessel=None))
            yield "tissue", result.tissue, {**result.exam.settings.tissues, ARTIFACT: "artifact"}
        case Corrected() | Aligned():
            yield type(result).__name__.lower(), result.image, None
        case Registration():
            yield "fixed", result.fixed.image, None
            yield "registered", result.registered(), None
        case Agreement():
            for case, kinds in result.disagreements.items():
                yield f"{case} disagreement", kinds, dict(DISAGREEMENTS)
        case _:
            raise PlaqueError(f"A {type(result).__name__} has no image to show.")
