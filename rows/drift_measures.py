"""How far two runs' replies are apart, and whether that is more than two healthy builds would be.

docs/contributing/margins.md gives the measurements behind the figures here.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import log
from statistics import NormalDist, fmean
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from releasecheck.evidence.kept_replies import KeptReply

FALSE_ALARMS = 0.001
"""For a board that differs by the whole allowance. The two measures take half of it each."""
WORD_ALLOWANCE = 0.05
"""First differences for each word compared, which other kernels may add to a board's own noise."""
MOVED_NATS, MOVED_ALLOWANCE = 0.1, 0.25
"""A reply has moved if its logprobs did by this much on average. Other kernels may move this share of replies."""

_CRITICAL_RATIO = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2) ** 2 / 2
_STEPS = 100
_ALIKE_WITHIN_HITS = 1
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\S")
_END = "(the end)"


class Pair(NamedTuple):
    """Two replies to one prompt."""

    old: "KeptReply"
    new: "KeptReply"


class Rate(NamedTuple):
    hits: float
    trials: float

    @property
    def value(self) -> float:
        return self.hits / self.trials if self.trials else 0.0

    def log_likelihood(self, chance: float) -> float:
        chance = min(max(chance, 1e-9), 1 - 1e-9)
        return self.hits * log(chance) + (self.trials - self.hits) * log(1 - chance)


@dataclass(frozen=True)
class Measure:
    between: Rate
    """Between the two runs."""
    noise: Rate
    """Between the replies to a prompt that one run asked twice."""
    allowance: float
    quiet: Rate
    """What the noise would be if every such prompt had got the same reply again."""

    @property
    def without_noise(self) -> "Measure":
        return replace(self, noise=self.quiet)

    @property
    def has_drifted(self) -> bool:
        """A one-sided likelihood-ratio test of: the runs differ by no more than the noise and the allowance.

        The noise is known only from a few replies, so every level of it is tried as the explanation.
        """
        between, noise = self.between, self.noise
        if between.value <= noise.value + self.allowance or not noise.trials:
            return False
        best = between.log_likelihood(between.value) + noise.log_likelihood(noise.value)
        room = between.value - self.allowance - noise.value
        levels = (noise.value + room * step / _STEPS for step in range(_STEPS + 1))
        return all(
            best - between.log_likelihood(level + self.allowance) - noise.log_likelihood(level)
            > _CRITICAL_RATIO
            for level in levels
        )


class Drift:
    """One model's replies in two runs."""

    def __init__(self, old: Sequence["KeptReply"], new: Sequence["KeptReply"]) -> None:
        before = _first_of_each(old)
        now = _first_of_each(new)
        self.pairs = [Pair(before[prompt], reply) for prompt, reply in now.items() if prompt in before]
        self._repeats = repeats_in(old), repeats_in(new)
        self.words = self._measure(first_differences, WORD_ALLOWANCE)
        self.logprobs = self._measure(moved_replies, MOVED_ALLOWANCE)

    @property
    def has_drifted(self) -> bool:
        return self.words.has_drifted or self.logprobs.has_drifted

    @property
    def is_excused_by_noise(self) -> bool:
        """Whether the runs are so far apart that a quiet board would fail, while this one does not."""
        measures = (self.words, self.logprobs)
        return not self.has_drifted and any(each.without_noise.has_drifted for each in measures)

    @property
    def least_rate_shown(self) -> float | None:
        """The rate of first differences from which these replies would typically not pass, if there is one."""
        words = first_differences(_with_themselves(self.pairs)).trials
        if not words:
            return None
        for rate in (step / _STEPS for step in range(1, _STEPS + 1)):
            hits = len(self.pairs) * (1 - (1 - rate) ** (words / len(self.pairs)))
            if replace(self.words, between=Rate(hits, hits / rate)).without_noise.has_drifted:
                return rate
        return None

    def _measure(self, rate_of: Callable[[Sequence[Pair]], Rate], allowance: float) -> Measure:
        old, new = map(rate_of, self._repeats)
        noise = Rate(old.hits + new.hits, old.trials + new.trials)
        # A quiet run says nothing of a noisy one.
        if abs(old.hits - new.hits) > _ALIKE_WITHIN_HITS:
            noise = max(old, new, key=lambda rate: rate.value)
        quiet = Rate(0, sum(rate_of(_with_themselves(pairs)).trials for pairs in self._repeats))
        return Measure(rate_of(self.pairs), noise, allowance, quiet)


