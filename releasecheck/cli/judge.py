"""`releasecheck judge`."""

from dataclasses import replace
from typing import Annotated

import typer

from releasecheck.cli.compare import BaselinePath, SpeedRatio, with_baseline
from releasecheck.cli.config import read_config
from releasecheck.cli.outputs import HtmlPath, JsonPath, JunitPath, LogPath, MarkdownPath, Outputs


def judge(
    record: Annotated[str, typer.Argument(metavar="RECORD", help="A file that --record wrote.")],
    config: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Apply this config's waivers, patterns and floors. Nothing is run."
        ),
    ] = None,
    baseline: BaselinePath = None,
    speed_ratio: SpeedRatio = None,
    json: JsonPath = None,
    junit: JunitPath = None,
    html: HtmlPath = None,
    markdown: MarkdownPath = None,
    log: LogPath = None,
) -> None:
    """Judge a saved run again with today's verdicts, offline."""
    from releasecheck.engine.registry import check_waivers, load_rows, with_site_rows
    from releasecheck.engine.saved import open_record
    from releasecheck.judge.outcome import judge_record
    from releasecheck.judge.site.later import apply_policy
    from releasecheck.report import lines
    from releasecheck.report.console import Console

    paths = {"json": json, "junit": junit, "html": html, "markdown": markdown, "log": log}
    outputs = Outputs(paths, {"record": record, "baseline": baseline, "config": config})
    rows, read = load_rows(), None if config is None else read_config(config)
    with open_record(record) as saved:
        run, notes = saved.journal.record, []
        if read:
            check_waivers(
                with_site_rows(rows, read.policy), read.policy, (check.name for check in run.checks)
            )
            notes = apply_policy(run, read.policy)
            run.options = replace(run.options, config=config)
            speed_ratio = read.options.get("speed_ratio") if speed_ratio is None else speed_ratio
        run.options = with_baseline(run.options, baseline, speed_ratio)
        outputs.clear()
        outcome = judge_record(run, rows)
        outcome = outputs.write(run, replace(outcome, notes=(*outcome.notes, *notes)))
        Console.on(outputs.console_stream).print(lines.render(run, outcome).splitlines())
    raise typer.Exit(outcome.exit_code)
