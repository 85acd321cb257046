"""Hundreds of mixed requests: replies stay the same, speed holds, and the backend's resources level off.

The mix is one fixed cycle, so that a healthy server's caches fill early and any later growth is a leak.
"""

import math
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count, cycle, pairwise
from statistics import median
from typing import Any

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Sample,
    Status,
    Verdict,
    failed,
    holds_expected,
    made,
    passed,
    quote,
)

from .decay import decay
from .prompts import COUNTING, EASY, NOUNS, copy_turns, filler

BASELINE_REPLIES = 3
SAME_CHARACTERS = 24
LEAST_FOR_TRENDS = 40
DRIFT_RATIO, DRIFT_WARNING_RATIO, LEAST_DRIFT_S = 2.0, 1.4, 0.05
# Growth over the second half of the run: (sample field, name, least in all, least per request, unit).
RESOURCES = (
    ("memory_kb", "memory", 16_000, 100, " kB"),
    ("open_files", "open files", 8, 0, ""),
    ("threads", "threads", 8, 0, ""),
)


async def probe(board: Board) -> None:
    noun, other = board.random.sample(NOUNS, 2)
    mix: list[tuple[str, Any, str | None, int]] = [
        ("question", EASY[0][0], EASY[0][1], 16),
        ("count", COUNTING, "3, 4, 5", 48),
        ("copy", copy_turns(f"{noun} and {other}"), noun, 16),
        ("document", f"{''.join(filler(board.random, 200))}\n\n{EASY[1][0]}", EASY[1][1], 16),
        ("history", [f"My lucky word is {noun}.", "I will remember it.", "What is my lucky word?"], noun, 16),
    ]
    deadline = time.monotonic() + board.options.soak_s
    for number, (kind, messages, expected, tokens) in zip(count(1), cycle(mix)):
        stream = number % 2 == 1
        label = f"wear {number}: {kind}, {'streamed' if stream else 'whole'}"
        exchange = await board.chat(label, messages, max_tokens=tokens, stream=stream, expected=expected)
        if board.problem(exchange) or (
            number >= board.options.soak_requests and time.monotonic() >= deadline
        ):
            return


@dataclass
class Kind:
    """One request of the cycle, over the whole run."""

    durations_s: "array[float]" = field(default_factory=lambda: array("d"))
    first: list[tuple[str, bool]] = field(default_factory=list)
    reworded: int = 0


def verdict(evidence: Evidence) -> Verdict:
    kinds: defaultdict[str, Kind] = defaultdict(Kind)
    levels = {name: array("q") for name, *_ in RESOURCES}
    total, rewording = 0, ""
    for exchange in evidence.steps("wear "):
        total += 1
        kind = kinds[exchange.label.partition(": ")[2]]
        if problem := evidence.problem(exchange) or turned_wrong(kind, exchange):
            return failed(f"fine for {total - 1} requests; then {exchange.label}: {problem}", exchange)
        if len(kind.first) < BASELINE_REPLIES:
            kind.first.append((start_of(exchange), is_right(exchange)))
        elif len(set(kind.first)) == 1 and start_of(exchange) != kind.first[0][0]:
            kind.reworded += 1
            rewording = (
                rewording
                or f"from request {total}, {quote(kind.first[0][0])} became {quote(start_of(exchange))}"
            )
        kind.durations_s.append(exchange.duration_s)
        for name, level in levels.items():
            if (value := getattr(exchange.after, name)) is not None:
                level.append(value)
    if not total:
        evidence.step("wear 1")

    # Rounding can reword one request's reply; it does not reword most of them for good.
    if sum(kind.reworded > 1 for kind in kinds.values()) > len(kinds) / 2:
        return failed(f"greedy replies that had been steady changed: {rewording}")
    warnings = [f"a reply was reworded: {rewording}"] if rewording else []
    if total < LEAST_FOR_TRENDS:
        return passed(bound(total), warnings=[*warnings, "too few requests to judge speed and resources"])
    early_s, late_s = cycle_times(list(kinds.values()))
    drift = f"the same requests took {early_s:.2f} s at the start and {late_s:.2f} s at the end"
    if late_s > DRIFT_RATIO * early_s and late_s - early_s > LEAST_DRIFT_S:
        return failed(f"speed drifted over {total} requests: {drift}")
    warnings += [drift] if late_s > DRIFT_WARNING_RATIO * early_s + LEAST_DRIFT_S else []
    if leaks := list(find_leaks(levels, total)):
        return failed(f"the backend does not level off over {total} requests: {'; '.join(leaks)}")
    seen = [words for name, words, *_ in RESOURCES if len(levels[name]) >= LEAST_FOR_TRENDS]
    resources = f"{', '.join(seen)} level off" if seen else "the backend's resources could not be seen"
    return passed(f"{bound(total)}; speed holds; {resources}", warnings=warnings)


