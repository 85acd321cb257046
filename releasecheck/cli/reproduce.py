"""`releasecheck replay` and `releasecheck shrink`, which send a failure's requests again."""

import os
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from releasecheck.cli.options import takes
from releasecheck.config import kinds
from releasecheck.config.settings import Settings
from releasecheck.config.table import OPTIONS, REPORTS
from releasecheck.errors import UsageError
from releasecheck.evidence.options import Options
from releasecheck.report.console import Console
from releasecheck.report.safe_text import printable

if TYPE_CHECKING:
    from releasecheck.engine.reproducing import Bench
    from releasecheck.scenario.search import Try
    from releasecheck.scenario.steps import Scenario

_KEYS = [key for key in OPTIONS if key not in ("resume", "self_test")]
_EXIT_NOT_AGAIN = 3
_HELP = {"row": "Only the record's failures in these rows.", "skip": "Leave out its failures in these rows."}


@takes(_KEYS, **_HELP)
def replay(
    path: Annotated[str, typer.Argument(metavar="FILE", help="A record or a scenario.")], **given: Any
) -> None:
    """Send the failing part of a record, or a scenario, to a board again. Exit codes as for `run`."""
    raise typer.Exit(_replay(kinds.text("FILE", path), given))


def _replay(path: str, given: dict[str, Any], bench: "Bench | None" = None) -> int:
    from releasecheck.cli.on_console import gate_on_console
    from releasecheck.engine.replaying import replay_of

    planned = replay_of(path, given)
    with closing(bench or _bench_for(planned.settings, planned.recorded)) as board:
        return gate_on_console(*board.place(planned.settings), planned.rows, planned.judged)


def _bench_for(settings: Settings, recorded: Options | None, reset: str | None = None) -> "Bench":
    from releasecheck.engine.reproducing import Bench
    from releasecheck.engine.surroundings import Site

    if recorded and recorded.simulated is not None and not (settings.options.url or reset):
        from releasecheck.cli.demo_bench import DemoBench

        return DemoBench(recorded.simulated)
    return Bench(Site(kinds.api_key()), reset)


@takes([key for key in _KEYS if key != "dry_run"], **_HELP)
def shrink(
    path: Annotated[str, typer.Argument(metavar="RECORD", help="A file that --record wrote.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="Write the scenario here.")],
    reset: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND", help="A shell command that brings the board back. It runs before each try."
        ),
    ] = None,
    budget: Annotated[
        str, typer.Option(metavar="N|TIME", help="Stop after so many requests, or a time such as 30m.")
    ] = "1000",
    **given: Any,
) -> None:
    """Write the smallest scenario that still fails as a record did. Exits 3 if the fault does not come again.

    With --record or a report, the scenario is then replayed to write that.
    """
    from releasecheck.engine.gate import report_files
    from releasecheck.engine.reproducing import Bench, failures_in
    from releasecheck.engine.shrinking import Budget, Shrinking
    from releasecheck.engine.signals import StopSignals
    from releasecheck.report import shrinking as lines

    limits = Budget(*kinds.count_or_time("--budget", budget))
    failures = failures_in(kinds.text("RECORD", path), given)
    settings = failures.settings
    console = Console(report_files(settings).console_stream)
    _check_writable(Path(kinds.text("--out", out)), [*settings.inputs.values(), settings.record])
    if not failures.parts:
        names = ", ".join(check.name for check in failures.others)
        raise UsageError(
            f"no request led to the failure of {names}, so there is nothing to shrink. Try `replay`"
        )
    part, *others = failures.parts
    bench = _bench_for(settings, failures.recorded, reset if reset is None else kinds.text("--reset", reset))
    is_simulated = type(bench) is not Bench
    console.print(lines.opening(part, others, is_simulated=is_simulated))

    def tried(one: "Try", failed_at: int) -> None:
        console.print([lines.line_for(one, failed_at, work.requests)])

    def notice(message: str) -> None:
        Console(sys.stderr).print([printable(message)])

    work = Shrinking(failures, part, limits, bench, tried, notice)
    with closing(bench), StopSignals() as stop:
        try:
            work.run(stop)
        finally:
            # Even a crash of our own must not cost the best so far.
            if best := work.best:
                _write(best, Path(out))
    if best is None:
        console.print([lines.not_written(work.requests, work.stopped)])
        raise typer.Exit(_EXIT_NOT_AGAIN)
    console.print(
        lines.written(out, best, work.requests, work.search.one_in, work.stopped or work.search.obstacle)
    )
    if not work.stopped and any(given[key] for key in ("record", *REPORTS)):
        _replay(out, given | {"row": None, "skip": None, "model": given["model"] or [part.model.id]}, bench)
    else:
        gate = ["demo", *shlex.split(failures.recorded.simulated or "")] if is_simulated else ["run"]
        console.print([lines.keep_it_fixed(gate, out, part.sent, settings.options.timeout_s)])


def _write(scenario: "Scenario", out: Path) -> None:
    from releasecheck.scenario.writing import to_text

    try:
        out.write_text(to_text(scenario), encoding="utf-8")
    except OSError as problem:
        raise UsageError(f"--out: cannot write {out}: {problem.strerror}") from None


def _check_writable(out: Path, inputs: list[str | None]) -> None:
    """A mistake is to show now, and not after an hour of tries. No file but a scenario is replaced."""
    from releasecheck.engine.scenario_files import read_scenario

    if any(os.path.realpath(out) == os.path.realpath(each) for each in inputs if each):
        raise UsageError(f"--out would overwrite {out}, which this command also uses")
    if out.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK):
        raise UsageError(f"--out: cannot write the file {out}")
    if out.is_file() and out.stat().st_size:
        try:
            read_scenario(out)
        except UsageError:
            raise UsageError(f"--out would overwrite {out}, which is no scenario") from None
