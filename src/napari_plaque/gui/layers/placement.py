"""Where a layer lies in the viewer, in what unit, and on which image."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer

from napari_plaque.core.arrays import Floats
from napari_plaque.gui import compat


def has_size(scale: Iterable[float], units: Iterable[Any]) -> bool:
    """A scale that someone has set counts as mm. napari's default of one pixel is no size."""
    return has_units(units) or set(scale) != {1}


def has_units(units: Iterable[Any]) -> bool:
    return None not in map(millimeters, units)


def millimeters(unit: Any) -> float | None:
    if isinstance(unit, str):
        return 1.0 if unit == "mm" else None
    return float((1 * unit).to("mm").magnitude) if unit.is_compatible_with("mm") else None


def place_of(layer: Layer) -> dict[str, Any]:
    """The arguments that put another layer's data coordinates on this one's."""
    place = {key: getattr(layer, key) for key in ("scale", "translate", "rotate", "shear", "units")}
    return place | {"affine": layer.affine.affine_matrix}


def data_to_world(place: Mapping[str, Any], in_mm: bool = True) -> Floats:
    """A 4 × 4 affine, from a layer's state or arguments. A flat layer is one slice."""
    ndim = len(place["scale"])
    parts = {key: place[key] for key in ("scale", "translate", "rotate", "shear") if key in place}
    own = place.get("affine", np.eye(ndim + 1)) @ compat.composed_affine(ndim, **parts)
    if in_mm:
        own = np.diag([*(millimeters(unit) or 1 for unit in place["units"]), 1]) @ own
    whole = np.eye(4)
    whole[-ndim - 1 :, -ndim - 1 :] = own
    return whole


def top_image(layers: Iterable[Layer]) -> Image | None:
    """The topmost, a visible one first."""
    images = sorted((e for e in layers if isinstance(e, Image)), key=lambda each: each.visible)
    return images[-1] if images else None


def base_of(layer: Layer, layers: Iterable[Layer]) -> Layer | None:
    """What a layer was made on: one below it that lies just as it does.

    Failing that, points, shapes and labels with units belong to the image that shows.
    """
    below = list(takewhile(lambda each: each is not layer, layers))
    twins = [each for each in below if isinstance(each, Image | Labels) and is_twin(layer, each)]
    twins.sort(key=lambda each: (layer.name.startswith(f"{each.name} - "), each.visible))
    if twins:
        return twins[-1]
    is_apart = isinstance(layer, Image) or (
        isinstance(layer, Labels) and not has_units(layer.units)
    )
    return None if is_apart else top_image(each for each in below if each.ndim >= layer.ndim)


def shape_of(layer: Layer) -> tuple[int, ...]:
    return tuple(layer.data.shape[: layer.ndim])


def is_twin(layer: Layer, other: Layer) -> bool:
    return bool(
        layer.ndim == other.ndim
        and np.allclose(layer.scale, other.scale)
        and np.allclose(layer.translate, other.translate)
        and (not isinstance(layer, Image | Labels) or shape_of(layer) == shape_of(other))
    )


def set_changed(layer: Layer, **values: Any) -> None:
    """napari redraws on every assignment, also of the same value."""
    for name, value in values.items():
        if not np.array_equal(getattr(layer, name), value):
            setattr(layer, name, value)
