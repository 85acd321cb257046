"""Speed against a baseline. Only like is set against like: the same step of the same row on the same model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median_high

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


@dataclass(frozen=True)
class SpeedChange:
    """One measure of one model, at the step whose change is the median."""

    model: str
    measure: str
    old: str
    new: str
    ratio: float
    """The new speed over the old: below 1 is slower."""
    beyond_noise: bool

    def __str__(self) -> str:
        return f"{self.model}: {self.measure} {self.old} -> {self.new} ({self.ratio:.2f} of the speed)"


def timings(record: Record) -> tuple[Timing, ...]:
    checks = [check for check in record.checks if check.model and record.rounds.get(check.name)]
    most = max(1, min(_MOST_TIMINGS_A_ROW, _MOST_TIMINGS // max(1, len(checks))))
    found = (
        timing
        for check in checks
        # Later rounds of --repeat meet a warm cache.
        for timing in islice(_of_round(check, next(iter(record.rounds[check.name].values()))), most)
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
    )


def _steady_rate(exchange: Exchange) -> float | None:
    """Less a long reply's longest pause: a quick run has only one such reply, and one hiccup must not halve it."""
    rate = exchange.tokens_per_s
    reads_s = sorted({exchange.arrived_s(piece.end) for piece in exchange.reply.pieces})
    if rate is None or len(reads_s) < _LEAST_READS_TO_FORGIVE_A_PAUSE:
        return rate
    *pauses_s, longest_s = sorted(later - earlier for earlier, later in pairwise(reads_s))
    return rate * (sum(pauses_s) + longest_s) / (sum(pauses_s) + pauses_s[-1])


def speed_changes(old: Sequence[Timing], new: Sequence[Timing], model: str) -> Iterator[SpeedChange]:
    """Leaves out a measure that has too few samples."""
    steps = [{(t.row, t.label): t for t in reversed(run) if t.model == model} for run in (old, new)]
    pairs = [(timing, steps[1][step]) for step, timing in steps[0].items() if step in steps[1]]
    yield from _decoding(model, pairs)
    yield from _first_token(model, pairs)


def _decoding(model: str, pairs: Sequence[tuple[Timing, Timing]]) -> Iterator[SpeedChange]:
    rates = [
        (new.tokens_per_s / old.tokens_per_s, old.tokens_per_s, new.tokens_per_s, min(old.tokens, new.tokens))
        for old, new in pairs
        if old.tokens_per_s and new.tokens_per_s
    ]
    all_tokens = sum(tokens for *_, tokens in rates)
    if len(rates) < _LEAST_STEPS and all_tokens < _LEAST_TOKENS:
        return
    # A long reply weighs more: its speed is the less noisy.
    ratio, before, now, _ = median_high(rate for rate in rates for _ in range(1 + min(rate[3], 512) // 8))
    lost_s = sum(tokens / new - tokens / old for _, old, new, tokens in rates)
    beyond_noise = lost_s >= max(_NOISE_DECODING_S, _NOISE_TOKEN_S * all_tokens)
    yield SpeedChange(model, "decoding", f"{before:.1f}", f"{now:.1f} tokens/s", ratio, beyond_noise)


def _first_token(model: str, pairs: Sequence[tuple[Timing, Timing]]) -> Iterator[SpeedChange]:
    waits = [
        (old.first_token_s / new.first_token_s, old.first_token_s, new.first_token_s)
        for old, new in pairs
        # A prompt that one run found in the server's cache and the other did not is not the same work.
        if min(old.first_token_s, new.first_token_s) > 0
        and _alike(old.prefilled_tokens, new.prefilled_tokens)
    ]
    if len(waits) < _LEAST_STEPS:
        return
    ratio, before_s, now_s = median_high(waits)
    lost_s = median_high(new_s - old_s for _, old_s, new_s in waits)
    yield SpeedChange(
        model, "first token", f"{before_s:.2f}", f"{now_s:.2f} s", ratio, lost_s >= _NOISE_FIRST_TOKEN_S
    )


def _alike(tokens: int, other_tokens: int) -> bool:
    return max(tokens, other_tokens) <= 1.25 * min(tokens, other_tokens) + 2
