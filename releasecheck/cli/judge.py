"""`releasecheck judge` and `releasecheck compare`, which read records and run nothing."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from releasecheck.cli.options import takes
from releasecheck.config.kinds import checked
from releasecheck.config.settings import gather, merged_policy, read_configs
from releasecheck.config.table import OPTIONS, REPORTS
from releasecheck.engine.registry import load_rows, rows_under
from releasecheck.evidence.record import Record
from releasecheck.judge.other_policy import apply_policy
from releasecheck.judge.outcome import baseline_line, in_trouble, judge_checks, judge_record, tally
from releasecheck.policy import baseline
from releasecheck.report import changes, lines
from releasecheck.report.console import Console
from releasecheck.report.files import ReportFiles


@takes(
    ("config", "rows", "baseline", "speed_ratio", *REPORTS),
    config="Apply these configs' waivers, patterns and floors. Nothing is run. Repeatable.",
)
def judge(
    path: Annotated[str, typer.Argument(metavar="RECORD", help="A file that --record wrote.")], **given: Any
) -> None:
    """Judge a saved run again with today's verdicts, offline."""
    from releasecheck.record.reading import open_record

    given = {key: checked(OPTIONS[key], value) for key, value in given.items() if value not in (None, [])}
    names = given.get("config", ())
    inputs = {"record": path, "baseline": given.get("baseline", path)} | {
        f"config {name}": name for name in names
    }
    files = ReportFiles({key: given[key] for key in REPORTS if key in given}, dict(reversed(inputs.items())))
    configs = read_configs(names)
    # A record's own --rows are never run: it may have come from anywhere.
    row_files = gather({"rows": given.get("rows")}, below=configs).options.row_files
    with open_record(path) as saved:
        record, notes = saved.journal.record, []
        baseline.drop_old_default_ratio(record)
        if configs:
            policy = merged_policy(configs)
            rows_under(policy, recorded=(check.key.name for check in record.checks), row_files=row_files)
            notes = apply_policy(record, policy)
            record.change_options(config=names[-1], configs=names)
        for layer in (*(config.options for config in configs), given):
            _set_ratio(record, layer.get("speed_ratio"))
        _set_baseline(record, given.get("baseline"), row_files)
        outcome = judge_record(record, load_rows(row_files))
        outcome = files.write(record, replace(outcome, notes=(*outcome.notes, *notes)))
        Console.on(files.console_stream).print(lines.render(record, outcome).splitlines())
    raise typer.Exit(outcome.exit_code)


@takes(["speed_ratio", "rows", "json"])
def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The record of an earlier run.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The record to set against it.")],
    **given: Any,
) -> None:
    """Show what changed between two records. Exits 1 if a row got worse or a model too slow."""
    from releasecheck.record.reading import open_record

    row_files = checked(OPTIONS["rows"], given["rows"] or ())
    reports = {} if given["json"] is None else {"json": checked(OPTIONS["json"], given["json"])}
    files = ReportFiles(reports, {"baseline": old, "record": new})
    with open_record(new) as saved:
        record, rows = saved.journal.record, load_rows(row_files)
        baseline.drop_old_default_ratio(record)
        _set_ratio(record, given["speed_ratio"])
        _set_baseline(record, checked(OPTIONS["baseline"], old), row_files)
        assert record.options.baseline
        results = judge_checks(record, rows)
        comparison = baseline.compare(record.options.baseline, record, results, rows)
        own, outcome = tally(results), tally([baseline_line(record, comparison, rows)])
        if record.trouble:
            own, outcome = in_trouble(own, record.trouble), in_trouble(outcome, record.trouble)
        outcome = files.write_all(
            outcome, lambda _, outcome: changes.as_json(new, record, own, comparison, outcome), in_trouble
        )
        Console.on(files.console_stream).print(changes.lines(new, record, own, comparison, outcome))
    raise typer.Exit(outcome.exit_code)


def _set_ratio(record: Record, ratio: float | None) -> None:
    if ratio is not None:
        record.change_options(speed_ratio=checked(OPTIONS["speed_ratio"], ratio))


def _set_baseline(record: Record, path: str | None, row_files: tuple[str, ...]) -> None:
    from releasecheck.engine.baselines import read_baseline

    if path is not None:
        record.change_options(baseline=read_baseline(path, record.options, row_files))
