"""Carotid plaque analysis in napari."""
