"""Each record, cut down to what a trend shows. Only one record is open at a time."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from pathlib import Path

from releasecheck.errors import UsageError
from releasecheck.evidence.baseline import Timing
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Key, Result, Speed, Status
from releasecheck.judge.outcome import judge_record
from releasecheck.policy.baseline_speed import timings
from releasecheck.policy.versions import versions
from releasecheck.record.reading import open_record
from releasecheck.report.safe_text import one_line
from releasecheck.rowkit.row import Row

_MOST_TIMINGS_A_MODEL = 40
_LONGEST_MESSAGE, _LONGEST_NAME = 200, 80


@dataclass(frozen=True, slots=True)
class Cell:
    """How one row ended in one run."""

    name: str
    status: Status
    message: str
    """Empty for a PASS."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    path: str
    label: str | None
    name: str
    """Its label, or else its file's name."""
    started: datetime
    status: Status
    summary: str
    trouble: str | None
    """Why it is less than a whole run."""
    host: str
    simulated: bool
    seed: int
    plan: tuple[object, ...]
    """The options that choose rows. Between runs that share them, a row that is absent was lost."""
    versions: dict[str, str]
    cells: dict[Key, Cell]
    speeds: tuple[Speed, ...]
    timings: tuple[Timing, ...]

    @property
    def chip(self) -> str | None:
        return self.versions.get("chip")


def read_runs(paths: Iterable[str], rows: Mapping[str, Row]) -> tuple[list[Run], list[str]]:
    """The runs in the order in which they began, and why each other file was left out."""
    runs, left_out = [], []
    for path in {os.path.realpath(path): path for path in paths}.values():
        try:
            with open_record(path) as saved:
                runs.append(_run(path, saved.journal.record, rows))
        except UsageError as problem:
            left_out.append(str(problem))
    runs.sort(key=lambda run: run.started.timestamp())
    return list(_told_apart(runs)), left_out


def _told_apart(runs: Sequence[Run]) -> Iterator[Run]:
    """Nightlies often have one file name, each in a folder of its own."""
    uses = Counter(run.name for run in runs)
    for run in runs:
        if run.label is None and uses[run.name] > 1:
            yield replace(run, name=one_line(run.path[-_LONGEST_NAME:], _LONGEST_NAME))
        else:
            yield run


def _run(path: str, record: Record, rows: Mapping[str, Row]) -> Run:
    options, machine = record.options, record.machine
    if options.self_test:
        raise UsageError(f"{path} is the record of a self-test, which looks at no board")
    outcome = judge_record(record, rows)
    # The gate's own machine says nothing of a board that it reached over the network.
    host = record.server.origin if machine.remote and record.server else machine.hostname
    return Run(
        path=path,
        label=options.label,
        name=one_line(options.label or Path(path).name, _LONGEST_NAME),
        started=record.started.at,
        status=outcome.status,
        summary=outcome.summary[:_LONGEST_MESSAGE],
        trouble=record.trouble,
        host=host[:_LONGEST_NAME],
        simulated=options.simulated is not None,
        seed=options.seed,
        plan=(options.profile, options.rows, options.skips, options.models, options.all_models),
        versions={sys.intern(name): sys.intern(value) for name, value in versions(record).items()},
        cells=dict(_cells(record, outcome.results, rows)),
        speeds=outcome.speeds,
        timings=tuple(_timings(record)),
    )


def _cells(record: Record, results: Sequence[Result], rows: Mapping[str, Row]) -> Iterator[tuple[Key, Cell]]:
    keys, at_the_time = {check.name: check.key for check in record.checks}, record.results
    for result in results:
        key = keys.get(result.name, Key(result.name))
        # A row that is not installed here keeps the status that it got at the time.
        if result.status is Status.UNKNOWN and key.row not in rows:
            result = at_the_time.get(result.name, result)
        message = "" if result.status is Status.PASS else result.message[:_LONGEST_MESSAGE]
        yield key, Cell(sys.intern(result.name), result.status, sys.intern(message))


def _timings(record: Record) -> Iterator[Timing]:
    """The first ones, which every profile has."""
    every = timings(record)
    for model in dict.fromkeys(timing.model for timing in every):
        for timing in islice((each for each in every if each.model == model), _MOST_TIMINGS_A_MODEL):
            yield replace(timing, label=sys.intern(timing.label))
