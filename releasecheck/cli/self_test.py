"""`releasecheck --self-test`."""

from datetime import UTC, datetime

from releasecheck import __version__
from releasecheck.cli.outputs import Outputs
from releasecheck.engine.registry import BrokenRow, check_waivers, load_rows, with_site_rows
from releasecheck.evidence.entries import RunStarted
from releasecheck.evidence.options import Options
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Result, Status
from releasecheck.judge.outcome import tally
from releasecheck.judge.plan import check_patterns
from releasecheck.judge.self_test import self_test
from releasecheck.judge.site import rows_for_self_test
from releasecheck.report import lines
from releasecheck.report.console import Console


def run_self_test(outputs: Outputs, of_config: Options) -> int:
    """It also refuses a config that names a row wrongly, so that a CPU runner can vouch for the file."""
    installed = load_rows()
    rows = with_site_rows(installed, of_config.policy)
    check_waivers(rows, of_config.policy)
    check_patterns(list(rows.values()), of_config)
    outputs.clear()
    results = [
        Result(name=row.name, status=Status.UNKNOWN, message=row.catches)
        if isinstance(row, BrokenRow)
        else self_test(row)
        for row in (*installed.values(), *rows_for_self_test())
    ]
    # A record of no run, so that the reports work here too.
    started = RunStarted(tool_version=__version__, at=datetime.now(UTC), options=Options(self_test=True))
    outcome = outputs.write(Record(started, ().__getitem__), tally(results))
    console = Console.on(outputs.console_stream)
    console.print([lines.heading(started)])
    console.print(line for result in results for line in lines.result_lines(result))
    console.print(lines.closing_lines(outcome))
    return outcome.exit_code
