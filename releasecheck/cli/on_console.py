"""A gate whose results are printed as they come."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing

from releasecheck.config.settings import Settings
from releasecheck.engine.gate import gate, report_files
from releasecheck.engine.signals import StopSignals
from releasecheck.engine.surroundings import Listener, Site
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import EXIT_CODES, Result, Status
from releasecheck.report import lines
from releasecheck.report.console import Console
from releasecheck.report.safe_text import printable
from releasecheck.rowkit.row import Row


def gate_on_console(
    settings: Settings,
    site: Site,
    more_rows: Sequence[Row] = (),
    judged: Callable[[Result], None] = lambda _: None,
) -> int:
    """`judged` is told of each result as it is printed."""
    if settings.values.get("dry_run"):
        return _print_plan(settings, site, more_rows)
    files = report_files(settings)
    with closing(Console.on(files.console_stream)) as console:
        outcome = gate(
            settings, site, files, _Printer(console, judged), StopSignals(process_ends=True), more_rows
        )
        console.print(lines.closing_lines(outcome))
    return outcome.exit_code


def _print_plan(settings: Settings, site: Site, more_rows: Sequence[Row]) -> int:
    from releasecheck.engine.dry_run import dry_run
    from releasecheck.report import plan

    Console.on(sys.stdout).print(plan.lines(dry_run(settings, site, _Notices(), more_rows)))
    # A flag that was left in a CI job must not pass every board unseen.
    return EXIT_CODES[Status.UNKNOWN]


class _Notices(Listener):
    def notice(self, message: str) -> None:
        Console(sys.stderr).print([printable(message)])


class _Printer(_Notices):
    def __init__(self, console: Console, judged: Callable[[Result], None]) -> None:
        self._console, self._judged = console, judged
        self._once = lines.KernelLinesOnce()
        self.progress = console.progress if console.shows_progress else None

    def started(self, record: Record) -> None:
        self._console.print([lines.heading(record.started)])

    def judged(self, result: Result) -> None:
        self._console.print(lines.result_lines(self._once.of(result)))
        self._judged(result)

    def ended(self) -> None:
        self._console.close()
