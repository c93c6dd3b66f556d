"""The `napari-plaque` command."""
