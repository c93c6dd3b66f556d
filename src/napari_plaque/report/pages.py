"""The templates of the report."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from napari_plaque.report.short_text import spell


def template(name: str) -> Template:
    return _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["show"] = spell
    return environment
