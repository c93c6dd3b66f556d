"""What a MEPPS or Parzen model has learned, as maps of probability."""

from collections.abc import Sequence

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.classify.liu import MEPPS, PARZEN
from napari_plaque.classify.model import Model
from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError

STEPS = 120


def intensity_probabilities(model: Model, contrasts: Sequence[str]) -> tuple[Floats, Floats]:
    """Intensities along each of `contrasts`, and Pr(tissue | just those), tissue first."""
    _require(model, "intensity", "mepps or parzen")
    columns = [model.card.contrasts.index(name) for name in contrasts]
    low, span = (model.parameters[f"intensity_{part}"][columns] for part in ("low", "span"))
    axes = np.linspace(low, low + span, STEPS).T
    features = np.full((STEPS ** len(columns), len(model.card.contrasts)), np.nan)
    features[:, columns] = np.reshape(np.meshgrid(*axes, indexing="ij"), (len(columns), -1)).T
    chances = softmax(PARZEN.score(model.parameters, features), axis=1)
    return axes, chances.T.reshape(-1, *[STEPS] * len(columns))


def morphology_probabilities(model: Model) -> tuple[float, Floats]:
    """The range in mm, and Pr(tissue | thickness, distance to the lumen) with those three axes."""
    _require(model, "morphology", "mepps")
    span = float(model.parameters["morphology_span"])
    places = (np.indices((STEPS, STEPS)).reshape(2, -1).T + 0.5) * span / STEPS
    unknown = np.full((len(places), len(model.card.contrasts)), np.nan)
    chances = softmax(MEPPS.score(model.parameters, np.hstack([unknown, places])), axis=1)
    chances[places[:, 1] > places[:, 0]] = np.nan
    return span, chances.T.reshape(-1, STEPS, STEPS)


def _require(model: Model, density: str, methods: str) -> None:
    if density not in model.parameters:
        raise PlaqueError(f"A {model.card.method} model has no {density} density. Use {methods}.")
