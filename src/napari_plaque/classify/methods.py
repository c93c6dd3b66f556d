"""The classifiers by name."""

from collections.abc import Mapping

from napari_plaque.classify import context, engelen, liu
from napari_plaque.classify.method import Method
from napari_plaque.core.errors import PlaqueError

DEFAULT_METHOD = "context"
METHODS: Mapping[str, Method] = {
    "context": context.CONTEXT,
    "mepps": liu.MEPPS,
    "parzen": liu.PARZEN,
    "gaussian": liu.GAUSSIAN,
    "lda": engelen.LDA,
    "qda": engelen.QDA,
}


def method_name(name: str) -> str:
    """The name as `METHODS` has it."""
    if (known := name.strip().lower()) not in METHODS:
        raise PlaqueError(f'There is no method "{name}". Choose one of {", ".join(METHODS)}.')
    return known
