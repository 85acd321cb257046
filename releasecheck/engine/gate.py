"""One gate, from its settings to its outcome and reports. The command and `run_gate` both come here."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from releasecheck import __version__
from releasecheck.board.address import parse_address
from releasecheck.board.reference_tokenizer import load_reference
from releasecheck.config.settings import Settings
from releasecheck.engine.baselines import with_baseline
from releasecheck.engine.registry import load_rows, rows_for
from releasecheck.engine.resuming import resumed_options
from releasecheck.engine.run import run_phases
from releasecheck.engine.signals import StopSignals
from releasecheck.engine.surroundings import Listener, Site
from releasecheck.errors import UsageError
from releasecheck.evidence.entries import RunResumed, RunStarted
from releasecheck.evidence.options import PROFILES, Options
from releasecheck.evidence.result import Outcome
from releasecheck.record.file import RecordFile
from releasecheck.record.journal import Journal
from releasecheck.record.reading import open_record
from releasecheck.report.files import STDOUT, ReportFiles
from releasecheck.rowkit.plan import check_patterns
from releasecheck.rowkit.row import Row

# A run that failed would take a good baseline's place, and the next one would pass against it.
_ROLLING_BASELINE = (
    ". Record to a new file, and move it there after a pass: "
    "releasecheck --baseline OLD --record NEW && mv NEW OLD"
)


def report_files(settings: Settings) -> ReportFiles:
    """Also refuses a record that would overwrite one of the run's other files."""
    record = settings.record
    if record is None:
        return ReportFiles(settings.reports, settings.inputs)
    if record == STDOUT:
        raise UsageError("--record needs a file")
    for name, path in settings.inputs.items():
        if os.path.realpath(path) == os.path.realpath(record):
            advice = _ROLLING_BASELINE if name == "baseline" else ""
            raise UsageError(f"--record would overwrite the {name.split()[0]} {path}{advice}")
    return ReportFiles(settings.reports, {**settings.inputs, "record": record})


def gate(
    settings: Settings,
    site: Site,
    files: ReportFiles,
    listener: Listener,
    stop: StopSignals,
    more_rows: Sequence[Row] = (),
) -> Outcome:
    """Raises UsageError only before the first model is loaded."""
    settings = replace(settings, options=replace(settings.options, key_set=site.key is not None))
    settings = with_baseline(settings)
    rows = rows_for(settings.options) | {row.name: row for row in more_rows}
    begin = _resumed_run if settings.values.get("resume") else _new_run
    with begin(settings, site, rows, listener) as journal, stop:
        if journal.record.damage:
            raise UsageError(f"--record: cannot write {settings.record}: {journal.record.damage}")
        listener.started(journal.record)
        _tell_of_rows_above_the_profile(journal.record.options, rows, listener)
        outcome = run_phases(journal, rows, site, listener, stop)
        listener.ended()
        return files.write(journal.record, outcome)


def _tell_of_rows_above_the_profile(options: Options, rows: Mapping[str, Row], listener: Listener) -> None:
    """Whoever gives a file of rows expects them to run."""
    if not options.row_files or options.rows:
        return
    installed = load_rows()
    for name, row in rows.items():
        if name not in installed and PROFILES.index(row.profile) > PROFILES.index(options.profile):
            listener.notice(
                f"{name} does not run in {options.profile}: it needs --profile {row.profile} or --row"
            )


def refuse_mistakes(options: Options, rows: Mapping[str, Row]) -> None:
    """Everything that can be known to be wrong before the first request."""
    check_patterns(rows.values(), options)
    if options.url:
        parse_address(options.url)
    if options.tokenizer:
        load_reference(options.tokenizer)


@contextmanager
def _new_run(
    settings: Settings, site: Site, rows: Mapping[str, Row], listener: Listener
) -> Iterator[Journal]:
    refuse_mistakes(settings.options, rows)
    with ExitStack() as stack:
        file = stack.enter_context(closing(RecordFile(settings.record))) if settings.record else None
        if file and (kept := file.begin()):
            listener.notice(
                f"the earlier record in {settings.record} is no finished pass, so it is kept as {kept}"
            )
        journal = stack.enter_context(closing(Journal(site.secret, file)))
        journal.add(RunStarted(tool_version=__version__, at=datetime.now(UTC), options=settings.options))
        yield journal


@contextmanager
def _resumed_run(settings: Settings, site: Site, rows: Mapping[str, Row], _: Listener) -> Iterator[Journal]:
    path = settings.record
    if path is None:
        raise UsageError("--resume needs the record of the run that was cut short: --resume PATH")
    if not Path(path).is_file():
        raise UsageError(f"cannot resume {path}: there is no such file")
    # It is locked before it is read, so that a run which is still going cannot be taken for one that died.
    with closing(RecordFile(path)) as file, open_record(path, site.secret) as saved:
        journal = saved.journal
        if saved.sound_bytes is None:
            raise UsageError(
                f"cannot resume {path}: {journal.record.damage or 'it is compressed; unpack it first'}"
            )
        options = resumed_options(journal.record, settings, site.root)
        refuse_mistakes(options, rows)
        file.go_on_at(saved.sound_bytes)
        journal.file = file
        journal.add(RunResumed(at=datetime.now(UTC), options=options))
        yield journal
