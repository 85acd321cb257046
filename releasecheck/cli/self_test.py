"""`releasecheck --self-test`."""

import gc
from datetime import UTC, datetime

from releasecheck import __version__
from releasecheck.config.settings import Settings
from releasecheck.engine.registry import BrokenRow, load_rows, rows_for
from releasecheck.evidence.entries import RunStarted
from releasecheck.evidence.options import Options
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Result, Status
from releasecheck.judge.made_runs import try_whole_runs
from releasecheck.judge.self_test import self_test, sum_up
from releasecheck.policy.rows import rows_for_self_test
from releasecheck.report import lines
from releasecheck.report.console import Console
from releasecheck.report.files import ReportFiles
from releasecheck.rowkit.plan import check_patterns
from releasecheck.rowkit.row import Row


def run_self_test(settings: Settings) -> int:
    """It also refuses a config that names a row wrongly, so that a CPU runner can vouch for the file."""
    installed = load_rows(settings.options.row_files)
    if settings.configs:
        in_configs = {key: value for config in settings.configs for key, value in config.options.items()}
        patterns = Options(rows=tuple(in_configs.get("row", ())), skips=tuple(in_configs.get("skip", ())))
        check_patterns(rows_for(settings.options).values(), patterns)
    # A config's paths are for the board's reports, which a self-test must not replace.
    files = ReportFiles(
        {key: path for key, path in settings.reports.items() if key in settings.given}, settings.inputs
    )
    # The cases are a few megabytes of small objects. Looking for cycles among them took a sixth of the time.
    gc.disable()
    try:
        results = [_result_of(row) for row in (*installed.values(), *rows_for_self_test())]
        results.append(try_whole_runs(installed))
    finally:
        gc.enable()
    # A record of no run, so that the reports work here too.
    started = RunStarted(tool_version=__version__, at=datetime.now(UTC), options=Options(self_test=True))
    record = Record(started, ().__getitem__)
    outcome = files.write(record, sum_up(results))
    Console.on(files.console_stream).print(lines.render(record, outcome).splitlines())
    # The outcome's own exit code is among the things under test, so it is not asked.
    if any(result.status == "FAIL" for result in results):
        return 1
    return 0 if outcome.status == "PASS" else 3


def _result_of(row: Row) -> Result:
    if isinstance(row, BrokenRow):
        return Result(name=row.name, status=Status.UNKNOWN, message=row.catches)
    return self_test(row)
