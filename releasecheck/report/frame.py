"""What the page of a run and the page of a fleet share."""

from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from releasecheck.evidence.result import Status
from releasecheck.report.safe_text import one_line

_SIGNS = {Status.PASS: "✓", Status.FAIL: "✕", Status.UNKNOWN: "?", Status.SKIP: "–", Status.WAIVED: "!"}


def fill(template: str, filters: Mapping[str, Callable[..., str]], **values: Any) -> str:
    """`template` is a path in the package. Templates take their head and their badges from frame.html.j2."""
    jinja = Environment(
        loader=PackageLoader("releasecheck", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"line": one_line, **filters}
    jinja.globals["signs"] = _SIGNS
    return jinja.get_template(template).render(values)
