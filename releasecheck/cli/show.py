"""`releasecheck show`, which reads a record and runs nothing."""

import sys
from itertools import islice
from typing import Annotated, Any

import typer

from releasecheck.cli.options import takes
from releasecheck.config.kinds import checked
from releasecheck.config.table import OPTIONS
from releasecheck.errors import UsageError
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Outcome, Result
from releasecheck.rowkit.plan import check_matches


@takes(["rows"], rows="The files of the run's own rows, to judge those too. Repeatable.")
def show(
    path: Annotated[str, typer.Argument(metavar="RECORD", help="A file that --record wrote.")],
    row: Annotated[
        str | None, typer.Argument(metavar="ROW", help="A name or glob: show all of that row's requests.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Leave out no request and no text.")] = False,
    **given: Any,
) -> None:
    """Show a record's failed requests with their replies, or those of one row. Exits 0 whatever the result."""
    from releasecheck.engine.registry import load_rows
    from releasecheck.judge.outcome import judge_record
    from releasecheck.policy.baseline import drop_old_default_ratio
    from releasecheck.record.reading import open_record
    from releasecheck.report.console import Console
    from releasecheck.report.transcript import Transcript

    rows = load_rows(checked(OPTIONS["rows"], given["rows"] or ()))
    with open_record(path) as saved:
        record = saved.journal.record
        drop_old_default_ratio(record)
        outcome = judge_record(record, rows)
        transcript = Transcript(record, outcome, in_full=full)
        lines = transcript.of_failures() if row is None else transcript.of_rows(_named(row, record, outcome))
        # Each part begins with an empty line, which the first can do without.
        Console.on(sys.stdout).print(islice(lines, 1, None))


def _named(pattern: str, record: Record, outcome: Outcome) -> list[Result]:
    checks = {check.name: check for check in record.checks}
    found = [
        result
        for result in outcome.results
        if result.name == pattern
        or check_matches(checks.get(result.name) or Check.of(result.name), [pattern])
    ]
    if not found:
        names = ", ".join(result.name for result in outcome.results)
        raise UsageError(f"this record has no row {pattern!r}; it has: {names}")
    return found
