"""The plugin's dock widgets, by the names that napari.yaml gives them."""

from typing import Any

import napari

PLUGIN = "napari-plaque"


def show_dock(viewer: napari.Viewer, name: str) -> Any:
    """Add a widget, or bring it to the front. All share one column, as tabs."""
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
    dock.show()
    dock.raise_()
    return widget
