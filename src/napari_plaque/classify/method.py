"""A method is a choice of features and classifier, with parameters that are plain arrays."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.progress import Progress

Parameters: TypeAlias = Mapping[str, Array]


class Method(NamedTuple):
    """`fit` takes features and classes 0, 1, ...; `score` gives log posteriors up to a constant."""

    features: Callable[[Wall], Floats]
    fit: Callable[[Floats, Array, Progress], Parameters]
    score: Callable[[Parameters, Floats], Floats]
