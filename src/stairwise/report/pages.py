"""Filling the templates. Whatever they are given is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_environment = Environment(
    loader=PackageLoader("stairwise.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters["percent"] = lambda share: f"{share:.0%}"


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(**values)
