"""The classifiers by name."""

from collections.abc import Mapping

from napari_plaque.classify import liu
from napari_plaque.classify.method import Method
from napari_plaque.core.errors import PlaqueError

DEFAULT_METHOD = "mepps"
METHODS: Mapping[str, Method] = {"mepps": liu.MEPPS, "parzen": liu.PARZEN, "gaussian": liu.GAUSSIAN}


def method_name(name: str) -> str:
    """The name as `METHODS` has it."""
    if (known := name.strip().lower()) not in METHODS:
        raise PlaqueError(f'There is no method "{name}". Choose one of {", ".join(METHODS)}.')
    return known
