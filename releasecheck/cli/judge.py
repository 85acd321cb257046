"""`releasecheck judge`."""

from typing import Annotated

import typer

from releasecheck.cli.compare import BaselinePath, SpeedRatio, with_baseline
from releasecheck.cli.outputs import HtmlPath, JsonPath, JunitPath, LogPath, MarkdownPath, Outputs


def judge(
    record: Annotated[str, typer.Argument(metavar="RECORD", help="A file that --record wrote.")],
    baseline: BaselinePath = None,
    speed_ratio: SpeedRatio = None,
    json: JsonPath = None,
    junit: JunitPath = None,
    html: HtmlPath = None,
    markdown: MarkdownPath = None,
    log: LogPath = None,
) -> None:
    """Judge a saved run again with today's verdicts, offline."""
    from releasecheck.engine.registry import load_rows
    from releasecheck.engine.saved import open_record
    from releasecheck.judge.outcome import judge_record
    from releasecheck.report import lines
    from releasecheck.report.console import Console

    paths = {"json": json, "junit": junit, "html": html, "markdown": markdown, "log": log}
    outputs = Outputs(paths, {"record": record, "baseline": baseline})
    with open_record(record) as saved:
        run = saved.journal.record
        run.options = with_baseline(run.options, baseline, speed_ratio)
        outputs.clear()
        outcome = outputs.write(run, judge_record(run, load_rows()))
        Console.on(outputs.console_stream).print(lines.render(run, outcome).splitlines())
    raise typer.Exit(outcome.exit_code)
