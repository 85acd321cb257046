"""`releasecheck trend`: many records side by side. It runs nothing."""

import os
from typing import Annotated, Any

import typer

from releasecheck.cli.options import takes
from releasecheck.config.kinds import checked
from releasecheck.config.table import OPTIONS
from releasecheck.engine.registry import load_rows
from releasecheck.errors import UsageError
from releasecheck.report.console import Console
from releasecheck.report.files import ReportFiles

_MOST_REASONS = 10


@takes(["json", "html", "rows"])
def trend(
    paths: Annotated[
        list[str], typer.Argument(metavar="RECORD...", help="Files that --record wrote, in any order.")
    ],
    **given: Any,
) -> None:
    """Show results, speed and versions over many runs, and name the builds at which they changed."""
    from releasecheck.trend import html, json_report, lines
    from releasecheck.trend.history import trend_of
    from releasecheck.trend.runs import read_runs

    for path in paths:
        if not os.path.lexists(path):
            raise UsageError(f"cannot read {path}: there is no such file")
    rows = load_rows(checked(OPTIONS["rows"], given.pop("rows") or ()))
    reports = {key: checked(OPTIONS[key], path) for key, path in given.items() if path is not None}
    files = ReportFiles(reports, {f"record {path}": path for path in paths})
    runs, left_out = read_runs(paths, rows)
    if not runs:
        raise UsageError("\n".join(left_out[:_MOST_REASONS]))
    found = trend_of(runs, left_out)
    Console.on(files.console_stream).print(lines.lines(found))
    renderers = {"json": json_report.render, "html": html.render}
    problems: tuple[str, ...] = ()
    if problems := files.write_all(
        problems, lambda key, _: renderers[key](found), lambda old, new: (*old, new)
    ):
        raise UsageError("\n".join(problems))
