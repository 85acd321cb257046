"""Speed against a baseline. Only like is set against like: the same step of the same row on the same model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from math import log
from statistics import median, median_high

from releasecheck.evidence.baseline import Timing
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.record import Record, Round
from releasecheck.evidence.result import Check

# The timings go into the first line of a later record, which must stay small.
_MOST_TIMINGS, _MOST_TIMINGS_A_ROW = 1200, 20
_LEAST_STEPS, _LEAST_TOKENS = 3, 64
# A busy scheduler can double a time that is shorter than these.
_NOISE_FIRST_TOKEN_S, _NOISE_DECODING_S, _NOISE_TOKEN_S = 0.1, 0.25, 0.0005
_LEAST_READS_TO_FORGIVE_A_PAUSE = 32
_CHUNKS_A_STRETCH, _LEAST_STRETCHES = 8, 4
# The floor is for what neither run can show: an iGPU at steady work beside the NPU costs about a fifth.
# Half the speed always fails, since the noise may itself be the fault.
_LEAST_MARGIN, _MOST_MARGIN, _MARGIN_IN_NOISES = 0.25, 0.5, 4


@dataclass(frozen=True)
class SpeedChange:
    """One measure of one model, at the step whose change is the median."""

    model: str
    measure: str
    old: str
    new: str
    ratio: float
    """The new speed over the old: below 1 is slower."""
    noise: float
    is_measurable: bool
    """Whether the time that was lost is more than a busy scheduler can take."""
    given_limit: float | None = None
    """From --speed-ratio."""

    @property
    def limit(self) -> float:
        if self.given_limit is not None:
            return self.given_limit
        margin = max(_LEAST_MARGIN, _MARGIN_IN_NOISES * self.noise)
        return 1 - min(margin, _MOST_MARGIN)

    @property
    def is_too_slow(self) -> bool:
        return self.is_measurable and self.ratio <= self.limit

    @property
    def is_in_doubt(self) -> bool:
        """Whether this loss would fail between two steady runs."""
        return (
            self.given_limit is None and self.is_measurable and self.limit < self.ratio <= 1 - _LEAST_MARGIN
        )

    def __str__(self) -> str:
        words = f"{self.model}: {self.measure} {self.old} -> {self.new} ({self.ratio:.2f} of the speed)"
        if self.given_limit is None and (self.is_too_slow or self.is_in_doubt):
            words += f", with a limit of {self.limit:.2f} at {self.noise:.0%} noise"
        return words


def timings(record: Record) -> tuple[Timing, ...]:
    checks = [check for check in record.checks if check.model and record.rounds_of(check)]
    most = max(1, min(_MOST_TIMINGS_A_ROW, _MOST_TIMINGS // max(1, len(checks))))
    found = (
        timing
        for check in checks
        # Later rounds of --repeat meet a warm cache.
        for timing in islice(_of_round(check, record.rounds_of(check)[0]), most)
    )
    return tuple(islice(found, _MOST_TIMINGS))


def _of_round(check: Check, one: Round) -> Iterator[Timing]:
    """Stops where requests overlap or are abandoned: from there on, a reply may have stood in a queue."""
    assert check.model
    held: Timing | None = None
    busy_until_s, highest_number = 0.0, 0
    for exchange in one.exchanges:
        request = exchange.request
        if request.sent_at_s < busy_until_s - 0.001:
            return
        if held:
            yield held
        if exchange.ending == "abandoned" or (highest_number and request.number != highest_number + 1):
            return
        held = _timing(check.model.id, check.row, exchange)
        busy_until_s, highest_number = request.sent_at_s + exchange.duration_s, request.number
    if held:
        yield held


def _timing(model: str, row: str, exchange: Exchange) -> Timing | None:
    if exchange.request.kind != "chat" or not exchange.ok:
        return None
    reply, first_token_s, rate = exchange.reply, exchange.first_token_s, _steady_rate(exchange)
    if first_token_s is None or reply.finish_reason is None:
        return None
    prompt_tokens = reply.usage.prompt_tokens or len(exchange.request.body) // 4
    return Timing(
        model=model,
        row=row,
        label=exchange.label,
        first_token_s=first_token_s,
        prefilled_tokens=max(0, prompt_tokens - (reply.usage.cached_tokens or 0)),
        tokens_per_s=rate and round(rate, 3),
        tokens=reply.generated_tokens or 0,
        noise=_noise_within(exchange),
    )


def _noise_within(exchange: Exchange) -> float | None:
    """A stretch begins and ends with a read, since a server may send its chunks in bunches."""
    chunks_by_s = {exchange.arrived_s(piece.end): count for count, piece in enumerate(exchange.reply.pieces)}
    (began_s, began_count), *reads = chunks_by_s.items()
    paces = []
    for at_s, count in reads:
        if count - began_count >= _CHUNKS_A_STRETCH and at_s > began_s:
            paces.append((at_s - began_s) / (count - began_count))
            began_s, began_count = at_s, count
    return round(_scatter(paces), 4) if len(paces) >= _LEAST_STRETCHES else None


def _scatter(values: Sequence[float]) -> float:
    """The median distance from the median, as a share: twice and half are equally far."""
    usual = median(values)
    return median(abs(log(value / usual)) for value in values)


def _steady_rate(exchange: Exchange) -> float | None:
    """Less a long reply's longest pause: a quick run has only one such reply, and one hiccup must not halve it."""
    rate = exchange.tokens_per_s
    reads_s = sorted({exchange.arrived_s(piece.end) for piece in exchange.reply.pieces})
    if rate is None or len(reads_s) < _LEAST_READS_TO_FORGIVE_A_PAUSE:
        return rate
    *pauses_s, longest_s = sorted(later - earlier for earlier, later in pairwise(reads_s))
    return rate * (sum(pauses_s) + longest_s) / (sum(pauses_s) + pauses_s[-1])


