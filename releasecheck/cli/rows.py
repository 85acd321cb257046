"""`releasecheck rows`."""

import json
import sys
from dataclasses import asdict, replace
from typing import Annotated, Any

import typer

from releasecheck.cli.options import takes
from releasecheck.config.settings import gather
from releasecheck.config.table import OPTIONS
from releasecheck.engine.registry import rows_for
from releasecheck.evidence.options import Options
from releasecheck.report.console import Console
from releasecheck.report.safe_text import printable
from releasecheck.rowkit.plan import is_named_by, names_of, require_match
from releasecheck.rowkit.row import Row


@takes(
    ["config", *(key for key, option in OPTIONS.items() if option.kind == "inputs")],
    config="Add these configs' rows. Repeatable.",
)
def rows(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Show one row, with its cases.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with each row's cost.")] = False,
    **given: Any,
) -> None:
    """List the rows, their profiles, and what each catches."""
    options = gather(given).options
    found = list(rows_for(options).values())
    if name is not None:
        require_match({each for row in found for each in (row.name, *names_of(row))}, name, "rows")
        found = [row for row in found if is_named_by(row, name)]
    if as_json:
        described = [_described(row, options, with_cases=name is not None) for row in found]
        print(json.dumps({"format_version": 1, "rows": described}, indent=2))
        return
    by_names = {" / ".join(names_of(row)): row for row in found}
    width = max(map(len, by_names), default=0)
    lines = []
    for names, row in by_names.items():
        lines.append(f"{names:{width}}  {row.profile:8}  {printable(row.catches)}")
        if name is not None:
            lines += (f"  case {case.status:7}  {printable(case.name)}" for case in row.cases())
    Console(sys.stdout).print(lines)


def _described(row: Row, options: Options, *, with_cases: bool) -> dict[str, Any]:
    """Keys may be added in later releases; none is removed or changed."""
    from releasecheck.judge.costs import cost_of

    cost = cost_of(row, replace(options, profile=row.profile))
    described: dict[str, Any] = {
        "name": row.name,
        "names": names_of(row),
        "profile": row.profile,
        "scope": row.scope,
        "catches": row.catches,
        "cost": cost and asdict(cost) | {"seconds": round(cost.seconds)},
    }
    if with_cases:
        described["cases"] = [{"name": case.name, "status": case.status} for case in row.cases()]
    return described
