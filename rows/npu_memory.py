"""No backend keeps more of the NPU's memory with each request. The row sends nothing: it reads the run's samples.

A healthy backend may allocate once, in steps, or for each new length of prompt. It has no cause to keep more for a
prompt that it has had before, and a run repeats many: the sentinel, and most questions in both modes.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import mean
from typing import Any

from releasecheck.api import (
    Case,
    Evidence,
    Exchange,
    Row,
    Sample,
    Status,
    Verdict,
    failed,
    made,
    passed,
    skipped,
)

LEAST_REPEATS = 12
LEAST_KB_EACH = 100


class Backend:
    """One process's memory after each of its requests."""

    def __init__(self) -> None:
        self.levels_kb = array("q")
        # The places in `levels_kb` of the requests whose prompt it had had before.
        self.answered, self.cancelled = array("q"), array("q")
        self._prompts: set[int] = set()

    def add(self, exchange: Exchange, level_kb: int) -> None:
        prompt = hash(str(exchange.request.fields.get("messages")))
        if prompt in self._prompts:
            if exchange.ending == "abandoned":
                self.cancelled.append(len(self.levels_kb))
            elif not exchange.request.may_refuse:
                self.answered.append(len(self.levels_kb))
        self._prompts.add(prompt)
        self.levels_kb.append(level_kb)

    def floors_kb(self) -> "array[int]":
        """After each request, the level that it never again went below. What it gave back later is no leak."""
        floors = array("q", self.levels_kb)
        for place in reversed(range(len(floors) - 1)):
            floors[place] = min(floors[place], floors[place + 1])
        return floors

    def leak(self) -> str | None:
        floors = self.floors_kb()
        answered_kb = [floors[place] - floors[place - 1] for place in self.answered]
        cancelled_kb = [floors[place] - floors[place - 1] for place in self.cancelled]
        if is_steady(answered_kb):
            rate = f"{megabytes(mean(answered_kb))} for each repeated one"
        # The closed streams come in one short stretch. If the requests around them grew too, it is a passing rise.
        elif is_steady(cancelled_kb) and sum(map(bool, answered_kb[-8:])) < 2:
            rate = f"{megabytes(mean(cancelled_kb))} for each cancelled one"
        else:
            return None
        return f"went from {megabytes(floors[0])} to {megabytes(floors[-1])} over {len(floors)} requests, by {rate}"


def is_steady(kept_kb: list[int]) -> bool:
    """Whether it grew in each quarter and was still growing at the end, as neither a step nor a filling pool does."""
    if len(kept_kb) < LEAST_REPEATS or mean(kept_kb) < LEAST_KB_EACH or not any(kept_kb[-3:]):
        return False
    ends = [len(kept_kb) * quarter // 4 for quarter in range(5)]
    quarters = (kept_kb[start:end] for start, end in pairwise(ends))
    # Not every request has to add to it: a leak may come only with streams.
    return all(sum(map(bool, quarter)) >= max(2, len(quarter) // 4) for quarter in quarters)


def verdict(evidence: Evidence) -> Verdict:
    backends: defaultdict[tuple[str, int | None], Backend] = defaultdict(Backend)
    for exchange in evidence.exchanges:
        level_kb = exchange.after.npu_memory_kb
        if exchange.request.kind == "chat" and level_kb is not None:
            model = str(exchange.request.fields.get("model"))
            backends[model, exchange.after.pid].add(exchange, level_kb)
    if not backends:
        return skipped(
            "no backend's NPU memory was seen: that takes root or the server's user, "
            "and a driver with drm-total-memory in fdinfo"
        )

    level = {}
    for (model, _), backend in backends.items():
        if leak := backend.leak():
            cause, growth = f"the backend of {model} leaks NPU buffers", f"its drm-total-memory {leak}"
            return failed(f"{cause}: {growth}").headed(cause, [growth])
        if len(backend.answered) >= LEAST_REPEATS:
            levels_kb = backend.levels_kb
            level[model] = f"{model} holds {megabytes(levels_kb[-1])} after {len(levels_kb)} requests"
    if not level:
        return skipped("too few requests went to one backend to tell a leak of NPU memory from a cache")
    return passed(f"no steady growth of NPU memory: {'; '.join(level.values())}")


def megabytes(kb: float) -> str:
    return f"{kb / 1024:,.1f} MiB"


def cases() -> Iterator[Case]:
    def run(level_mb: Callable[[int], int], requests: int = 32, **how: Any) -> Evidence:
        """Each even request has the same prompt, and each odd one a new one."""
        return made.evidence(
            *(
                made.chat(
                    "question",
                    "Paris.",
                    stream=False,
                    messages=number % 2 * number,
                    model="tiny-FLM",
                    after=Sample(npu_memory_kb=1024 * (64 + level_mb(number))),
                    **how,
                )
                for number in range(1, requests + 1)
            )
        )

    yield Case("2 MB a request", run(lambda n: 2 * n), Status.FAIL, "by 2.0 MiB for each repeated")
    yield Case("the same under a passing peak", run(lambda n: 2 * n + 500 * (n == 3)), Status.FAIL)
    cancelled = run(lambda n: 2 * n, ending="abandoned")
    yield Case("2 MB for each closed stream", cancelled, Status.FAIL, "cancelled")
    yield Case("it allocates once", run(lambda n: 900 * (n > 3)), Status.PASS, "964.0 MiB")
    yield Case("it allocates in steps", run(lambda n: 64 * (n // 8)), Status.PASS)
    yield Case("it allocates for each new prompt", run(lambda n: 8 * ((n + 1) // 2)), Status.PASS)
    yield Case("a pool that fills", run(lambda n: 2 * min(n, 22)), Status.PASS)
    yield Case("too few requests", run(lambda n: 2 * n, requests=6), Status.SKIP, "too few")
    yield Case("no such counter", made.evidence(made.chat("question", "Paris.")), Status.SKIP, "was seen")


ROW = Row(
    name="npu-memory",
    catches="a backend that keeps more NPU buffers with each request",
    scope="run",
    hardware=True,
    order=98,
    verdict=verdict,
    cases=cases,
)
