"""Hundreds of mixed requests: replies stay the same, speed holds, and the backend's resources level off.

The mix is one fixed cycle, so that a healthy server's caches fill early and any later growth is a leak.
"""

import math
import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import cycle, pairwise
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

from .counting import decay
from .prompts import FRANCE, JAPAN, NOUNS, copy_turns, counting, filler
from .replies import STREAMED, WHOLE, start_of
from .telling import step_of, under_cause

BASELINE_REPLIES = 3
# A weak model is unsure of the document and the history. It is not unsure of a third prompt too.
MOST_WAVERING_PROMPTS = 2
LEAST_FOR_TRENDS = 40
USUAL_THOUGHT_TOKENS = 500
DRIFT_RATIO, DRIFT_WARNING_RATIO, LEAST_DRIFT_S = 2.0, 1.4, 0.05
# Growth over the second half of the run: (sample field, name, least in all, least per request, unit).
RESOURCES = (
    ("memory_kb", "memory", 16_000, 100, " kB"),
    ("npu_memory_kb", "NPU memory", 16_000, 100, " kB"),
    ("open_files", "open files", 8, 0, ""),
    ("threads", "threads", 8, 0, ""),
)


async def probe(board: Board) -> None:
    noun, other = board.random.sample(NOUNS, 2)
    mix: list[tuple[str, Any, str, int]] = [
        ("question", FRANCE.question, FRANCE.answer, 16),
        ("count", counting(board, 48), "3, 4, 5", 48),
        ("copy", copy_turns(f"{noun} and {other}"), noun, 16),
        ("document", f"{''.join(filler(board.random, 200))}\n\n{JAPAN.question}", JAPAN.answer, 16),
        ("history", [f"My lucky word is {noun}.", "I will remember it.", "What is my lucky word?"], noun, 16),
    ]
    deadline = time.monotonic() + board.options.soak_s
    for number, (prompt, messages, expected, tokens) in enumerate(cycle(mix), 1):
        stream = number % 2 == 1
        label = f"wear {number}: {prompt}, {STREAMED if stream else WHOLE}"
        exchange = await board.chat(label, messages, max_tokens=tokens, stream=stream, expected=expected)
        is_done = number >= board.options.soak_requests and time.monotonic() >= deadline
        if is_done or board.problem(exchange):
            return


@dataclass
class Kind:
    """One prompt of the cycle in one mode, over the whole run."""

    durations_s: "array[float]" = field(default_factory=lambda: array("d"))
    first: list[tuple[str, bool]] = field(default_factory=list)
    """How the first replies start, and whether they are right."""
    reworded: int = 0
    """How many of the latest replies in a row start otherwise."""

    @property
    def steady(self) -> tuple[str, bool] | None:
        """The first replies, if they were all alike."""
        return self.first[0] if len(self.first) == BASELINE_REPLIES and len(set(self.first)) == 1 else None


class Wear:
    """What the verdict needs of a run, which may be too long to keep in memory."""

    def __init__(self) -> None:
        self.total = 0
        self.kinds: defaultdict[str, Kind] = defaultdict(Kind)
        self.levels = {name: array("q") for name, *_ in RESOURCES}
        self.right: Counter[str] = Counter()
        self.wrong: Counter[str] = Counter()
        self.first_rewording = ""

    def add(self, exchange: Exchange) -> str | None:
        """Returns what went wrong, if a reply that had been steady and right no longer is."""
        self.total += 1
        name = exchange.label.partition(": ")[2]
        kind, prompt = self.kinds[name], name.partition(",")[0]
        start, decayed = start_of(exchange), decay(exchange.reply.answer)
        is_right = holds_expected(exchange) and not decayed
        self.right[prompt] += is_right
        self.wrong[prompt] += not is_right
        if kind.steady:
            usual_start, was_right = kind.steady
            if was_right and decayed:
                return f"the reply changed: {decayed}"
            if was_right and not is_right:
                return f"the reply changed from {quote(usual_start)} to {quote(start)}"
            if start != usual_start:
                kind.reworded += 1
                rewording = f"from request {self.total}, {quote(usual_start)} became {quote(start)}"
                self.first_rewording = self.first_rewording or rewording
            else:
                kind.reworded = 0
        elif len(kind.first) < BASELINE_REPLIES:
            kind.first.append((start, is_right))
        kind.durations_s.append(duration_of(exchange))
        for resource, level in self.levels.items():
            if (value := getattr(exchange.after, resource)) is not None:
                level.append(value)
        return None


def duration_of(exchange: Exchange) -> float:
    """Thoughts vary in length, so a reply with one counts as if it had a usual length."""
    tokens = exchange.reply.generated_tokens
    if exchange.request.room and tokens:
        return exchange.duration_s * USUAL_THOUGHT_TOKENS / tokens
    return exchange.duration_s


