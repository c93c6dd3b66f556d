"""What happens when a file or a folder is dropped on napari, or a sample is chosen."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
from napari.layers import Layer
from napari.utils.notifications import show_warning

from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.gui import questions
from napari_plaque.gui.docks import show_dock
from napari_plaque.gui.file_layers import LayerData, SeveralVolumes, image_layers, volume_layer
from napari_plaque.gui.frame import KEY, Frame, frame_in
from napari_plaque.gui.mark_layers import landmark_layer, outline_layer, picture_placement
from napari_plaque.gui.workspace import Workspace, workspace_of
from napari_plaque.io.landmarks import LANDMARK_SUFFIXES
from napari_plaque.io.outlines import OUTLINE_SUFFIXES
from napari_plaque.io.volumes import UnknownPixelSize
from napari_plaque.study.case import find_cases, only_case
from napari_plaque.study.folders import find_file
from napari_plaque.study.models import load_model
from napari_plaque.study.recovery import recovery_root
from napari_plaque.study.samples import copy_sample

# napari's way to say that a reader has done its work without handing back a layer.
_NO_LAYERS: list[Any] = [(None,)]


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[Any]]:
    return read


def read(path: str | list[str]) -> list[Any]:
    """Layers for files. In a window, a case opens in the Workbench."""
    paths = [Path(each) for each in ([path] if isinstance(path, str | Path) else path)]
    viewer = napari.current_viewer()
    layers: list[LayerData] = []
    for each in paths:
        if viewer:
            layers += _read_in_window(workspace_of(viewer), each)
        elif folder := _case_folder(each):
            layers += _plain_case_layers(folder)
        else:
            frame = next(
                (layer[1]["metadata"][KEY].frame for layer in layers if "metadata" in layer[1]),
                None,
            )
            layers += _file_layers(each, frame, {}, {}, warnings.warn, SILENT)
    return layers or _NO_LAYERS


def open_path(workspace: Workspace, path: Path) -> None:
    try:
        for data, arguments, kind in _read_in_window(workspace, path):
            workspace.viewer.add_layer(Layer.create(data, arguments, kind))
    except PlaqueError as error:
        workspace.desk.complain(str(error))


def own_sample(name: str) -> Path:
    """The user's own copy, so that what they paint on a sample stays."""
    return copy_sample(recovery_root() / ".samples" / name).folder


def sample_neck() -> list[Any]:
    return read(str(own_sample("simulated-neck")))


def sample_specimen() -> list[Any]:
    return read(str(own_sample("simulated-specimen")))


def _read_in_window(workspace: Workspace, path: Path) -> list[LayerData]:
    """napari wants the layers from this very call, so it waits while the window stays alive."""
    viewer, desk = workspace.viewer, workspace.desk
    if folder := _case_folder(path):
        show_dock(viewer, "Workbench")
        workspace.open(folder)
    elif path.suffix.lower() == ".plaque":
        if desk.reading is None:
            raise PlaqueError(f"{path.name} is a model. Open a case first, then drop it again.")
        desk.jobs.submit("Reading the model", lambda _: load_model(path), desk.use_model)
    else:
        return _ask_and_read(workspace, path)
    workspace.wait()
    return []


def _ask_and_read(workspace: Workspace, path: Path) -> list[LayerData]:
    viewer, desk = workspace.viewer, workspace.desk
    frame, picture = frame_in(viewer.layers), picture_placement(viewer)
    answers: dict[str, Any] = {}
    remarks: list[str] = []
    while True:
        try:
            layers = desk.jobs.call(
                f"Reading {path.name}",
                lambda progress: _file_layers(
                    path, frame, picture, answers, remarks.append, progress
                ),
            )
        except Cancelled:
            return []
        except UnknownPixelSize:
            answers["spacing"] = questions.ask_voxel_size(
                workspace.window, path.name, is_flat=False
            )
        except SeveralVolumes as several:
            answers["series"] = questions.ask_series(workspace.window, path.name, several.entries)
        else:
            for remark in remarks:
                show_warning(remark)
            return layers
        if None in answers.values():
            return []


def _file_layers(
    path: Path,
    frame: Frame | None,
    picture: dict[str, Any],
    answers: dict[str, Any],
    remark: Callable[[str], None],
    progress: Progress,
) -> list[LayerData]:
    suffix = path.suffix.lower()
    may_be_points = path.is_file() and suffix in LANDMARK_SUFFIXES
    if (
        path.is_file()
        and suffix in OUTLINE_SUFFIXES
        and not path.name.lower().endswith(".mrk.json")
    ):
        try:
            return [outline_layer(path, picture, remark)]
        except PlaqueError:
            # An ImageJ file holds areas or points.
            if not may_be_points:
                raise
    if may_be_points:
        return [landmark_layer(path, picture, frame)]
    return image_layers(path, frame, progress=progress, **answers)


def _case_folder(path: Path) -> Path | None:
    if path.name.lower() in ("case.toml", "study.toml"):
        return path.parent
    if path.is_dir():
        with suppress(PlaqueError):
            find_cases(path)
            return path
    return path if path.is_dir() and find_file(path, "study.toml") else None


def _plain_case_layers(folder: Path) -> list[LayerData]:
    """With no window there is no Workbench, only the images and the mask."""
    case = only_case(folder)
    exam = case.load()
    frame = Frame.of(exam.grid)
    layers = [volume_layer(image, name, frame) for name, image in exam.images.items()]
    mask = exam.as_stored(case.edit_store().load(exam).mask(exam))
    return [*layers, volume_layer(mask, "vessel", frame, {})]
