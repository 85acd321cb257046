"""Generated runs: two models, any mishaps in their requests, and any stops after which the board is another."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import combinations, count

from hypothesis import strategies as st

from releasecheck.engine.registry import load_rows
from releasecheck.evidence import entries
from releasecheck.evidence.exchange import SETTLE, Sample
from releasecheck.evidence.machine import Machine
from releasecheck.evidence.options import Options
from releasecheck.evidence.policy import Policy, Waiver
from releasecheck.evidence.result import Status
from releasecheck.rowkit import made
from releasecheck.rowkit.plan import plan

ROWS = load_rows()
DAY = datetime(2030, 6, 15, tzinfo=UTC)
MODELS = (made.NPU_MODEL, made.CPU_MODEL)

# Each as keywords of `made.chat`. Of two that set the same keyword, the later and worse one counts.
IN_THE_LOG = {"a gap in the log": {"log_unknown": "records were lost"}, "a TDR": {"kernel": [made.TDR]}}
MISHAPS = IN_THE_LOG | {
    "a wrong answer": {"text": "London."},
    "no answer": {"text": ""},
    "a cut": {"finish": None, "ending": "cut"},
    "an error": {"error": "no memory", "status": 500},
    "a restart": {"after": Sample(alive=True, pid=101)},
}
BOARDS = {
    "the same": (made.BOARD, made.LEMONADE, MODELS),
    "another server": (made.BOARD, replace(made.LEMONADE, version="99"), MODELS),
    "other weights": (made.BOARD, made.LEMONADE, [replace(model, size_gb=9) for model in MODELS]),
    "another model": (made.BOARD, made.LEMONADE, [replace(made.NPU_MODEL, id="other-FLM")]),
    "no model": (made.BOARD, made.LEMONADE, []),
    "no server": (made.BOARD, replace(made.LEMONADE, usable=False), []),
    "no NPU": (Machine(virtual="kvm", log_source="kmsg"), made.LEMONADE, [made.CPU_MODEL]),
    "a reboot": (replace(made.BOARD, boot_id="new"), made.LEMONADE, MODELS),
}


@dataclass(frozen=True)
class Leg:
    board: str
    stop: frozenset
    """What the log holds of the stop before it."""
    chats: tuple
    """The mishaps of each round that it got to."""
    last_wait: frozenset | None
    """None if it died before."""


@dataclass(frozen=True)
class Run:
    options: Options
    legs: tuple

    def entries(self):
        numbers, rounds = count(1), count()
        yield entries.RunStarted(tool_version="1.0.0", at=DAY, options=self.options)
        for index, leg in enumerate(self.legs):
            machine, server, models = BOARDS[leg.board]
            if index:
                yield entries.RunResumed(at=DAY, options=self.options)
                machine = replace(machine, log_since_stop=made.wait("", 0, **_keywords(leg.stop)).kernel)
            checks = plan([ROWS["chat"], ROWS["kernel-log"]], models, self.options, listed=True)
            yield entries.MachineSeen(machine=machine)
            yield entries.ServerSeen(server=server)
            yield entries.RunPlanned(checks=checks, models=tuple(models))
            turns = [check for check in checks if check.model for _ in range(self.options.repeat)]
            for check, mishaps in zip(turns, leg.chats, strict=False):
                keywords = {"text": "Paris.", "stream": False, "expected": "Paris"} | _keywords(mishaps)
                yield from _round(check.name, next(rounds), next(numbers), made.chat("question", **keywords))
            if leg.last_wait is not None:
                wait = made.wait(SETTLE, 6, **_keywords(leg.last_wait))
                yield from _round("kernel-log", next(rounds), next(numbers), wait)
                yield entries.RunEnded(status=Status.PASS, duration_s=1)


def _keywords(mishaps):
    return {key: value for name in MISHAPS if name in mishaps for key, value in MISHAPS[name].items()}


def _round(name, round, number, exchange):
    request = replace(exchange.request, row=name, round=round, number=number)
    yield entries.RowStarted(row=name, round=round)
    yield entries.RequestSent(request=request)
    yield entries.RequestEnded(exchange=replace(exchange, request=request))
    yield entries.RowEnded(row=name, round=round)


def _seldom(names):
    """Mostly none, or hardly any run would pass."""
    ones, twos = ([frozenset(some) for some in combinations(names, size)] for size in (1, 2))
    return _mostly(frozenset(), [*ones, *ones, *twos])


def legs(boards=tuple(BOARDS)):
    chats = st.builds(lambda all, some: all[:some], st.tuples(*[_seldom(MISHAPS)] * 4), _mostly(4, range(4)))
    last_wait = _mostly(True, [False]).flatmap(lambda ends: _seldom(IN_THE_LOG) if ends else st.none())
    return st.builds(Leg, st.sampled_from(boards), _seldom(IN_THE_LOG), chats, last_wait)


def _mostly(usual, others):
    return st.sampled_from([usual] * 3 * len(others) + list(others))


def runs(waived=((), ("chat-npu",), ("*",))):
    def options(repeat, rows):
        waivers = tuple(Waiver(row=row, reason="known", expires=date(2031, 1, 1)) for row in rows)
        return Options(repeat=repeat, policy=Policy(waivers=waivers))

    return st.builds(
        lambda options, first, later: Run(options, (first, *later)),
        st.builds(options, st.integers(1, 2), st.sampled_from(waived)),
        legs(["the same"]),
        st.lists(legs(), max_size=2),
    )