def verdict(evidence: Evidence) -> Verdict:
    wear = Wear()
    for exchange in evidence.steps("wear "):
        change = wear.add(exchange)
        if problem := evidence.problem(exchange) or change:
            failure = failed(f"fine for {wear.total - 1} requests; then {exchange.step}: {problem}", exchange)
            if change and not evidence.problem(exchange):
                return failure.headed(f"after {wear.total - 1} good requests, {change}", [step_of(exchange)])
            return under_cause(failure, evidence, exchange, f"request {wear.total} of a long series")
    if not wear.total:
        evidence.step("wear 1")

    # Rounding can reword one request's reply; it does not reword most of them for good.
    if sum(kind.reworded > 1 for kind in wear.kinds.values()) > len(wear.kinds) / 2:
        return failed(f"greedy replies that had been steady changed: {wear.first_rewording}")
    warnings = [f"a reply was reworded: {wear.first_rewording}"] if wear.first_rewording else []
    # A board that is bad from the start has no steady replies to fall away from.
    if wavering := [prompt for prompt, wrong in wear.wrong.items() if wrong > 1 and wear.right[prompt]]:
        rates = (f"{prompt} {wear.right[prompt]} right, {wear.wrong[prompt]} wrong" for prompt in wavering)
        words = f"the same greedy requests were right only at times: {'; '.join(rates)}"
        if len(wavering) > MOST_WAVERING_PROMPTS:
            return failed(words)
        warnings.append(words)
    if not wear.right.total():
        warnings.append("no answer was ever right, so the answers were not checked")
    return judge_trends(wear, warnings)


def judge_trends(wear: Wear, warnings: list[str]) -> Verdict:
    total = wear.total
    if total < LEAST_FOR_TRENDS:
        return passed(bound(total), warnings=[*warnings, "too few requests to judge speed and resources"])
    early_s, late_s = cycle_times(list(wear.kinds.values()))
    drift = f"the same requests took {early_s:.2f} s at the start and {late_s:.2f} s at the end"
    if late_s > DRIFT_RATIO * early_s and late_s - early_s > LEAST_DRIFT_S:
        return failed(f"speed drifted over {total} requests: {drift}")
    if late_s > DRIFT_WARNING_RATIO * early_s + LEAST_DRIFT_S:
        warnings = [*warnings, drift]
    if leaks := list(find_leaks(wear.levels, total)):
        return failed(f"the backend does not level off over {total} requests: {'; '.join(leaks)}")
    seen = [words for name, words, *_ in RESOURCES if len(wear.levels[name]) >= LEAST_FOR_TRENDS]
    resources = f"{', '.join(seen)} level off" if seen else "the backend's resources could not be seen"
    return passed(f"{bound(total)}; speed holds; {resources}", warnings=warnings)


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
        ends = (len(level) // 2, len(level) * 3 // 4, len(level))
        floors = [min(level[end - window : end]) for end in ends]
        grown, requests = floors[-1] - floors[0], total / 2
        steady = all(later - earlier > grown / 5 for earlier, later in pairwise(floors))
        if steady and grown >= max(least, least_each * requests):
            yield f"{words} went from {floors[0]:,} to {floors[-1]:,}{unit} in the second half"


def bound(requests: int) -> str:
    """The exact binomial bound, rounded up to two figures."""
    percent = 100 * (1 - 0.05 ** (1 / requests))
    step = 10 ** (math.floor(math.log10(percent)) - 1)
    limit = math.ceil(percent / step) * step
    rate = f"under {limit:.2g}% per request at 95% confidence, if independent"
    return f"0 faults in {requests} requests: {rate}"


def cases() -> Iterator[Case]:
    def request(number: int, text: str = "Paris", **how: Any) -> Exchange:
        return made.chat(f"wear {number}: question", text, stream=False, expected="Paris", **how)

    def saying(*texts: str) -> Evidence:
        return made.evidence(*(request(number, text) for number, text in enumerate(texts, 1)))

    def run(how: Callable[[int], dict[str, Any]]) -> Evidence:
        return made.evidence(*(request(number, **how(number)) for number in range(1, LEAST_FOR_TRENDS + 1)))

    steady, start = 3 * ["Paris"], "Paris 1, 2, 3, 4, 5, 6, 7, 8, 9"
    yield Case("a steady board", run(lambda _: {}), Status.PASS, "0 faults in 40 requests: under 7.3%")
    yield Case("an empty reply", saying(*steady, ""), Status.FAIL, "fine for 3")
    yield Case("a wrong reply", saying(*steady, "ta ma"), Status.FAIL, "changed")
    decaying = saying(start, start, start, f"{start}, ta ma PT")
    yield Case("a count that decays past its start", decaying, Status.FAIL, "after 9 came")
    yield Case("one rewording", saying(*steady, "Paris!", "Paris"), Status.PASS, "reworded")
    texts = enumerate(steady + 6 * ["ta ma"], 1)
    wavering = (made.chat(f"wear {n}: prompt {n % 3}", text, expected="Paris") for n, text in texts)
    yield Case("wrong more often than not", made.evidence(*wavering), Status.FAIL, "only at times")
    yield Case("it slows down", run(lambda n: {"seconds_per_chunk": n / 20}), Status.FAIL, "drifted")
    growing = run(lambda n: {"after": Sample(memory_kb=10**6 + 2000 * n)})
    yield Case("a memory leak", growing, Status.FAIL, "memory went")
    buffers = run(lambda n: {"after": Sample(memory_kb=10**6, npu_memory_kb=2000 * n)})
    yield Case("a leak of NPU buffers", buffers, Status.FAIL, "NPU memory went")
    filling = run(lambda n: {"after": Sample(memory_kb=9000 * min(n, 24))})
    yield Case("a cache that fills", filling, Status.PASS, "level off")
    opening = run(lambda n: {"after": Sample(open_files=10 + n)})
    yield Case("a file leak", opening, Status.FAIL, "open files went")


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
