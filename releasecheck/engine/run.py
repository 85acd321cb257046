"""The phases of a run: discover; for each model, load it and run its rows; settle; leave; judge.

The engine knows no row by name. What a phase sends goes on record under the row that says it judges that phase.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from releasecheck import workloads
from releasecheck.board.recorder import ServerGone
from releasecheck.engine import discovery, leaving, loading
from releasecheck.engine.guard import Guard
from releasecheck.engine.rounds import FailedFast, Rounds
from releasecheck.engine.signals import StopSignals
from releasecheck.engine.surroundings import Listener, Site, Surroundings
from releasecheck.errors import UsageError
from releasecheck.evidence import entries
from releasecheck.evidence.exchange import SETTLE
from releasecheck.evidence.hardware import hardware_skip
from releasecheck.evidence.machine import Model, Server
from releasecheck.evidence.result import Check, Outcome, Status
from releasecheck.judge.leaving import CHECK as LEAVING
from releasecheck.judge.outcome import judge_record
from releasecheck.record.journal import Journal
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.plan import plan, with_a_row
from releasecheck.rowkit.row import Phase, Row


def run_phases(
    journal: Journal, rows: Mapping[str, Row], site: Site, listener: Listener, stop: StopSignals
) -> Outcome:
    """The journal holds a RunStarted, and for a resumed run all that was done before."""
    return asyncio.run(Phases(journal, rows, site, listener).run(stop))


class Phases:
    def __init__(self, journal: Journal, rows: Mapping[str, Row], site: Site, listener: Listener) -> None:
        self.journal, self.record, self.rows = journal, journal.record, rows
        self.options = self.record.options
        self.around = Surroundings(journal, site, listener)
        self.rounds = Rounds(journal, rows, self.around, listener)
        self.last_chat_model: Model | None = None
        self.cut_short: str | None = None

    async def run(self, stop: StopSignals) -> Outcome:
        trouble = None
        try:
            await stop.until_stopped(self.gather_evidence())
        except asyncio.CancelledError:
            trouble = "the run was interrupted"
        except UsageError as mistake:
            self.judge(str(mistake))
            raise
        except Exception as problem:
            trouble = f"the gate itself broke: {type(problem).__name__}: {problem}"
        finally:
            await self.around.close()
        return self.judge(trouble or self.cut_short)

    async def gather_evidence(self) -> None:
        await self.discover()
        try:
            await self.run_rows(self.checks_of("machine"))
            await self.test_each_model()
            # These see every exchange, so they are judged only when there are no more.
            for check in self.checks_of("run"):
                await self.rounds.run(check, Guard())
        except FailedFast as stop:
            self.cut_short = str(stop)
        await self.settle()
        await self.leave()

    async def discover(self) -> None:
        self.around.look_at_machine()
        if not self.record.checks:
            self.plan([], listed=False)
        timeout_s = await self.around.wait_for_server()
        check = self.check_of("discover")
        with self.rounds.one(check) as board_for:
            board = board_for(None)
            server = await discovery.identify(board, timeout_s)
            self.around.meet(server)
            if server.usable:
                chosen = await discovery.choose_models(board, server, self.rows.values())
                chosen = with_a_row(self.rows.values(), chosen, server, self.options)
                self.plan(_with_those_of_earlier_legs(chosen, self.record.models, server), listed=True)
            elif not self.record.models:
                self.plan([], listed=False)
        self.rounds.report(check)
        if not self.record.checks:
            raise UsageError(self.why_nothing_is_planned())

    async def test_each_model(self) -> None:
        check = self.check_of("load")
        wanted = [model for model in self.record.models if self.is_wanted(model)]
        last, held_up = None, None
        with self.rounds.one(check) as board_for:
            if not self.around.server.usable:
                raise self.why_no_model()
            for model in wanted:
                # A load may evict the model before, so that one's rows come first.
                if last:
                    await self.run_rows_of(last, held_up)
                self.rounds.stop_if_failed()
                self.around.watch_backend_of(None)
                try:
                    last, held_up = await self.load(board_for(model))
                except ServerGone as gone:
                    last, held_up = model, gone
                    if model is wanted[-1]:
                        raise
        self.rounds.report(check)
        if last:
            await self.run_rows_of(last, held_up)
        for left in self.checks_of("model", "npu-model"):
            await self.run_rows([left], self.why_no_model(self.rows[left.row].workload))

    async def load(self, board: Board) -> tuple[Model, ServerGone | None]:
        """The model as it is once loaded, and why no row can run on it, if none can."""
        self.last_chat_model = None
        model, reason = await loading.load(board)
        self.plan([model if each.id == model.id else each for each in self.record.models], listed=True)
        if reason is None:
            self.last_chat_model = model if model.chat else None
            self.around.watch_backend_of(model)
            if model.meant_for == "gpu":
                # A server's word for the device is a label. The backend's open files are a measurement.
                await board.wait(f"look at {model.id}", 0)
            return model, None
        # If it cannot be known whether the model is there, the load has no failure to stand in for the rows'.
        in_doubt = model.listed and model.downloaded is None
        return model, ServerGone(reason, "" if in_doubt else self.check_of("load").name)

    async def run_rows_of(self, model: Model, held_up: ServerGone | None) -> None:
        checks = self.checks_of("model", "npu-model")
        await self.run_rows([check for check in checks if check.key.model == model.id], held_up)

    async def run_rows(self, checks: Sequence[Check], held_up: ServerGone | None = None) -> None:
        guard = Guard()
        for check in checks:
            await self.rounds.run(check, guard, held_up)
            self.rounds.report(check)

    async def settle(self) -> None:
        check = self.check_of("settle")
        if check in self.record.checks:
            with self.rounds.one(check) as board_for:
                await board_for(None).wait(SETTLE, self.around.last_watch_s())

    async def leave(self) -> None:
        """It comes after the last wait, since an unload would hide a backend that dies late."""
        if not self.around.server.usable:
            return
        self.around.watch_backend_of(None)
        if self.last_chat_model and any(key.model == self.last_chat_model.id for key in self.record.rounds):
            with self.rounds.one(LEAVING) as board_for:
                if self.is_wedged():
                    raise ServerGone("its last two replies never ended", "")
                await leaving.ask_once_more(board_for(self.last_chat_model))
        # After --resume, the board is to be left as the first leg found it.
        found = next(leg.server.loaded for leg in self.record.legs if leg.server and leg.server.usable)
        used = [model for model in self.record.models if model.downloaded and self.is_wanted(model)]
        with self.rounds.one(LEAVING) as board_for:
            await leaving.put_back(board_for, found, used)

    def is_wedged(self) -> bool:
        """Another request would only cost another timeout."""
        work = (each for each in reversed(self.record.leg.exchanges) if each.request.asks_for_work)
        return [each.ending for each in islice(work, 2)] == ["timeout", "timeout"]

    def judge(self, trouble: str | None) -> Outcome:
        """The outcome comes from the whole record, just as `releasecheck judge` gets it."""
        ended = entries.RunEnded(
            status=Status.UNKNOWN, duration_s=self.around.recorder.now_s(), trouble=trouble
        )
        self.record.leg.ended = self.journal.mask.in_entry(ended)
        outcome = judge_record(self.record, self.rows)
        for result in outcome.results:
            self.rounds.announce(result)
        self.journal.add(replace(ended, status=outcome.status))
        # The disk can fill on the very last line.
        return judge_record(self.record, self.rows) if self.record.damage else outcome

    def plan(self, models: Sequence[Model], *, listed: bool) -> None:
        has_npu = bool(
            self.record.machine.npus or self.around.server.reports_npu or self.options.hardware == "require"
        )
        rows, server = list(self.rows.values()), self.around.server
        checks = plan(rows, models, self.options, listed=listed, has_npu=has_npu, server=server)
        self.journal.add(entries.RunPlanned(checks=checks, models=tuple(models)))

    def check_of(self, phase: Phase) -> Check:
        return Check.of(next(row.name for row in self.rows.values() if row.phase == phase))

    def checks_of(self, *scopes: str) -> list[Check]:
        """The planned checks that have a probe's turn still to come."""
        names = {row.name for row in self.rows.values() if row.scope in scopes and row.phase is None}
        waiting = (check for check in self.record.checks if check.name not in self.record.leg.results)
        return [check for check in waiting if check.row in names]

    def is_wanted(self, model: Model) -> bool:
        if model.on_npu and hardware_skip(self.record.machine, self.options):
            return False
        loads_are_judged = self.check_of("load") in self.record.checks
        return loads_are_judged or any(check.key.model == model.id for check in self.record.checks)

    def why_nothing_is_planned(self) -> str:
        given = [
            *(f"--row {each}" for each in self.options.rows),
            *(f"--skip {each}" for each in self.options.skips),
        ]
        models = ", ".join(model.id for model in self.record.models) or "none"
        return f"{' '.join(given)} leaves no check to run on this board. The models to test are: {models}"

    def why_no_model(self, workload: str = "chat") -> ServerGone:
        server = self.around.server
        if not server.usable:
            return ServerGone("the server is not usable", self.check_of("discover").name)
        if workload != "chat":
            return ServerGone(f"the server has no such {workloads.KNOWN[workload].title} model", "")
        if self.record.machine.remote and not server.reports_npu and self.options.hardware == "auto":
            return ServerGone("no NPU model is listed; if that machine has no NPU, give --hardware skip", "")
        return ServerGone("there is no NPU model to test", self.check_of("load").name)


def _with_those_of_earlier_legs(
    chosen: Sequence[Model], earlier: Sequence[Model], server: Server
) -> list[Model]:
    """A resumed run still owes an answer for each model that it began with, also one that is gone from the list."""
    listed = {model.id: model for model in (*server.models, *chosen)}
    models = {}
    for old in earlier:
        now = listed.get(old.id) or replace(old, listed=False, loaded=False)
        # A smaller model that has come since does not take over the rows that this one was given.
        stand_in = now.stand_in if old.stand_in else old.stand_in
        models[old.id] = replace(now, npu_by=now.npu_by or old.npu_by, stand_in=stand_in)
    return [*models.values(), *(model for model in chosen if model.id not in models)]
