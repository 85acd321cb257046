"""What changed over the runs of each board, at which run, and which versions changed with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from releasecheck.evidence.kept_replies import DRIFT_ROW
from releasecheck.evidence.result import Key, Status
from releasecheck.policy.baseline import CHECK as BASELINE
from releasecheck.policy.baseline import Change, change_of
from releasecheck.policy.waivers import EARLIEST_BELIEVABLE
from releasecheck.text.wording import counted, first_few
from releasecheck.trend.boards import Board, by_board
from releasecheck.trend.runs import Cell, Run
from releasecheck.trend.series import Series, series_of
from releasecheck.trend.shifts import Shift, noise_of

_NOISE_WORTH_A_NOTE = 0.06


@dataclass(frozen=True)
class RowMove:
    row: str
    old: Status | None
    new: Status | None
    message: str

    @property
    def change(self) -> str:
        return change_of(self.old, self.new)

    def __str__(self) -> str:
        why = f": {self.message}" if self.message else ""
        return f"{self.change}: {self.row} {self.old or 'absent'} -> {self.new or 'absent'}{why}"


@dataclass(frozen=True)
class SpeedMove:
    series: Series
    shift: Shift

    @property
    def ratio(self) -> float:
        return self.shift.after / self.shift.before

    @property
    def change(self) -> str:
        return "slower" if self.ratio < 1 else "faster"

    @property
    def figures(self) -> tuple[float, float]:
        return self.series.measure.turned(self.shift.before), self.series.measure.turned(self.shift.after)

    def __str__(self) -> str:
        measure, (before, after) = self.series.measure, self.figures
        runs, how = self.shift.until - self.shift.since, f"{after / before - 1:+.0%}"
        if self.shift.kind == "slide" and runs > 1:
            how += f", about {(after / before) ** (1 / runs) - 1:+.1%} a run"
        elif self.shift.kind == "once":
            how += ", in this run alone"
        elif self.shift.since == len(self.series.values) - 2:
            how += ", seen in one run so far"
        figures = f"{measure.shown(before)} -> {measure.shown(after)} {measure.unit}"
        return f"{self.change}: {self.series.model} {measure.name} {figures} ({how})"


@dataclass(frozen=True)
class Event:
    """All that changed between two runs."""

    since: Run
    first: Run
    """The first run that shows it. Only a slide has a later `last`."""
    last: Run
    moves: Sequence[RowMove | SpeedMove]

    @property
    def is_worse(self) -> bool:
        return any(move.change in (Change.WORSE, Change.WAIVED, "slower") for move in self.moves)

    @property
    def title(self) -> str:
        first, last = (f"{run.name} ({when(run.started)})" for run in (self.first, self.last))
        span = f"at {first}" if self.first is self.last else f"from {first} to {last}"
        return f"{span}, against {self.since.name}"

    @property
    def versions(self) -> dict[str, tuple[str | None, str | None]]:
        return changed_versions(self.since, self.last)

    @property
    def version_lines(self) -> list[str]:
        return [f"version: {line}" for line in in_words(self.versions)] or ["no recorded version changed"]


@dataclass(frozen=True)
class History:
    board: Board
    runs: Sequence[Run]
    series: Sequence[Series]
    events: Sequence[Event]

    def new_versions(self) -> dict[Run, list[str]]:
        """What each run has that the one before it had not."""
        return {new: in_words(changed_versions(old, new)) for old, new in pairwise(self.runs)}


@dataclass(frozen=True)
class Trend:
    histories: Sequence[History]
    notes: Sequence[str]

    @property
    def summary(self) -> str:
        runs = counted(sum(len(history.runs) for history in self.histories), "run")
        boards = f" of {len(self.histories)} boards" if len(self.histories) > 1 else ""
        events = [event for history in self.histories for event in history.events]
        if all(len(history.runs) == 1 for history in self.histories):
            return f"{runs}{boards}, and no earlier one to compare with"
        if not events:
            return f"{runs}{boards}, no change in a row or in the speed"
        worse = sum(event.is_worse for event in events)
        return f"{runs}{boards}, {counted(len(events), 'change')}, {worse or 'none'} for the worse"


def trend_of(runs: Sequence[Run], left_out: Sequence[str] = ()) -> Trend:
    """`runs` are in order of time."""
    histories = [_history(board, its_runs) for board, its_runs in by_board(runs).items()]
    return Trend(histories, [*(f"left out: {why}" for why in left_out), *_notes(runs, histories)])


def when(started: datetime) -> str:
    return f"{started:%Y-%m-%d %H:%M}"


def changed_versions(old: Run, new: Run) -> dict[str, tuple[str | None, str | None]]:
    before, now = ({**run.versions, "host": run.host} for run in (old, new))
    changed = {name: (before.get(name), now.get(name)) for name in before | now}
    if old.trouble or new.trouble:
        # What a broken run did not get to see has not been seen to change.
        changed = {name: pair for name, pair in changed.items() if all(pair)}
    return {name: pair for name, pair in changed.items() if pair[0] != pair[1]}


def in_words(versions: dict[str, tuple[str | None, str | None]]) -> list[str]:
    return [f"{name} {old or 'not seen'} -> {new or 'not seen'}" for name, (old, new) in versions.items()]


def _history(board: Board, runs: Sequence[Run]) -> History:
    moves: defaultdict[tuple[Run, Run, Run], list[RowMove | SpeedMove]] = defaultdict(list)
    for since, run, move in _row_moves(runs):
        moves[since, run, run].append(move)
    series = list(series_of(runs))
    for each in series:
        timed = list(each.values)
        for shift in each.shifts():
            first = shift.since + 1 if shift.kind == "slide" else shift.until
            moves[timed[shift.since], timed[first], timed[shift.until]].append(SpeedMove(each, shift))
    events = [Event(*span, its_moves) for span, its_moves in moves.items()]
    places = {run: place for place, run in enumerate(runs)}
    return History(board, runs, series, sorted(events, key=lambda event: places[event.first]))


def _row_moves(runs: Sequence[Run]) -> Iterator[tuple[Run, Run, RowMove]]:
    """Each row is set against the last run that told of it, so that a weekly row has a history among nightlies."""
    last_told: dict[Key, tuple[Run, Cell | None]] = {}
    last_whole: dict[tuple[object, ...], Run] = {}
    for previous, run in pairwise([None, *runs]):
        assert run
        alike = last_whole.get(run.plan)
        gone = {cell.name: key for key, cell in alike.cells.items() if key not in run.cells} if alike else {}
        for key, new in run.cells.items():
            # Another model may have taken the place, and the row's name, of one that is gone.
            replaced = gone.pop(new.name, key)
            if run.trouble and new.status is Status.UNKNOWN:
                continue  # The run did not get that far.
            # A row that only other options bring along is news only if it fails.
            lacking = alike or (previous if new.status is Status.FAIL else None)
            since, old = last_told.get(replaced, (lacking, None))
            last_told[key] = run, new
            old_status = old.status if old else None
            if since and old_status is not new.status and _is_news(key, old_status, new.status):
                yield since, run, RowMove(new.name, old_status, new.status, new.message)
        if run.trouble:
            continue
        last_whole[run.plan] = run
        for key in gone.values():
            since, old = last_told[key]
            last_told[key] = run, None
            if old and _is_news(key, old.status, None):
                yield since, run, RowMove(old.name, old.status, None, "")


def _is_news(key: Key, old: Status | None, new: Status | None) -> bool:
    """These two rows have something to say only in a run that was given a baseline."""
    return key.row not in (BASELINE.row, DRIFT_ROW) or bool({old, new} - {None, Status.SKIP, Status.PASS})


def _notes(runs: Sequence[Run], histories: Sequence[History]) -> Iterator[str]:
    for run in runs:
        if run.trouble:
            yield f"{run.name} counts only as far as it got: {run.trouble}"
    if unset := [run.name for run in runs if run.started.date() < EARLIEST_BELIEVABLE]:
        yield f"the board's clock was not set, so these may be out of order: {first_few(unset)}"
    for history in histories:
        of_board = f" on {history.board}" if len(histories) > 1 else ""
        for series in history.series:
            if (noise := noise_of(series.speeds)) >= _NOISE_WORTH_A_NOTE:
                what = f"{series.model} {series.measure.name}{of_board}"
                yield f"{what} varies by {noise:.0%} from run to run, which can hide a change or look like one"
        if len(history.runs) > 1 and all(len(series.values) < 2 for series in history.series):
            yield f"the speed{of_board} was not compared: no two runs have enough like replies of one model"
    if len(histories) > 1:
        yield "each board is set only against its own earlier runs"
    if any(run.simulated for run in runs):
        yield "SIMULATED board: this says nothing about any real one"