def speed_changes(
    old: Sequence[Timing], new: Sequence[Timing], model: str, limit: float | None
) -> Iterator[SpeedChange]:
    """Leaves out a measure that has too few samples. Without a `limit`, the noise sets one."""
    steps = [{(t.row, t.label): t for t in reversed(run) if t.model == model} for run in (old, new)]
    pairs = [(timing, steps[1][step]) for step, timing in steps[0].items() if step in steps[1]]
    board_noise = max(_noise_of_run([old for old, _ in pairs]), _noise_of_run([new for _, new in pairs]))
    for measure in (_decoding, _first_token):
        if change := measure(model, pairs):
            yield replace(change, noise=max(change.noise, board_noise), given_limit=limit)


def _weight(tokens: int) -> int:
    """A long reply weighs more: its speed is the less noisy."""
    return 1 + min(tokens, 512) // 8


def _noise_of_run(run: Sequence[Timing]) -> float:
    noises = [
        timing.noise for timing in run for _ in range(_weight(timing.tokens)) if timing.noise is not None
    ]
    return median(noises) if noises else 0


def _decoding(model: str, pairs: Sequence[tuple[Timing, Timing]]) -> SpeedChange | None:
    rates = [
        (new.tokens_per_s / old.tokens_per_s, old.tokens_per_s, new.tokens_per_s, min(old.tokens, new.tokens))
        for old, new in pairs
        if old.tokens_per_s and new.tokens_per_s
    ]
    all_tokens = sum(tokens for *_, tokens in rates)
    if len(rates) < _LEAST_STEPS and all_tokens < _LEAST_TOKENS:
        return None
    weighed = [rate for rate in rates for _ in range(_weight(rate[3]))]
    ratio, before, now, _ = median_high(weighed)
    noise = _scatter([each for each, *_ in weighed])
    lost_s = sum(tokens / new - tokens / old for _, old, new, tokens in rates)
    is_measurable = lost_s >= max(_NOISE_DECODING_S, _NOISE_TOKEN_S * all_tokens)
    return SpeedChange(model, "decoding", f"{before:.1f}", f"{now:.1f} tokens/s", ratio, noise, is_measurable)


def _first_token(model: str, pairs: Sequence[tuple[Timing, Timing]]) -> SpeedChange | None:
    waits = [
        (old.first_token_s / new.first_token_s, old.first_token_s, new.first_token_s)
        for old, new in pairs
        # A prompt that one run found in the server's cache and the other did not is not the same work.
        if min(old.first_token_s, new.first_token_s) > 0
        and _alike(old.prefilled_tokens, new.prefilled_tokens)
    ]
    if len(waits) < _LEAST_STEPS:
        return None
    ratio, before_s, now_s = median_high(waits)
    noise = _scatter([each for each, *_ in waits])
    is_measurable = median_high(new_s - old_s for _, old_s, new_s in waits) >= _NOISE_FIRST_TOKEN_S
    return SpeedChange(model, "first token", f"{before_s:.2f}", f"{now_s:.2f} s", ratio, noise, is_measurable)


def _alike(tokens: int, other_tokens: int) -> bool:
    return max(tokens, other_tokens) <= 1.25 * min(tokens, other_tokens) + 2
