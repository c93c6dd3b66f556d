"""The templates, and how numbers look on a page."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

_DECIMALS = {"mm": 2, "mm2": 1, "mm3": 0, "deg": 0, "percent": 0}


def template(name: str) -> Template:
    return _environment().get_template(name)


def show(value: Any, column: str = "") -> str:
    """A value with the decimals that its unit deserves.

    >>> show(12.345, "wall_area_mm2"), show(0.4567, "nwi"), show(None), show(0.2, "fibrous_percent")
    ('12.3', '0.46', '–', '<1')
    """
    if value is None:
        return "–"
    if not isinstance(value, float):
        return str(value)
    decimals = _DECIMALS.get(column.rpartition("_")[2], 2)
    return "<1" if not decimals and 0 < value <= 0.5 else f"{value:z.{decimals}f}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["show"] = show
    return environment
