"""Work on layers that belong to no case: they are copied into one, in the recovery folder."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from napari.layers import Image, Labels, Layer
from qtpy.QtWidgets import QWidget

from napari_plaque.core.contrasts import KNOWN_CONTRASTS
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.orientation import reorder
from napari_plaque.core.progress import Progress
from napari_plaque.core.settings import Settings
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files.images import AS_READ, checksum
from napari_plaque.gui.layers.geometry import (
    GEOMETRY,
    PIXEL_SPACE,
    PLAIN,
    LayerData,
    has_size,
    has_units,
    shape_of,
    volume_of,
)
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.session.from_volumes import case_from_volumes, guess_contrast
from napari_plaque.store.case import Case


def is_gray_image(layer: Layer) -> bool:
    return isinstance(layer, Image) and not layer.rgb and layer.ndim <= 3


def unsaved_layers(workspace: Workspace, kind: type[Layer]) -> list[Layer]:
    """Gray images or labels that are not those of the open case."""
    own = workspace.case_view.layers if workspace.case_view else []
    found = [layer for layer in workspace.viewer.layers if isinstance(layer, kind)]
    usable = [each for each in found if not getattr(each, "rgb", False) and each.ndim <= 3]
    return [layer for layer in usable if layer not in own]


def adopt(
    workspace: Workspace,
    images: Mapping[str, Layer],
    vessel: Layer | Volume | None,
    painted: Layer | Volume | None,
    settings: Settings,
    then: Callable[[], object] = lambda: None,
    earlier: tuple[Exam, Edits] | None = None,
) -> None:
    """Open copies of these layers as a case. The layers themselves are hidden, and unchanged."""
    state, layers = workspace.state, workspace.viewer.layers
    chosen = [layer for layer in (*images.values(), vessel, painted) if isinstance(layer, Layer)]
    try:
        ensure_sizes(workspace.window, chosen, layers)
        volumes = {name: volume_of(layer, layers) for name, layer in images.items()}
        mask, paint = (
            volume_of(each, layers) if isinstance(each, Layer) else each
            for each in (vessel, painted)
        )
    except PlaqueError as error:
        state.show_error(str(error))
        return

    is_kept = all(each is None or _is_as_read(each) for each in (vessel, painted))

    def copy(progress: Progress) -> Case:
        return case_from_volumes(
            volumes, mask, paint, settings, progress, is_kept_elsewhere=is_kept, earlier=earlier
        )

    def show(case: Case) -> None:
        for layer in chosen:
            layer.visible = False
        # One layer without units would turn them off for the case's too.
        for layer in layers:
            if has_size(layer.scale, layer.units) and not has_units(layer.units):
                layer.units = ("mm",) * layer.ndim
        workspace.open_case(case, then)

    state.run("Copying the layers", copy, show)


def as_painted(made: LayerData, has_axes: bool) -> LayerData:
    """Recovered paint of an image with no patient geometry lies as the plain layer did.

    `has_axes` says that volumes from files are open, on which a stack of labels lies already.
    """
    data, arguments, kind = made
    geometry = arguments.get("metadata", {}).get(GEOMETRY)
    if kind != "labels" or geometry is None:
        return made
    grid = geometry.stored
    if grid.anatomical or not np.allclose(grid.directions, PLAIN.directions):
        return made
    if has_axes and grid.shape[0] > 1:
        return made
    data = np.array(reorder(Volume(data, geometry.shown), grid.directions).data)
    if geometry.original is not None:
        data = np.array(geometry.original.data)
    ndim, place = 2 if len(data) == 1 else 3, PLAIN.placement(grid, grid)
    style = {key: value for key, value in arguments.items() if key not in place}
    # Paint on an image of unknown size is stored with 1 mm voxels, which must not pass for true.
    if has_size(place["scale"], ["pixel"]) or any(place["translate"]):
        style |= {key: place[key][-ndim:] for key in ("scale", "translate", "units")}
    return data.reshape(data.shape[-ndim:]), style, kind


def ask_and_adopt(workspace: Workspace) -> None:
    images, masks = unsaved_layers(workspace, Image), unsaved_layers(workspace, Labels)
    if not images:
        workspace.state.show_error("There is no image in the layer list. Drop some on the window.")
        return
    fields = {}
    for layer in images:
        guess, tip = guess_contrast(layer.name), "Which contrast this layer holds."
        fields[layer.name] = dialogs.pick((guess, *KNOWN_CONTRASTS, dialogs.UNUSED), guess, tip)
    names = {"": "none: I will trace it", **{layer.name: layer.name for layer in masks}}
    likeliest = next((name for name in names if "vessel" in name.lower()), "")
    vessel = dialogs.pick(names, likeliest, "A layer with 1 for lumen and 2 for wall.")
    protocols = {"in-vivo": "in vivo", "ex-vivo": "ex vivo"}
    protocol = dialogs.pick(protocols, "in-vivo", "Ex vivo means a specimen scanned in fluid.")
    form = {**fields, "Vessel mask:": vessel, "Scanned:": protocol}
    if not dialogs.ask(workspace.window, "Use open layers", "Say what each layer is.", form):
        return
    named = [(box.value, layer) for box, layer in zip(fields.values(), images, strict=True)]
    used = [(name, layer) for name, layer in named if name != dialogs.UNUSED]
    if len(dict(used)) < len(used):
        workspace.state.show_error("Two layers were given the same contrast. Use one of them.")
        return
    mask = next((layer for layer in masks if layer.name == vessel.value), None)
    dims = workspace.viewer.dims
    point = dims.point

    def stay_on_slice() -> None:
        if mask is None and len(point) == dims.ndim:
            dims.point = point

    settings = Settings(protocol=protocol.value)
    adopt(workspace, dict(used), mask, None, settings, stay_on_slice)


def _is_as_read(labels: Layer | Volume) -> bool:
    read = labels.metadata.get(AS_READ) if isinstance(labels, Layer) else None
    return read is not None and read == checksum(labels.data)


def ensure_sizes(parent: QWidget, layers: Sequence[Layer], others: Sequence[Layer] = ()) -> None:
    """One without a size takes that of another of its shape; failing that, the user is asked.

    Labels, points and shapes among `others` that lay on it stay on it. It stops at a question
    that is not answered.
    """
    for layer in layers:
        if _is_sized(layer) or layer.ndim > 3:
            continue
        twin = next((each for each in layers if _is_sized(each) and _is_alike(each, layer)), None)
        if twin is not None and GEOMETRY not in twin.metadata:
            layer.scale, layer.translate, layer.units = twin.scale, twin.translate, twin.units
            continue
        size = dialogs.ask_voxel_size(parent, layer.name, is_flat=layer.ndim == 2)
        if size is None:
            return
        for each in (layer, *others):
            if not _is_sized(each) and _is_alike(each, layer):
                each.scale, each.units = size[-layer.ndim :], ("mm",) * layer.ndim
                each.translate = each.translate * each.scale
                each.metadata.pop(PIXEL_SPACE, None)


def _is_sized(layer: Layer) -> bool:
    return has_size(layer.scale, layer.units)


def _is_alike(one: Layer, other: Layer) -> bool:
    if isinstance(one, Image | Labels) and isinstance(other, Image | Labels):
        return shape_of(one) == shape_of(other)
    return bool(one.ndim == other.ndim)
