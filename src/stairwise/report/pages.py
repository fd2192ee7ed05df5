"""Filling the templates. Whatever they are given is escaped."""

from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from stairwise.errors import InputError
from stairwise.files import write_text

_environment = Environment(
    loader=PackageLoader("stairwise.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters["percent"] = lambda share: f"{share:.0%}"
_environment.filters["cached"] = lru_cache(maxsize=1024)


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(**values)


def write_page(path: str | Path, template: str, **values: object) -> None:
    """The name must end in .html, so that a slip of the hand cannot put a page in place of the data."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the page's name must end in .html.")
    write_text(Path(path), render(template, **values))
