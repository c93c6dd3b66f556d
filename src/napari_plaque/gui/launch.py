"""Open napari with the Workbench."""
