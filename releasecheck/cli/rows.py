"""`releasecheck rows`."""

import sys
from typing import Annotated

import typer

from releasecheck.cli.config import policy_of


def rows(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Show one row, with its cases.")
    ] = None,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Add this config's rows.")] = None,
) -> None:
    """List the rows, their profiles, and what each catches."""
    from releasecheck.cli.gate import checked_rows
    from releasecheck.judge.plan import names_of, rows_matching
    from releasecheck.report.console import Console
    from releasecheck.report.safe_text import printable

    found = list(checked_rows(policy_of(config)).values())
    found = rows_matching(found, name, "rows") if name is not None else found
    names = [" / ".join(names_of(row)) for row in found]
    width = max(map(len, names), default=0)
    lines = []
    for row, shown in zip(found, names, strict=True):
        lines.append(f"{shown:{width}}  {row.profile:8}  {printable(row.catches)}")
        if name is not None:
            lines += (f"  case {case.status:7}  {printable(case.name)}" for case in row.cases())
    Console(sys.stdout).print(lines)
