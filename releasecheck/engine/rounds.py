"""Runs a check's rounds, puts their beginnings and ends on record, and announces each result."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from random import Random

from releasecheck.board.live_board import LiveBoard
from releasecheck.board.recorder import ServerGone
from releasecheck.board.room import Room
from releasecheck.engine.guard import Guard
from releasecheck.engine.surroundings import Listener, Surroundings
from releasecheck.evidence import entries
from releasecheck.evidence.machine import Model
from releasecheck.evidence.result import Check, Result, Status
from releasecheck.judge.results import judge_check
from releasecheck.judge.rounds import rounds_owed
from releasecheck.kernel.timeline import Timeline
from releasecheck.record.journal import Journal
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.row import Row
from releasecheck.text.raised import raised


class FailedFast(BaseException):
    """Ends the rows under --fail-fast. Not an Exception, so that a round which it cuts short gets no end."""


class Rounds:
    def __init__(
        self, journal: Journal, rows: Mapping[str, Row], around: Surroundings, listener: Listener
    ) -> None:
        self._journal, self._record = journal, journal.record
        self._rows, self._around, self._listener = rows, around, listener
        self._spent_s = 0.0
        self._rooms: defaultdict[str, Room] = defaultdict(Room)

    async def run(self, check: Check, guard: Guard, held_up: ServerGone | None = None) -> None:
        """Runs the row's probe as often as is still owed."""
        row = self._rows[check.row]
        for _ in range(rounds_owed(self._record, check, row)):
            self.stop_if_failed(check)
            with self.one(check) as board_for:
                if held_up:
                    raise held_up
                await guard.run(row, check.name, board_for(check.model), self._record.rounds_of(check)[-1])
            ended = self._record.rounds_of(check)[-1].ended
            if ended and ended.not_run:
                return

    def stop_if_failed(self, *repeated: Check) -> None:
        """Call it before more work. A row that judges a phase, or is repeated, can fail before it has its line."""
        record = self._record
        if not record.options.fail_fast:
            return
        timeline = Timeline.of_run(record)
        open_checks = [*repeated, *(check for check in record.checks if self._rows[check.row].phase)]
        so_far = (judge_check(record, check, self._rows, timeline) for check in open_checks)
        # A resumed run goes on past the failures that it knew of.
        known = {
            name for leg in record.legs[:-1] for name, old in leg.results.items() if old.status is Status.FAIL
        }
        for result in chain(record.leg.results.values(), so_far):
            if result.status is Status.FAIL and result.name not in known:
                raise FailedFast(f"--fail-fast stopped the run after {result.name} failed")

    @contextmanager
    def one(self, check: Check) -> Iterator[Callable[[Model | None], Board]]:
        """One round. What goes wrong in it goes on record, and stops no other. An interrupted one gets no end."""
        record, recorder = self._record, self._around.recorder
        number = record.next_round_number(check)
        # The rounds of one model's rows lie inside the round that loads all models, and are no part of its time.
        started_s = recorder.now_s() - self._spent_s
        self._journal.add(entries.RowStarted(row=check.name, round=number))

        def board_for(model: Model | None) -> Board:
            return LiveBoard(
                recorder,
                row=check.name,
                round=number,
                # The model is left out, so that a repeat on that model alone sends the same requests.
                random=Random(f"{record.options.seed} {check.key.name} {number}"),
                options=record.options,
                machine=record.machine,
                server=self._around.server,
                model=model,
                room=self._rooms[model.id] if model else None,
                learns=check.model is not None,
            )

        gone = broke = None
        try:
            yield board_for
        except* ServerGone as stops:
            gone = _first_in(stops)
        except* (Exception, SystemExit) as problems:
            problem = _first_in(problems)
            broke = raised(problem)
        not_run = cause = None
        if isinstance(gone, ServerGone):
            # A row that lost the server itself has run, and its evidence says how.
            lost_it_itself = gone.cause == check.name and record.round_named(check.name, number).exchanges
            if not lost_it_itself:
                not_run, cause = str(gone), gone.cause or None
        duration_s = recorder.now_s() - self._spent_s - started_s
        self._spent_s += duration_s
        log_lines = None
        if recorder.log and record.round_named(check.name, number).worked_without_requests:
            log_lines = recorder.log.lines_ahead()
        self._journal.add(
            entries.RowEnded(
                row=check.name,
                round=number,
                duration_s=duration_s,
                not_run=not_run,
                cause=cause,
                broke=broke,
                log_lines=log_lines,
            )
        )

    def report(self, check: Check) -> None:
        """Shows a check's result as far as the evidence goes by now."""
        if check in self._record.checks:
            self.announce(judge_check(self._record, check, self._rows, Timeline.of_run(self._record)))

    def announce(self, result: Result) -> None:
        """Later evidence seldom changes a status. Where it does, the check gets a second line."""
        earlier = self._record.leg.results.get(result.name)
        if result != earlier:
            self._journal.add(entries.RowJudged(result=result))
        if earlier is None or earlier.status is not result.status:
            self._listener.judged(result)


def _first_in(problem: BaseException) -> BaseException:
    """A probe that runs requests side by side raises groups, which can hold groups."""
    while isinstance(problem, BaseExceptionGroup):
        problem = problem.exceptions[0]
    return problem
