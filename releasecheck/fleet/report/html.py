"""fleet --html: the matrix and the failures on one page that needs no network and no script."""

import os
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, StrictUndefined

from releasecheck import __version__
from releasecheck.evidence.result import Status
from releasecheck.fleet.grouping import failures
from releasecheck.fleet.matrix import Fleet
from releasecheck.report.safe_text import one_line

_SIGNS = {Status.PASS: "✓", Status.FAIL: "✕", Status.UNKNOWN: "?", Status.SKIP: "–", Status.WAIVED: "!"}


def render(fleet: Fleet, folder: Path) -> str:
    own = files("releasecheck.fleet.report")
    sheets = (files("releasecheck.report") / "page.css", own / "matrix.css")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters |= {
        "line": one_line,
        "link": lambda path: quote(os.fsencode(os.path.relpath(path, folder))),
    }
    return jinja.from_string((own / "matrix.html.j2").read_text("utf-8")).render(
        css="".join(sheet.read_text("utf-8") for sheet in sheets),
        fleet=fleet,
        failures=failures(fleet),
        anchors={board.name: f"board-{number}" for number, board in enumerate(fleet.boards)},
        signs=_SIGNS,
        version=__version__,
    )
