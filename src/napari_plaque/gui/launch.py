"""Open napari with the Workbench."""

from pathlib import Path

import napari
from qtpy.QtWidgets import QApplication

from napari_plaque.gui.files.reader import open_path
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.workspace import workspace_of
from napari_plaque.store.case import Case


def show(source: Case | Path | None, screenshot: Path | None = None) -> None:
    """Run until the window is closed; with `screenshot`, save a picture of it and return."""
    viewer = napari.Viewer(title="napari-plaque")
    workspace = workspace_of(viewer)
    workspace.window.showMaximized()
    show_dock(viewer, "Workbench")
    if isinstance(source, Case):
        workspace.open_case(source)
    elif source:
        open_path(workspace, source)
    if screenshot is None:
        napari.run()
        return
    workspace.wait()
    QApplication.processEvents()
    viewer.screenshot(str(screenshot), canvas_only=False, flash=False)
    viewer.close()
