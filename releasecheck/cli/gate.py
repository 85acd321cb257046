"""Joins the engine to the console and the report files."""

import sys
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from releasecheck import __version__
from releasecheck.board.address import parse_address
from releasecheck.cli.outputs import Outputs
from releasecheck.cli.resume import resumed_options
from releasecheck.engine.journal import Journal
from releasecheck.engine.registry import check_waivers, load_rows, with_site_rows
from releasecheck.engine.resuming import check_resumable
from releasecheck.engine.run import Setting, run_gate
from releasecheck.engine.saved import open_record
from releasecheck.errors import UsageError
from releasecheck.evidence.entries import RunResumed, RunStarted
from releasecheck.evidence.options import Options, Policy
from releasecheck.evidence.record import Record
from releasecheck.judge.plan import check_patterns
from releasecheck.judge.row import Row
from releasecheck.report import lines
from releasecheck.report.console import Console
from releasecheck.report.safe_text import printable


def gate(options: Options, outputs: Outputs, *, record_path: str | None, key: str | None, root: Path) -> int:
    rows = checked_rows(options.policy)
    refuse_mistakes(options, list(rows.values()))
    with closing(Journal()) as journal:
        if record_path:
            journal.keep_in(Path(record_path))
        journal.add(RunStarted(tool_version=__version__, at=datetime.now(UTC), options=options))
        return _run(journal, rows, outputs, record_path, key, root)


def resume_gate(
    path: str, asked: Options, given: set[str], outputs: Outputs, *, key: str | None, root: Path
) -> int:
    with open_record(path) as saved:
        journal = saved.journal
        options = resumed_options(journal.record.options, asked, given)
        _refuse_changed_checks(journal.record, options.policy)
        rows = checked_rows(options.policy)
        refuse_mistakes(options, list(rows.values()))
        sound_bytes = check_resumable(saved, path, root)
        journal.keep_in(Path(path), after_bytes=sound_bytes)
        journal.add(RunResumed(at=datetime.now(UTC), options=options))
        return _run(journal, rows, outputs, path, key, root)


def _run(
    journal: Journal, rows: Mapping[str, Row], outputs: Outputs, path: str | None, key: str | None, root: Path
) -> int:
    record = journal.record
    if record.damage:
        raise UsageError(f"--record: cannot write {path}: {record.damage}")
    outputs.clear()
    with closing(Console.on(outputs.console_stream)) as console:
        console.print([lines.heading(record.started)])
        setting = Setting(
            key=key,
            root=root,
            on_result=lambda result: console.print(lines.result_lines(result)),
            on_waiting=lambda place: _say_waiting(place, record.options),
            on_progress=console.progress if console.shows_progress else None,
        )
        outcome = run_gate(journal, rows, setting)
        console.close()
        outcome = outputs.write(record, outcome)
        console.print(lines.closing_lines(outcome))
        return outcome.exit_code


def checked_rows(policy: Policy) -> dict[str, Row]:
    rows = with_site_rows(load_rows(), policy)
    check_waivers(rows, policy)
    return rows


def _refuse_changed_checks(record: Record, policy: Policy) -> None:
    """What the old check saw would be taken for the new one's evidence."""
    for check in policy.checks:
        if check.name in record.rounds and check not in record.options.policy.checks:
            raise UsageError(
                f"cannot resume: the site check {check.name} has changed in the config since it ran"
            )


def refuse_mistakes(options: Options, rows: list[Row]) -> None:
    """Everything that can be known to be wrong before the first request."""
    check_patterns(rows, options)
    if options.url:
        parse_address(options.url)
    if options.models and options.all_models:
        raise UsageError("give --model or --all-models, not both")
    if options.tokenizer:
        from releasecheck.board.reference_tokenizer import load_reference

        load_reference(options.tokenizer)


def _say_waiting(place: str, options: Options) -> None:
    notice = (
        f"waiting up to {options.ready_wait_s:g} s for a chat server at {place}. "
        "No board here? Try `releasecheck demo` or `releasecheck --self-test`."
    )
    Console(sys.stderr).print([printable(notice)])
