"""Filling in a page's template. Every value is escaped, unless it is `Markup`."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from grownets._util.phrases import counted
from grownets.models.text import printable


def render(template: str, **values: Any) -> str:
    """`template` is a path under this package, and extends templates/page.html."""
    return _environment().get_template(template).render(**values)


def number(value: float | None, spec: str = ".3g") -> str:
    """A number with a true minus sign, or nothing for None and NaN."""
    return "" if value is None or math.isnan(value) else format(value, spec).replace("-", "−")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "printable": printable, "counted": counted}
    return environment
