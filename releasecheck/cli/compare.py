"""`releasecheck compare`, and the baseline options that `run` and `judge` share."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from releasecheck.cli import values
from releasecheck.errors import UsageError
from releasecheck.evidence.options import Options

if TYPE_CHECKING:
    from releasecheck.evidence.record import Record
    from releasecheck.evidence.result import Result

BaselinePath = Annotated[
    str | None, typer.Option(metavar="RECORD", help="Fail if a row or the speed is worse than in this run.")
]
SpeedRatio = Annotated[
    float | None,
    typer.Option(
        metavar="RATIO",
        help="Fail at this part of the baseline's speed, or less; 0 never does. Default: 0.5.",
    ),
]


def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The record of an earlier run.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The record to set against it.")],
    speed_ratio: SpeedRatio = None,
) -> None:
    """Show what changed between two records. Exits 1 if a row got worse or a model much slower."""
    from releasecheck.engine.registry import load_rows
    from releasecheck.engine.saved import open_record
    from releasecheck.judge.compare import compare as compare_runs
    from releasecheck.judge.outcome import against_baseline, tally
    from releasecheck.report import changes
    from releasecheck.report.console import Console

    with open_record(new) as saved:
        run, rows = saved.journal.record, load_rows()
        run.options = with_baseline(run.options, old, speed_ratio)
        assert run.options.baseline
        results = _own_results(run)
        comparison = compare_runs(run.options.baseline, run, results, rows)
        outcome = tally(against_baseline(run, results, rows), run.trouble)
        Console.on(sys.stdout).print(
            changes.lines(new, run, tally(results, run.trouble), comparison, outcome)
        )
    raise typer.Exit(outcome.exit_code)


def with_baseline(
    options: Options, path: str | None, speed_ratio: float | None, *, adopt_seed: bool = False
) -> Options:
    """What is not given stays as it is. With the baseline's seed, a run sends the baseline's requests."""
    if speed_ratio is not None:
        if not 0 <= speed_ratio < 1:  # Written so that NaN fails too.
            raise UsageError(
                f"--speed-ratio takes 0 to less than 1, as 0.5 for half the speed; not {speed_ratio:g}"
            )
        options = replace(options, speed_ratio=speed_ratio)
    if (path := values.text("--baseline", path)) is None:
        return options
    from releasecheck.engine.saved import open_record
    from releasecheck.judge.compare import as_baseline

    with open_record(path) as saved:
        old = saved.journal.record
        baseline = as_baseline(old, _own_results(old), path, simulated=options.simulated is not None)
    return replace(options, baseline=baseline, seed=baseline.seed if adopt_seed else options.seed)


def refuse_rolling_baseline(baseline: str | None, record: str | None) -> None:
    """A run that failed or died would take the good run's place, and the next one would pass against it."""
    try:
        same = baseline and record and Path(baseline).samefile(record)
    except OSError:
        return
    if same:
        raise UsageError(
            f"--record would overwrite the baseline {baseline}. Record to a new file, and move it there after "
            "a pass: releasecheck --baseline OLD --record NEW && mv NEW OLD"
        )


def _own_results(record: "Record") -> "list[Result]":
    from releasecheck.engine.registry import load_rows
    from releasecheck.judge.outcome import judge_checks

    return judge_checks(record, load_rows())
