"""MEPPS, and the two classifiers that Liu compares it with."""

import numpy as np

from napari_plaque.classify import discriminant, parzen
from napari_plaque.classify.method import Method, Parameters
from napari_plaque.classify.surroundings import Slab
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress

# Liu's grids and kernel widths, the widths as fractions of each axis.
INTENSITY_LEVELS, INTENSITY_WIDTH = 10, 0.07
MORPHOLOGY_LEVELS, MORPHOLOGY_WIDTH, MORPHOLOGY_RANGE_MM = 11, 0.09, 6.0
MAX_GRID_NODES = 10**6
MAX_PARZEN_CONTRASTS = 8


def _intensities(wall: Wall, slab: Slab) -> Floats:
    return wall.intensities[slab.rows]


def _intensities_and_morphology(wall: Wall, slab: Slab) -> Floats:
    thickness, to_lumen, _ = (each[slab.rows] for each in wall.morphology)
    return np.column_stack([_intensities(wall, slab), thickness, to_lumen])


def _fit_gaussian(features: Floats, classes: Array, progress: Progress) -> Parameters:
    return discriminant.fit_gaussians(features, classes)._asdict()


def _score_gaussian(parameters: Parameters, features: Floats) -> Floats:
    return discriminant.log_likelihoods(discriminant.Gaussians(**parameters), features)


def _densities(
    places: Floats, classes: Array, levels: int, width: float, progress: Progress
) -> Floats:
    return np.stack(
        [
            parzen.fit_density(places[classes == index], levels, width, part)
            for index, part in progress.each(range(classes.max() + 1))
        ]
    )


def _fit_parzen(features: Floats, classes: Array, progress: Progress) -> Parameters:
    contrasts = features.shape[1]
    if contrasts > MAX_PARZEN_CONTRASTS:
        raise PlaqueError(
            f"Parzen densities take up to {MAX_PARZEN_CONTRASTS} contrasts, not {contrasts}. "
            "List fewer under `contrasts`, or choose another method."
        )
    levels = min(INTENSITY_LEVELS, round(MAX_GRID_NODES ** (1 / contrasts) - 0.49))
    width = INTENSITY_WIDTH * (INTENSITY_LEVELS - 1) / (levels - 1)
    low, high = np.nanpercentile(features, [1, 99], axis=0)
    span = np.where(high > low, high - low, 1)
    return {
        "priors": np.bincount(classes) / len(classes),
        "intensity_low": low,
        "intensity_span": span,
        "intensity": _densities((features - low) / span, classes, levels, width, progress),
    }


def _score_parzen(parameters: Parameters, features: Floats) -> Floats:
    places = (features - parameters["intensity_low"]) / parameters["intensity_span"]
    logs = parzen.log_densities(parameters["intensity"], places)
    return np.asarray(logs + np.log(parameters["priors"]))


def _fit_mepps(features: Floats, classes: Array, progress: Progress) -> Parameters:
    morphology = features[:, -2:]
    # Liu's 6 mm suits carotids; walls that are mostly thicker would all land on the last node.
    typical, thickest = np.percentile(morphology[:, 0], [50, 99])
    span = MORPHOLOGY_RANGE_MM if typical < MORPHOLOGY_RANGE_MM else thickest
    return {
        **_fit_parzen(features[:, :-2], classes, progress.part(0, 0.95)),
        "morphology_span": np.array(span),
        "morphology": _densities(
            morphology / span, classes, MORPHOLOGY_LEVELS, MORPHOLOGY_WIDTH, progress.part(0.95, 1)
        ),
    }


def _score_mepps(parameters: Parameters, features: Floats) -> Floats:
    """Liu's Eq. 2: intensity and morphology are independent, given the tissue."""
    places = features[:, -2:] / parameters["morphology_span"]
    logs = parzen.log_densities(parameters["morphology"], places)
    return np.asarray(logs + _score_parzen(parameters, features[:, :-2]))


MEPPS = Method(_intensities_and_morphology, _fit_mepps, _score_mepps)
PARZEN = Method(_intensities, _fit_parzen, _score_parzen)
GAUSSIAN = Method(_intensities, _fit_gaussian, _score_gaussian)