def repeats_in(replies: Sequence["KeptReply"]) -> list[Pair]:
    first = _first_of_each(replies)
    return [Pair(first[reply.prompt], reply) for reply in replies if reply is not first[reply.prompt]]


def _with_themselves(pairs: Iterable[Pair]) -> list[Pair]:
    return [Pair(pair.old, pair.old) for pair in pairs]


def _first_of_each(replies: Sequence["KeptReply"]) -> dict[str, "KeptReply"]:
    first: dict[str, KeptReply] = {}
    for reply in replies:
        first.setdefault(reply.prompt, reply)
    return first


def words_in(text: str) -> list[str]:
    """A mark is a word, and so is each character of a script without spaces."""
    return _WORD.findall(text)


def excerpt(text: str, place: int) -> str:
    """The words around the one at this place."""
    words = list(_WORD.finditer(text))[max(0, place - 3) : place + 4]
    return text[words[0].start() : words[-1].end()] if words else ""


def _compared_words(pair: Pair) -> Iterator[tuple[str, bool]]:
    """The old reply's words, each with whether the new one has it too, up to the first that it has not.

    From there on the two continue different texts, and would differ on a healthy board too.
    """
    old, new = (words_in(reply.text) + ([] if reply.is_cut else [_END]) for reply in pair)
    for place, (before, now) in enumerate(zip(old, new, strict=False), 1):
        is_half_a_word = (place == len(old) and now.startswith(before)) or (
            place == len(new) and before.startswith(now)
        )
        is_same = before == now or is_half_a_word
        yield before, is_same
        if not is_same:
            return


def first_differences(pairs: Iterable[Pair]) -> Rate:
    """An opening that many replies share, and in which none differs, counts once.

    A model that thinks begins every reply alike, and is so sure of those words that no fault moves them.
    """
    reached: Counter[tuple[str, ...]] = Counter()
    differed: Counter[tuple[str, ...]] = Counter()
    for pair in pairs:
        opening: tuple[str, ...] = ()
        for word, is_same in _compared_words(pair):
            opening += (word,)
            reached[opening] += 1
            differed[opening] += not is_same
    return Rate(differed.total(), sum(times if differed[each] else 1 for each, times in reached.items()))


def words_in_common(pair: Pair) -> int | None:
    """How many words come before the first difference. None if there is no difference."""
    return next((place for place, (_, is_same) in enumerate(_compared_words(pair)) if not is_same), None)


def movement(pair: Pair) -> float | None:
    """The mean change of the likeliest token's logprob, for as long as the two replies had one context."""
    old, new = pair
    changes = []
    for before, now, old_logprob, new_logprob in zip(
        old.tokens, new.tokens, old.logprobs, new.logprobs, strict=False
    ):
        # A token that is certain in both runs, as in a thought's opening, shows nothing.
        if min(old_logprob, new_logprob) < -0.05:
            changes.append(abs(old_logprob - new_logprob))
        if before != now:
            break
    # A server that gives logprobs after sampling says 0 throughout, which is no measurement.
    return fmean(changes) if changes and any(old.logprobs) and any(new.logprobs) else None


def movements(pairs: Iterable[Pair]) -> list[float]:
    return [nats for nats in map(movement, pairs) if nats is not None]


def moved_replies(pairs: Iterable[Pair]) -> Rate:
    measured = movements(pairs)
    return Rate(sum(nats > MOVED_NATS for nats in measured), len(measured))