def start_of(exchange: Exchange) -> str:
    return (exchange.reply.reasoning + exchange.reply.content).strip()[:SAME_CHARACTERS]


def is_right(exchange: Exchange) -> bool:
    return holds_expected(exchange) and not decay(exchange)


def turned_wrong(kind: Kind, exchange: Exchange) -> str | None:
    steady = len(kind.first) == BASELINE_REPLIES and len(set(kind.first)) == 1
    if not (steady and kind.first[0][1]) or is_right(exchange):
        return None
    if decayed := decay(exchange):
        return f"the reply changed: {decayed}"
    return f"the reply changed from {quote(kind.first[0][0])} to {quote(start_of(exchange))}"


def cycle_times(kinds: list[Kind]) -> tuple[float, float]:
    """Typical at the start against the best at the end, so that a busy moment is no drift."""
    early_s = late_s = 0.0
    for kind in kinds:
        # The first of each kind fills caches.
        times = kind.durations_s[1:] or kind.durations_s
        window = max(1, len(times) // 5)
        early_s += median(times[:window])
        late_s += sorted(times[-window:])[window // 4]
    return early_s, late_s


def find_leaks(levels: "dict[str, array[int]]", total: int) -> Iterator[str]:
    for name, words, least, least_each, unit in RESOURCES:
        level = levels[name]
        if len(level) < LEAST_FOR_TRENDS:
            continue
        # The floor at the middle, at three quarters and at the end: a peak or one step up is no leak.
        window = len(level) // 10
        floors = [
            min(level[end - window : end]) for end in (len(level) // 2, len(level) * 3 // 4, len(level))
        ]
        grown, requests = floors[-1] - floors[0], total / 2
        steady = all(later - earlier > grown / 5 for earlier, later in pairwise(floors))
        if steady and grown >= max(least, least_each * requests):
            yield f"{words} went from {floors[0]:,} to {floors[-1]:,}{unit} in the second half"


def bound(requests: int) -> str:
    """The exact binomial bound, rounded up to two figures."""
    percent = 100 * (1 - 0.05 ** (1 / requests))
    step = 10 ** (math.floor(math.log10(percent)) - 1)
    limit = math.ceil(percent / step) * step
    return (
        f"0 faults in {requests} requests: under {limit:.2g}% per request at 95% confidence, if independent"
    )


def cases() -> Iterator[Case]:
    def run(change: Callable[[int], dict[str, Any]] = lambda _: {}) -> Evidence:
        def request(number: int) -> Exchange:
            how: dict[str, Any] = {"text": "Paris", "stream": False, "expected": "Paris"} | change(number)
            return made.chat(f"wear {number}: question {number % 2}", **how)

        return made.evidence(*map(request, range(1, LEAST_FOR_TRENDS + 1)))

    def holding(name: str, level: Callable[[int], int]) -> Evidence:
        def sampled(number: int) -> dict[str, Any]:
            levels: dict[str, Any] = {name: level(number)}
            return {"after": Sample(**levels)}

        return run(sampled)

    yield Case("a steady board", run(), Status.PASS, "0 faults in 40 requests: under 7.3% per request")
    yield Case("an empty reply", run(lambda n: {"text": ""} if n == 31 else {}), Status.FAIL, "fine for 30")
    yield Case("a wrong reply", run(lambda n: {"text": "ta ma"} if n == 20 else {}), Status.FAIL, "changed")
    start = "Paris 1, 2, 3, 4, 5, 6, 7, 8, 9"
    decaying = run(lambda n: {"text": f"{start}, {'ta ma PT' if n == 9 else 10}"})
    yield Case("a count that decays past its start", decaying, Status.FAIL, "after 9 came")
    yield Case("one rewording", run(lambda n: {"text": "Paris!"} if n == 20 else {}), Status.PASS, "reworded")
    yield Case("it slows down", run(lambda n: {"seconds_per_chunk": n / 20}), Status.FAIL, "drifted")
    yield Case("a memory leak", holding("memory_kb", lambda n: 10**6 + 2000 * n), Status.FAIL, "memory went")
    yield Case(
        "a cache that fills", holding("memory_kb", lambda n: 9000 * min(n, 24)), Status.PASS, "level off"
    )
    yield Case("a file leak", holding("open_files", lambda n: 10 + n), Status.FAIL, "open files went")


ROW = Row(
    name="chat-wear",
    catches="replies, speed, memory, files or threads that get worse over hundreds of requests",
    profile="release",
    order=92,
    stressful=True,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
