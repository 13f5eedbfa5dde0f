"""Self-contained HTML pages. Everything is escaped, and figures are embedded."""

from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from memelm.core.units import si
from memelm.readers.text.names import printable

_PAGES = Environment(loader=PackageLoader("memelm.report"), autoescape=True, undefined=StrictUndefined)
_PAGES.globals.update(si=si, printable=printable)


def render(template: str, **values: Any) -> str:
    """Fill a template from report/templates. In it, `{{ plot }}` is a figure with its caption."""
    return _PAGES.get_template(template).render(version=version("memelm"), **values)
