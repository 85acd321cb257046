"""fleet --html: the matrix and the failures on one page that needs no network and no script."""

import os
from pathlib import Path
from urllib.parse import quote

from releasecheck import __version__
from releasecheck.fleet.grouping import failures
from releasecheck.fleet.matrix import Fleet
from releasecheck.report.frame import fill


def render(fleet: Fleet, folder: Path) -> str:
    return fill(
        "fleet/report/matrix.html.j2",
        {"link": lambda path: quote(os.fsencode(os.path.relpath(path, folder)))},
        fleet=fleet,
        failures=failures(fleet),
        anchors={board.name: f"board-{number}" for number, board in enumerate(fleet.boards)},
        version=__version__,
    )
