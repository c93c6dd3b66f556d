"""Carotid plaque analysis in napari.

The names here are the Python API. Each loads on first use, so that napari finds the plugin and
the command prints its help without importing any numerical library.
"""

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("napari-plaque")
    return _load(name)
