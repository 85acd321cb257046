"""One run, from the first look at the machine to the outcome."""

import asyncio
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from releasecheck.board.address import DEFAULT_URLS, Address, is_this_machine, parse_address
from releasecheck.board.board import Board
from releasecheck.board.devices import find_npus
from releasecheck.board.host import describe_host
from releasecheck.board.http import Http
from releasecheck.board.kernel_log import KernelWatch
from releasecheck.board.sampler import Sampler
from releasecheck.board.tap import Progress, ServerGone, Tap
from releasecheck.engine import discovery, loading
from releasecheck.engine.guard import Guard
from releasecheck.engine.journal import Journal
from releasecheck.evidence import entries
from releasecheck.evidence.machine import Machine, Model, Server
from releasecheck.evidence.result import Check, Outcome, Result, Status
from releasecheck.judge.outcome import against_baseline, conclude
from releasecheck.judge.plan import hardware_skip, plan
from releasecheck.judge.results import judge_check, kernel_rules, not_applicable
from releasecheck.judge.row import Row

_DEFAULT_SETTLE_S = 6.0
_DEFAULT_TDR_TIMEOUT_MS = 2000
_LOCAL_SOURCES = ("auto", "kmsg", "journal", "dmesg")
_REMOTE_LOG = (
    "the server is on another machine, whose kernel log this is not; "
    "run releasecheck there, or give --kernel-log PATH or none"
)
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What a run needs and its record must not hold."""

    key: str | None = None
    root: Path = Path("/")
    """Where sysfs and /proc are."""
    on_result: Callable[[Result], None] = field(default=lambda _: None)
    on_waiting: Callable[[str], None] = field(default=lambda _: None)
    on_progress: Progress | None = None


def run_gate(journal: Journal, rows: Mapping[str, Row], setting: Setting) -> Outcome:
    """The journal holds a RunStarted, and for a resumed run all that was done before."""
    return asyncio.run(_Run(journal, rows, setting).to_the_end())


class _Run:
    def __init__(self, journal: Journal, rows: Mapping[str, Row], setting: Setting) -> None:
        self.emit, self.record, self.rows, self.setting = journal.add, journal.record, rows, setting
        self.options = self.record.options
        self.addresses = [
            parse_address(url) for url in ([self.options.url] if self.options.url else DEFAULT_URLS)
        ]
        self.address: Address = self.addresses[0]
        self.remote = not is_this_machine(self.address)
        self.server = Server(origin=self.address.origin, usable=False)
        self.models: list[Model] = []
        self.results: dict[str, Result] = {}
        self.npu_folder: Path | None = None
        self.tap = Tap(
            Http(setting.key),
            self.emit,
            progress=setting.on_progress,
            no_log_reason=_REMOTE_LOG,
            last_number=self.record.last_request_number,
            elapsed_s=self.record.last_seen_s,
        )
        self._open_log_and_look()

    async def to_the_end(self) -> Outcome:
        work = asyncio.ensure_future(self._all_rows())
        loop = asyncio.get_running_loop()
        for stop in _STOP_SIGNALS:
            # nohup and a shell's `&` ignore a signal on purpose.
            if signal.getsignal(stop) is not signal.SIG_IGN:
                loop.add_signal_handler(stop, work.cancel)
        trouble = None
        try:
            await work
        except asyncio.CancelledError:
            trouble = "the run was interrupted"
        except Exception as problem:
            trouble = self.tap.mask.in_text(f"the gate itself broke: {type(problem).__name__}: {problem}")
        finally:
            await self.tap.http.close()
            if self.tap.log:
                self.tap.log.close()
        return self._finish(trouble)

    def _finish(self, trouble: str | None) -> Outcome:
        ended = entries.RunEnded(status=Status.UNKNOWN, duration_s=self.tap.now_s(), trouble=trouble)
        self.record.ended = ended
        for check in self.record.checks:
            if check.name not in self.results:
                self._judge(check)
        results = [self.results[check.name] for check in self.record.checks]
        for result in against_baseline(self.record, results, self.rows):
            results.append(result)
            self.emit(entries.RowJudged(result=result))
            self.setting.on_result(result)
        outcome = conclude(self.record, results)
        self.emit(replace(ended, status=outcome.status))
        # The disk can fill on the very last line.
        return conclude(self.record, results) if self.record.damage else outcome

    async def _all_rows(self) -> None:
        if not self.record.checks:
            self._plan()
        await self._find_server()
        for check in self._checks("machine"):
            if check.name not in ("lemonade", "models"):
                await self._run_check(check, Guard())
        await self._each_model()
        for check in self._checks("model", "npu-model"):
            if check.model is None:
                await self._run_check(check, Guard(), self._why_no_model())
        for check in self._checks("run"):
            if check.name == "kernel-log":
                with self._round(check.name) as board:
                    await board.wait("settle", self._watch_s(_DEFAULT_SETTLE_S))
                self._judge(check)
            else:
                await self._run_check(check, Guard())

    async def _find_server(self) -> None:
        told: list[str] = []

        def waiting() -> None:
            if not told:
                told.append(" or ".join(address.origin for address in self.addresses))
                self.setting.on_waiting(told[0])

        self.address, prefix, timeout_s = await discovery.wait_for_server(
            self.tap.http, self.addresses, self.options.ready_wait_s, waiting
        )
        if told:
            # Started at boot, we looked too early: the driver's own start is not a reload, nor the boot a reboot.
            self._open_log_and_look()
        self.server = Server(origin=self.address.origin, prefix=prefix)
        with self._round("lemonade") as board:
            self.server = await discovery.identify(board, timeout_s)
            self.emit(entries.ServerSeen(server=self.server))
            if self.server.usable:
                self.models = await discovery.choose_models(board, self.server)
                self.tap.pulse_url = f"{self.server.origin}{prefix}/models"
            # A resumed run keeps its plan until the server can be asked again.
            if self.server.usable or not self.record.models:
                self._plan()
        self._judge_if_planned("lemonade")

    async def _each_model(self) -> None:
        number = self._start("models")
        wanted = [index for index, model in enumerate(self.models) if self._is_wanted(model)]
        if not wanted:
            reason = None if self.server.usable else self._why_no_model()
            self._end_models(number, reason)
        for index in wanted:
            self.tap.sampler = None
            gone = None
            try:
                self.models[index], blocked = await loading.load(
                    self._board("models", number, self.models[index])
                )
            except ServerGone as stop:
                gone, blocked = stop, None
            model = self.models[index]
            self._plan()
            if index == wanted[-1]:
                self._end_models(number, gone)
            if blocked:
                # Where the model's state cannot be known, `models` has no failure to stand in for.
                gone = ServerGone(blocked, "" if model.downloaded is None and model.listed else "models")
            elif not gone:
                self._watch_backend(model)
            guard = Guard()
            for check in self._checks("model", "npu-model"):
                if check.model == model:
                    await self._run_check(check, guard, gone)
        for check in self._checks("model", "npu-model"):
            if check.model and check.name not in self.results:
                await self._run_check(check, Guard(), self._why_no_model())

    def _end_models(self, number: int, gone: ServerGone | None) -> None:
        self._end("models", number, 0, gone)
        self._judge_if_planned("models")

    def _watch_backend(self, model: Model) -> None:
        root = None if self.remote else self.setting.root
        self.tap.sampler = Sampler(
            self.tap.http,
            self.server,
            model.id,
            port=self.address.port,
            root=root,
            npu_folder=self.npu_folder,
        )
        npu = self.record.machine.npu
        timeout_ms = (npu and npu.tdr_timeout_ms) or _DEFAULT_TDR_TIMEOUT_MS
        self.tap.unfinished_watch_s = self._watch_s(3 * timeout_ms / 1000)

    async def _run_check(self, check: Check, guard: Guard, blocked: ServerGone | None = None) -> None:
        row = self.rows[check.row]
        if not_applicable(check, row, self.record.machine, self.options) is None:
            for _ in range(self._rounds_left(check, row)):
                number, started_s = self._start(check.name), self.tap.now_s()
                evidence = self.record.rounds[check.name][number]
                gone, broke = blocked, None
                try:
                    if not blocked:
                        await guard.run(
                            row, check.name, self._board(check.name, number, check.model), evidence
                        )
                except* ServerGone as stops:
                    gone = next(stop for stop in _leaves(stops) if isinstance(stop, ServerGone))
                except* (Exception, SystemExit) as problems:
                    problem = next(_leaves(problems))
                    broke = self.tap.mask.in_text(f"{type(problem).__name__}: {problem}")
                # A row that lost the server itself has run, and its evidence says how.
                gone = None if gone and gone.cause == check.name and evidence.exchanges else gone
                self._end(check.name, number, self.tap.now_s() - started_s, gone, broke)
                if gone:
                    break
        self._judge(check)

    def _rounds_left(self, check: Check, row: Row) -> int:
        if any(
            request.row == check.name and request.kind != "wait" for request in self.record.in_flight.values()
        ):
            return 0  # It hung the board once, and stays failed.
        rounds = self.record.rounds.get(check.name, {}).values()
        done = sum(one.ended is not None and not one.ended.not_run for one in rounds)
        return (self.options.repeat if row.per_model else 1) - done

    def _is_wanted(self, model: Model) -> bool:
        if model.on_npu and hardware_skip(self.record.machine, self.options):
            return False
        return any(check.model == model or check.name == "models" for check in self.record.checks)

    def _why_no_model(self) -> ServerGone:
        if not self.server.usable:
            return ServerGone("the server is not usable", "lemonade")
        if self.remote and not self.server.reports_npu and self.options.hardware == "auto":
            return ServerGone("no NPU model is listed; if that machine has no NPU, give --hardware skip", "")
        return ServerGone("there is no NPU model to test", "models")

    def _watch_s(self, default_s: float) -> float:
        if self.tap.log is None or self.tap.log.source == "none":
            return 0.0
        if self.options.settle_s is not None:
            return self.options.settle_s
        tested_npu = not hardware_skip(self.record.machine, self.options) and any(
            m.on_npu for m in self.models
        )
        return default_s if self.record.machine.npus or tested_npu else 0.0

    def _open_log_and_look(self) -> None:
        machine = Machine(hostname=self.address.host, remote=True, log_unreadable=_REMOTE_LOG)
        if not self.remote:
            npus = find_npus(self.setting.root)
            machine = describe_host(self.setting.root, tuple(npus.values()))
            self.npu_folder = next((folder for folder, npu in npus.items() if npu == machine.npu), None)
        if self.tap.log:
            self.tap.log.close()
        if not (self.remote and self.options.kernel_log in _LOCAL_SOURCES):
            log = self.tap.log = KernelWatch(self.options.kernel_log, kernel_rules(machine, self.options))
            machine = replace(
                machine, log_source=log.source, log_unreadable=log.unreadable, log_history=log.history
            )
        self.emit(entries.MachineSeen(machine=machine))

    def _plan(self) -> None:
        checks = plan(list(self.rows.values()), self.models, self.options, listed=self.server.usable)
        self.emit(entries.RunPlanned(checks=checks, models=tuple(self.models)))

    def _checks(self, *scopes: str) -> list[Check]:
        return [c for c in self.record.checks if c.row in self.rows and self.rows[c.row].scope in scopes]

    @contextmanager
    def _round(self, name: str) -> Iterator[Board]:
        number, started_s = self._start(name), self.tap.now_s()
        yield self._board(name, number, None)
        self._end(name, number, self.tap.now_s() - started_s, None)

    def _start(self, name: str) -> int:
        number = len(self.record.rounds.get(name, ()))
        self.emit(entries.RowStarted(row=name, round=number))
        return number

    def _end(
        self, name: str, number: int, duration_s: float, gone: ServerGone | None, broke: str | None = None
    ) -> None:
        not_run, cause = (str(gone), gone.cause or None) if gone else (None, None)
        self.emit(
            entries.RowEnded(
                row=name, round=number, duration_s=duration_s, not_run=not_run, cause=cause, broke=broke
            )
        )

    def _board(self, name: str, number: int, model: Model | None) -> Board:
        return Board(
            self.tap,
            row=name,
            round=number,
            # Without `[MODEL]`, which a repeat on that model alone does not have.
            random=Random(f"{self.options.seed} {name.split('[')[0]} {number}"),
            options=self.options,
            machine=self.record.machine,
            server=self.server,
            model=model,
        )

    def _judge_if_planned(self, name: str) -> None:
        for check in self.record.checks:
            if check.name == name:
                self._judge(check)

    def _judge(self, check: Check) -> None:
        result = self.results[check.name] = judge_check(self.record, check, self.rows.get(check.row))
        self.emit(entries.RowJudged(result=result))
        self.setting.on_result(result)


def _leaves(group: BaseException) -> Iterator[BaseException]:
    if isinstance(group, BaseExceptionGroup):
        for member in group.exceptions:
            yield from _leaves(member)
    else:
        yield group
