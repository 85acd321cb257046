"""The self-test's whole runs: made-up records that must come out at a known exit code."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any, Self

from releasecheck.evidence import entries
from releasecheck.evidence.exchange import SETTLE, Exchange, Sample
from releasecheck.evidence.kernel import KernelWindow
from releasecheck.evidence.machine import Server
from releasecheck.evidence.options import Options
from releasecheck.evidence.policy import Policy, Waiver
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Result, Status
from releasecheck.judge import leaving
from releasecheck.judge.outcome import judge_checks, judge_record
from releasecheck.judge.self_test import of_cases
from releasecheck.policy.baseline import summarise
from releasecheck.rowkit import made
from releasecheck.rowkit.row import Row

_DAY = datetime(2030, 6, 15, tzinfo=UTC)
_CHAT, _LOG = Check.of("chat", made.NPU_MODEL, npu=True), Check.of("kernel-log")
_QUIET = KernelWindow()
_EXIT_CODES = {Status.PASS: 0, Status.FAIL: 1, Status.UNKNOWN: 3}


class MadeRun:
    """A record, entry by entry as the engine would write it."""

    def __init__(
        self, checks: Sequence[Check] = (_CHAT, _LOG), server: Server = made.LEMONADE, **options: Any
    ) -> None:
        self._exchanges: list[Exchange] = []
        self._checks = tuple(checks)
        started = entries.RunStarted(tool_version="", at=_DAY, options=Options(**options))
        self.record = Record(started, self._exchanges.__getitem__)
        self._look(None, server)

    def run(self, check: Check, *exchanges: Exchange, hangs: bool = False) -> Self:
        record = self.record
        round = record.next_round_number(check)
        record.add(entries.RowStarted(row=check.name, round=round))
        for exchange in exchanges:
            request = replace(
                exchange.request, number=record.last_request_number + 1, row=check.name, round=round
            )
            record.add(entries.RequestSent(request=request))
            if hangs:
                return self
            self._exchanges.append(replace(exchange, request=request))
            record.add(entries.RequestEnded(exchange=self._exchanges[-1]), len(self._exchanges) - 1)
        record.add(entries.RowEnded(row=check.name, round=round))
        return self

    def ask(self, text: str = "Paris.", *, hangs: bool = False, **how: Any) -> Self:
        return self.run(
            _CHAT, made.chat("question", text, stream=False, expected="Paris", **how), hangs=hangs
        )

    def resume(self, since: KernelWindow = _QUIET, server: Server = made.LEMONADE) -> Self:
        self.record.add(entries.RunResumed(at=_DAY, options=self.record.options))
        self._look(since, server)
        return self

    def end(self, **how: Any) -> Record:
        self.run(_LOG, made.wait(SETTLE, 6, **how))
        self.record.add(entries.RunEnded(status=Status.PASS, duration_s=1))
        return self.record

    def _look(self, since: KernelWindow | None, server: Server) -> None:
        self.record.add(entries.MachineSeen(machine=replace(made.BOARD, log_since_stop=since)))
        self.record.add(entries.ServerSeen(server=server))
        self.record.add(entries.RunPlanned(checks=self._checks, models=(made.NPU_MODEL,)))


def _cases(rows: Mapping[str, Row]) -> Iterator[tuple[str, Record, Status]]:
    def waived(expires: date) -> MadeRun:
        return MadeRun(
            policy=Policy(waivers=(Waiver(row="*", reason="known", expires=expires, message="TDR"),))
        )

    healthy, tdr = MadeRun().ask().end(), [made.TDR]
    yield "a healthy board", healthy, Status.PASS
    yield "an error", MadeRun().ask(error="no memory", status=500).end(), Status.FAIL
    yield "a TDR after the last request", MadeRun().ask().end(kernel=tdr), Status.FAIL
    yield "a hang", MadeRun().ask(hangs=True).record, Status.FAIL
    yield "one bad round of two", MadeRun(repeat=2).ask().ask("").end(), Status.FAIL
    yield "a gap in the log", MadeRun().ask(log_unknown="records were lost").end(), Status.UNKNOWN
    yield "a cut record", MadeRun().ask().run(_LOG, made.wait(SETTLE, 6)).record, Status.UNKNOWN
    yield "no right answer", MadeRun().ask("ta ma PT").end(), Status.UNKNOWN
    yield "no chat", MadeRun([_LOG]).end(), Status.UNKNOWN
    yield "a waived TDR", waived(_DAY.date()).ask(kernel=tdr).end(), Status.PASS
    yield "a waiver that has expired", waived(date(2030, 6, 14)).ask(kernel=tdr).end(), Status.FAIL
    yield "a waiver for something else", waived(_DAY.date()).ask("").end(), Status.FAIL
    exact = Policy(waivers=(Waiver(row=_CHAT.name, reason="known", expires=_DAY.date(), fault=("tdr",)),))
    yield "a waiver that the log follows", MadeRun(policy=exact).ask(kernel=tdr).end(), Status.PASS
    yield "the same, and a late TDR", MadeRun(policy=exact).ask(kernel=tdr).end(kernel=tdr), Status.FAIL
    dead = made.call(leaving.PULSE, {"error": "no backend"}, status=500)
    yield "a server that is left dead", MadeRun().ask().run(leaving.CHECK, dead).end(), Status.FAIL
    yield from _restart_cases()
    newer = replace(made.LEMONADE, version="99")
    yield "a quiet stop", MadeRun().ask().resume().end(), Status.PASS
    yield "a FAIL before a stop", MadeRun().ask("").resume(server=newer).ask().end(), Status.FAIL
    yield "a pass of another server", MadeRun().ask().resume(server=newer).end(), Status.UNKNOWN
    yield "a TDR in a stop", MadeRun().ask().resume(made.wait("", 0, kernel=tdr).kernel).end(), Status.FAIL
    baseline = summarise(healthy, judge_checks(healthy, rows))
    yield "worse than the baseline", MadeRun(baseline=baseline).ask("", reasoning="Well").end(), Status.FAIL


def _restart_cases() -> Iterator[tuple[str, Record, Status]]:
    name = made.NPU_MODEL.id
    preloaded = replace(made.LEMONADE, models=(replace(made.NPU_MODEL, loaded=True),))

    def restart(*lines: str, server: Server = preloaded) -> Record:
        before = Sample(alive=True, pid=100, load_options="large")
        after = Sample(alive=True, pid=101, load_options="default")
        return MadeRun(server=server).ask(before=before, after=after, server_log=lines).end()

    evicted = f"[Info] (Router) Evicting model: {name}"
    found_dead = f"[Warn] (Router) Pruning unavailable backend for model: {name} (state=exited)"
    yield "another client's load", restart(evicted), Status.PASS
    yield "a backend that comes back with the defaults", restart(found_dead, evicted), Status.FAIL
    yield "the same, with no word in the log", restart(), Status.FAIL
    yield "new options for a model that we loaded", restart(server=made.LEMONADE), Status.UNKNOWN
    refused = ["[Error] (Server) Error 400: POST /v1/chat/completions"]
    yield "an error line for a bad request", MadeRun().ask(server_log=refused).end(), Status.PASS
    load = made.call(f"load {name}", {}, server_log=["[Error] (Router) Backend load failed: it aborted"])
    yield (
        "a crash in a load that no row judges",
        MadeRun().run(Check.of("models"), load).ask().end(),
        Status.FAIL,
    )


def try_whole_runs(rows: Mapping[str, Row]) -> Result:
    statuses, wrong = [], []
    try:
        for name, record, status in _cases(rows):
            outcome = judge_record(record, rows)
            statuses.append(status)
            if (outcome.status, outcome.exit_code) != (status, _EXIT_CODES[status]):
                wanted, got = (
                    f"{status} with exit code {_EXIT_CODES[status]}",
                    f"{outcome.status} with {outcome.exit_code}",
                )
                wrong.append(f"{name!r} should be {wanted}, not {got}")
    except Exception as problem:
        wrong.append(f"its cases broke: {type(problem).__name__}: {problem}")
    return of_cases("whole-run", statuses, wrong)
