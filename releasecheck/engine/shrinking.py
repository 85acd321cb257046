"""Sends the tries of a search to a board, within a budget, and brings the board back between them.

The tries are the probe of one row. So the server is found, the model loaded and the board put back as in any run.
After a reset they go on in a new run.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from releasecheck import workloads
from releasecheck.board.recorder import ServerGone
from releasecheck.engine.gate import gate
from releasecheck.engine.reproducing import Bench, Failures, on_models
from releasecheck.engine.signals import StopSignals
from releasecheck.engine.surroundings import Listener
from releasecheck.evidence.record import Record, Round
from releasecheck.evidence.result import Status
from releasecheck.judge.rounds import evidence_of
from releasecheck.kernel.timeline import Timeline
from releasecheck.report.files import ReportFiles
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.evidence import Evidence
from releasecheck.scenario.answers import misses
from releasecheck.scenario.recorded import FailingPart
from releasecheck.scenario.sameness import fails_alike
from releasecheck.scenario.search import Search, Try
from releasecheck.scenario.sending import send
from releasecheck.scenario.steps import Scenario
from releasecheck.scenario.verdict import judging_row, name_for

_ROW = name_for("try")
# A fault that strikes any request at times may strike the control too.
_CONTROL_TRIES = 4
_FIRST_FAILURES, _MOST_UNCHECKED = 2, 5
_WEDGED = "the board no longer answers as it did before the failure. Give --reset COMMAND to bring it back"


@dataclass(frozen=True)
class Budget:
    """Either may be 0, for no limit."""

    requests: int
    seconds: float


class Shrinking(Listener):
    def __init__(
        self,
        failures: Failures,
        part: FailingPart,
        budget: Budget,
        bench: Bench,
        tried: Callable[[Try, int], None],
        notice: Callable[[str], None],
    ) -> None:
        """`tried` is told of each try, and at which of its times it failed."""
        self._part, self._rows, self._budget, self._bench = part, failures.rows, budget, bench
        self._tried, self._notice = tried, notice
        settings = on_models(failures.settings, (part.model.id,))
        self._settings = replace(
            settings,
            options=replace(settings.options, rows=(_ROW,), repeat=1),
            values={key: value for key, value in settings.values.items() if key != "record"},
        )
        self.search = Search(
            part.scenario,
            part.earlier,
            part.culprits,
            judges_answers=part.symptoms is None,
            resets=bench.resets,
            control=part.control,
        )
        self._tries = self.search.run()
        self._next: Try | None = next(self._tries)
        self._began = time.monotonic()
        self._has_begun = False
        self._on_a_sound_board: Scenario | None = None
        self.requests = 0
        self.stopped: str | None = None
        """Why the tries ended before the search did."""

    @property
    def best(self) -> Scenario | None:
        """The search's best, unless a wedged board may have misled it."""
        best = self._on_a_sound_board if self.stopped == _WEDGED else self.search.best
        control = self._part.control
        if (
            best
            and control
            and control.files
            and not (best.row or self._bench.resets)
            and control not in best.requests
        ):
            # The control went before the tries, and its file may be the one that the server has kept.
            return replace(best, requests=(control, *best.requests))
        return best

    def run(self, stop: StopSignals) -> None:
        row = replace(
            judging_row(_ROW, self._rows),
            probe=self._probe,
            workload=workloads.of_model(self._part.model).name,
        )
        while self._is_going_on() and self._reset_board(stop):
            self._has_begun, signals = False, StopSignals()
            outcome = gate(*self._bench.place(self._settings), ReportFiles({}, {}), self, signals, [row])
            if signals.received or stop.received:
                self.stopped = "it was interrupted"
                return
            broke = next((one.ended.broke for one in self._rounds() if one.ended and one.ended.broke), None)
            if broke or not self._has_begun:
                reasons = (each.message for each in outcome.results if each.status is not Status.PASS)
                self.stopped = f"no try could be sent: {broke or next(reasons, outcome.summary)}"
                if self.requests and not (broke or self._bench.resets):
                    self.stopped = _WEDGED
                return
        if self.requests and not stop.received:
            # The last try may have left the board wedged.
            self._bench.reset(lambda: stop.received)

    def started(self, record: Record) -> None:
        self._record = record

    def notice(self, message: str) -> None:
        self._notice(message)

    def _rounds(self) -> list[Round]:
        return [one for key, rounds in self._record.rounds.items() if key.row == _ROW for one in rounds]

    def _reset_board(self, stop: StopSignals) -> bool:
        if problem := self._bench.reset(lambda: stop.received):
            self.stopped = "it was interrupted" if stop.received else f"--reset {problem}"
        return self.stopped is None

    def _is_going_on(self) -> bool:
        if self._next is None or self.stopped:
            return False
        requests, seconds = self._budget.requests, self._budget.seconds
        if requests and self.requests + len(self._next.scenario.requests) > requests:
            self.stopped = f"its budget of {requests:,} requests is spent; --budget raises it"
        elif seconds and time.monotonic() - self._began > seconds:
            self.stopped = f"its budget of {seconds:g} s is spent; --budget raises it"
        return self.stopped is None

    async def _probe(self, board: Board) -> None:
        if self._has_begun:
            return  # Several models are under test, and the first has had the tries.
        self._has_begun = True
        if self._bench.resets:
            await self._make_a_try(board)
            # This ends the run at once. To put the board back would only wait for a wedged server.
            raise asyncio.CancelledError
        if not await self._is_sound(board):
            self.stopped = _WEDGED
        failures = unchecked = 0
        while self._is_going_on():
            went_wrong = await self._make_a_try(board)
            failures, unchecked = failures + went_wrong, unchecked + went_wrong
            # A try that goes well shows a sound board too.
            if unchecked <= 1 or not went_wrong:
                self._on_a_sound_board = self.search.best
            # A fault that wedges the board tends to do so at once, so later failures are checked a few at a time.
            is_due = failures <= _FIRST_FAILURES or unchecked >= _MOST_UNCHECKED
            wanted = self._next.after_control if self._next else True
            if unchecked and (is_due if wanted is None else wanted):
                if not await self._is_sound(board):
                    if unchecked > 1:
                        self.stopped = _WEDGED
                    # A new run waits for a server that is started again, and loads the model.
                    raise asyncio.CancelledError
                self._on_a_sound_board, unchecked = self.search.best, 0

    async def _make_a_try(self, board: Board) -> bool:
        """Whether anything went wrong in it."""
        assert self._next
        one, once = self._next, replace(self._next.scenario, repeat=1)
        for nth in range(1, one.scenario.repeat + 1):
            if not self._is_going_on():
                return False
            evidence = await self._send(board, once)
            failed_at = nth if fails_alike(self._part, once, evidence, self._rows) else 0
            if went_wrong := bool(failed_at or evidence.findings.problems or not evidence.exchanges):
                break
        self._next = None
        with suppress(StopIteration):
            self._next = self._tries.send(failed_at)
        self._tried(one, failed_at)
        return went_wrong

    async def _is_sound(self, board: Board) -> bool:
        """On a wedged board any try would fail, however small. The control also parts one try from the next."""
        if self._part.control is None:
            return True
        timeouts = 0
        for _ in range(_CONTROL_TRIES):
            evidence = await self._send(board, Scenario(requests=(self._part.control,)))
            sent = evidence.exchanges
            if sent and not (evidence.findings.problems or any(map(misses, sent))):
                return True
            timeouts += any(each.ending == "timeout" for each in sent)
            if timeouts == 2 or not sent:
                break
        return False

    async def _send(self, board: Board, scenario: Scenario) -> Evidence:
        one = self._rounds()[-1]
        start = len(one.exchanges)
        one.notes.clear()
        try:
            await send(board, scenario, self._rows.get(scenario.row or ""))
        except* ServerGone:
            pass  # What had come by then is the evidence.
        finally:
            exchanges = list(one.exchanges[start:])
            self.requests += sum(each.request.kind != "wait" for each in exchanges)
        # Without the run's timeline, a fault of an earlier try is not held against this one.
        return replace(evidence_of(one, Timeline()), exchanges=exchanges, whole_run=None)
