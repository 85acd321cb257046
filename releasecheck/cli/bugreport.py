"""`releasecheck bugreport`, which reads a record and runs nothing."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from releasecheck.cli.options import takes
from releasecheck.config import kinds
from releasecheck.config.table import OPTIONS
from releasecheck.report.console import Console
from releasecheck.report.lines import message_line
from releasecheck.report.safe_text import printable


@takes(["rows"], rows="The files of the run's own rows, to judge those too. Repeatable.")
def bugreport(
    path: Annotated[str, typer.Argument(metavar="RECORD", help="A file that --record wrote.")],
    out: Annotated[str, typer.Option(metavar="FOLDER", help="Gets ISSUE.md and its attachments.")],
    scenario: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="The reproduction, as `shrink` wrote it. Default: the record's failing part."
        ),
    ] = None,
    row: Annotated[
        str | None, typer.Option(metavar="GLOB", help="The failure to report. Default: the first.")
    ] = None,
    **given: Any,
) -> None:
    """Write a bug report on a record's failure, with keys, host names and user names masked."""
    from releasecheck.bugreport.folder import write_report
    from releasecheck.engine.registry import load_rows
    from releasecheck.engine.scenario_files import read_scenario

    folder = Path(kinds.text("--out", out))
    rows = load_rows(kinds.checked(OPTIONS["rows"], given["rows"] or ()))
    shrunk = None if scenario is None else read_scenario(Path(kinds.text("--scenario", scenario)))
    written = write_report(path, folder, rows, row=row, shrunk=shrunk, key=kinds.api_key())
    lines = [
        f"{written.result.name}: {message_line(written.result)}",
        f"wrote {folder}: {', '.join(written.files)}",
        *(f"note: {note}" for note in written.notes),
        "next: read it before you post it. Prompts and replies are in it as they were, but for the masked names",
    ]
    Console(sys.stdout).print(map(printable, lines))
