"""The napari front."""
