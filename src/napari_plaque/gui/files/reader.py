"""What happens when a file or a folder is dropped on napari, or a sample is chosen."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
from napari.layers import Layer
from napari.utils.notifications import show_warning

from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.gui.files.annotations import OpenImages, WhichPictures, annotation_layers
from napari_plaque.gui.files.images import (
    FILES,
    SeveralSeries,
    SeveralVolumes,
    dicom_layers,
    image_layers,
    is_shown,
    volume_layer,
)
from napari_plaque.gui.layers.geometry import GEOMETRY, LayerData, WorldAxes, axes_in
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.workspace import Workspace, workspace_of
from napari_plaque.io.volumes import UnknownPixelSize, is_dicom_source
from napari_plaque.store.models import sample_data
from napari_plaque.store.recovery import recovery_root
from napari_plaque.study.case import only_case
from napari_plaque.study.exchange.dropped import case_folder, loose_images
from napari_plaque.study.exchange.marks import is_marks_file
from napari_plaque.study.samples import SAMPLE_NAME, SPECIMEN_NAME, copy_sample

# napari's way to say that a reader has done its work without handing back a layer.
_NO_LAYERS: list[Any] = [(None,)]
_ZARR_FILES = ("zarr.json", ".zarray", ".zgroup")


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[Any]] | None:
    """napari offers every folder, and every file whose name ends in a number."""
    first = Path(path if isinstance(path, str | Path) else path[0])
    if first.is_dir():
        is_zarr = first.suffix.lower() == ".zarr" or any((first / x).exists() for x in _ZARR_FILES)
        return None if is_zarr else read
    is_in_capitals = first.name.isupper() and not first.suffix and first.name != "DICOMDIR"
    if (first.name[-1:].isdigit() or is_in_capitals) and first.is_file():
        from napari_plaque.io.dicom.header import is_dicom

        return read if is_dicom(first) else None
    return read


def read(path: str | list[str]) -> list[Any]:
    """Layers for files. In a window, a case opens in the Workbench and an export in Import."""
    paths = [Path(each) for each in ([path] if isinstance(path, str | Path) else path)]
    viewer = napari.current_viewer()
    return _read_all(workspace_of(viewer) if viewer else None, paths) or _NO_LAYERS


def open_path(
    workspace: Workspace, path: Path, adjust: Callable[[LayerData], LayerData] = lambda made: made
) -> None:
    try:
        for made in _read_all(workspace, [path]):
            workspace.viewer.add_layer(Layer.create(*adjust(made)))
    except PlaqueError as error:
        workspace.state.show_error(str(error))


def own_sample(name: str) -> Path:
    """The user's own copy, so that what they paint on a sample stays."""
    folder = recovery_root() / ".samples" / name
    copy_sample(folder, name)
    if (sample_data() / name / "expected").is_dir():
        copy_sample(folder / "expected", f"{name}/expected")
    return folder


def sample_neck() -> list[Any]:
    return _open_sample(SAMPLE_NAME)


def sample_specimen() -> list[Any]:
    return _open_sample(SPECIMEN_NAME)


def _open_sample(name: str) -> list[Any]:
    """napari insists on adding a sample's layer itself, so the open case lends it one."""
    layers, viewer = read(str(own_sample(name))), napari.current_viewer()
    if viewer and (case_view := workspace_of(viewer).case_view):
        return [case_view.case_layers.lend(case_view.state.view.contrast)]
    return layers


def _read_all(workspace: Workspace | None, paths: list[Path]) -> list[LayerData]:
    shown = workspace.viewer.layers if workspace else []
    axes, known = axes_in(shown), [layer.metadata for layer in shown]
    layers: list[LayerData] = []
    for path in paths:
        folder = case_folder(path)
        for each in [path] if folder else loose_images(path) or [path]:
            if is_shown(each, known):
                continue
            if workspace:
                made = _read_in_window(workspace, each, folder, axes)
            elif folder:
                made = _plain_case_layers(folder)
            else:
                made = _file_layers(each, axes, OpenImages(), {}, warnings.warn, SILENT)
            # Outlines bring their picture, which may have come earlier in the same list.
            keys = [one[FILES] for one in known if FILES in one]
            made = [one for one in made if one[1].get("metadata", {}).get(FILES) not in keys]
            layers += made
            known += [arguments.get("metadata", {}) for _, arguments, _ in made]
            axes = axes or next((e[GEOMETRY].axes for e in known if GEOMETRY in e), None)
    return layers


def _read_in_window(
    workspace: Workspace, path: Path, case: Path | None, axes: WorldAxes | None
) -> list[LayerData]:
    """napari wants the layers from this very call, so it waits while the window stays alive."""
    viewer, state = workspace.viewer, workspace.state
    if case:
        show_dock(viewer, "Workbench")
        workspace.open(case)
    elif path.suffix.lower() == ".plaque":
        if state.session is None:
            raise PlaqueError(f"{path.name} is a model. Open a case first, then drop it again.")
        state.load_model(path)
    else:
        return _ask_and_read(workspace, path, axes)
    workspace.wait()
    return []


def _ask_and_read(workspace: Workspace, path: Path, axes: WorldAxes | None) -> list[LayerData]:
    window, images = workspace.window, OpenImages.of(workspace.viewer)
    answers: dict[str, Any] = {}
    remarks: list[str] = []
    while None not in answers.values():
        try:
            layers = workspace.state.jobs.call(
                "Reading",
                lambda progress: _file_layers(
                    path, axes, images, answers, remarks.append, progress
                ),
            )
        except Cancelled:
            break
        except SeveralSeries as several:
            show_dock(workspace.viewer, "Import").show_series(path, several.series)
            break
        except UnknownPixelSize:
            answers["spacing"] = dialogs.ask_voxel_size(window, path.name, is_flat=False)
        except SeveralVolumes as several:
            answers["series"] = dialogs.ask_series(window, path.name, several.entries)
        except WhichPictures as error:
            answers["pair"] = _ask_pair(workspace, str(error), [*images.pictures])
        else:
            for remark in remarks:
                show_warning(remark)
            return layers
    return []


def _ask_pair(workspace: Workspace, text: str, names: list[str]) -> tuple[str, str] | None:
    fixed = dialogs.pick(names, names[-2], "BigWarp's fixed image.")
    moving = dialogs.pick(names, names[-1], "BigWarp's moving image.")
    fields = {"Fixed": fixed, "Moving": moving}
    return (
        (fixed.value, moving.value)
        if dialogs.ask(workspace.window, "Landmark pairs", text, fields)
        else None
    )


def _file_layers(
    path: Path,
    axes: WorldAxes | None,
    images: OpenImages,
    answers: dict[str, Any],
    remark: Callable[[str], None],
    progress: Progress,
) -> list[LayerData]:
    if is_marks_file(path):
        return annotation_layers(path, images, remark, **answers)
    if is_dicom_source(path):
        return dicom_layers(path, axes, progress)
    return image_layers(path, axes, progress=progress, **answers)


def _plain_case_layers(folder: Path) -> list[LayerData]:
    """With no window there is no Workbench, only the images and the mask."""
    case = only_case(folder)
    exam = case.load()
    axes = WorldAxes.of(exam.grid)
    layers = [volume_layer(image, name, axes) for name, image in exam.images.items()]
    mask = exam.as_stored(case.edit_store().load(exam).mask(exam))
    return [*layers, volume_layer(mask, "vessel", axes, {})]
