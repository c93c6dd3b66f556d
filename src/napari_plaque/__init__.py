"""Carotid plaque analysis in napari.

The names here are the Python API. Each loads on first use, so that napari finds the plugin and
the command prints its help without importing any numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
