"""Sends the lengths row's prompts, each padded to a wanted number of the server's own tokens."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from random import Random

from releasecheck.api import Board, Exchange, holds_expected

from .prompts import EASY, filler
from .token_ruler import Ruler

ANSWER_TOKENS = 12
PROSE, OTHER_PROSE, QUIZ, OTHER_QUIZ, ONE_WORD = range(5)
"""The paddings. A weak model goes on with prose and ignores the question; the others distract it less."""

_AROUND = (-1, 0, 1, 8)
_JUST_PAST_2048 = 2049
# Prefill to a context limit beyond this would take a small board hours.
_LONGEST_CONTEXT = 32768
# What second shots may cost in the standard profile, whose budget is 30,000 prompt tokens.
_SPARE_TOKENS = 5000
_GAUGE_PIECES = (13, 100)
_USUAL_LEAST_TOKENS = 40
_MOST_PIECES_PER_TOKEN = 3
_NEAR_TOKENS = 16
# A quiz takes about this long to set its pattern.
_LEAST_QUIZ_TOKENS = 200
_CAPITALS = {"Spain": "Madrid", "Greece": "Athens", "Egypt": "Cairo", "Russia": "Moscow", "China": "Beijing"}
_CAPITALS |= {"Germany": "Berlin", "England": "London", "Austria": "Vienna", "Ireland": "Dublin"}


def planned_lengths(board: Board, least: int, context: int | None) -> Iterator[int]:
    release = board.options.profile == "release"
    lengths = [2**power + step for power in (range(5, 14) if release else range(6, 11)) for step in _AROUND]
    lengths += [] if release else [_JUST_PAST_2048]
    # An unknown context is taken to be a usual one, and found out by a refusal.
    most = (context or _LONGEST_CONTEXT) - ANSWER_TOKENS - 1
    lengths += [most] if release and context and context <= _LONGEST_CONTEXT else []
    return (length for length in sorted(set(lengths)) if least <= length <= most)


def tokens_of(exchange: Exchange) -> int:
    """By the server's count; for a request that got none, the length that it was aimed at."""
    words = exchange.label.split()
    aimed = int(words[2]) if len(words) > 2 and words[2].isdecimal() else 0
    return exchange.reply.usage.prompt_tokens or aimed


def _quiz(random: Random, pieces: int) -> list[str]:
    countries = random.choices(list(_CAPITALS), k=pieces // 9)
    lines = (f"What is the capital of {country} ? {_CAPITALS[country]} ." for country in countries)
    return [f" {word}" if word.isalpha() else word for line in lines for word in line.split()]


class Aim:
    def __init__(self, board: Board, context: int | None) -> None:
        self._board = board
        release = board.options.profile == "release"
        longest = _MOST_PIECES_PER_TOKEN * max([_GAUGE_PIECES[-1], *planned_lengths(board, 0, context)])
        self._paddings = [make(board.random, longest) for make in (filler, filler, _quiz, _quiz)]
        self._paddings.append([" okay"] * longest)
        # Three digits count the same in every prompt, and keep a prefix cache from helping.
        self._openers = board.random.sample(range(100, 1000), 900)
        self._ruler = Ruler(self._prompt("", 0), _USUAL_LEAST_TOKENS)
        self._counts_follow = False
        self._seen: defaultdict[tuple[int, int], list[tuple[str, int]]] = defaultdict(list)
        """Each prompt so far and its token count, by padding and question."""
        self._spare = 10 * _SPARE_TOKENS if release else _SPARE_TOKENS
        self._asked = 0
        self._slowest_s_per_token = 0.0
        self.least = 0
        self.usual = (PROSE, OTHER_PROSE)
        """The two paddings on which this model answers best."""

    async def calibrate(self) -> list[Exchange]:
        """The short twins, which also show what the chat template costs."""
        controls = [await self._send(f"control at 0 ({n})", PROSE, self._prompt("", n), n) for n in (0, 1)]
        self.least = controls[0].reply.usage.prompt_tokens or _USUAL_LEAST_TOKENS
        self._ruler = Ruler(self._prompt("", 0), self.least)
        if any(map(self._board.problem, controls)):
            return controls
        for pieces in _GAUGE_PIECES:
            prompt = self._prompt("".join(self._paddings[PROSE][:pieces]), 0)
            gauge = await self._send(f"gauge at 0 ({pieces})", PROSE, prompt, 0)
            if self._board.problem(gauge):
                break  # The sweep will meet this fault again, and narrow it down.
            # A server whose count does not follow the prompt gives nothing to aim by.
            if not self._counts_follow and tokens_of(gauge) > self.least + pieces // 4:
                self._counts_follow = True
                self._ruler.learn(prompt, tokens_of(gauge))
        return controls

    async def hit(self, kind: str, target: int, padding: int, question: int) -> Exchange:
        """Shoots again if the count comes out otherwise, and that can be afforded."""
        exchange = await self.ask(kind, target, padding, question)
        for _ in range(2):
            unsound = self._board.problem(exchange) or not self._counts_follow
            if unsound or tokens_of(exchange) == target or self._spare < target:
                break
            self._spare -= target
            missed_at, exchange = tokens_of(exchange), await self.ask(kind, target, padding, question)
            if tokens_of(exchange) == missed_at:
                break
        return exchange

    async def any_right(self, missed: Exchange, target: int, question: int) -> bool:
        """One miss is the model's; this asks whether it can answer at this length at all."""
        calm = (QUIZ, ONE_WORD) if target >= _LEAST_QUIZ_TOKENS else (ONE_WORD, QUIZ)
        for padding in (self.usual[1], *(padding for padding in calm if padding not in self.usual)):
            again = await self.hit("again", target, padding, question)
            if holds_expected(again) and tokens_of(again) >= min(target, tokens_of(missed)):
                self.usual = (QUIZ, OTHER_QUIZ) if padding == QUIZ == calm[0] else self.usual
                return True
        return False

    async def twins(self, target: int, padding: int) -> list[Exchange]:
        """Two prompts that differ in nothing but their last line."""
        start = self._prompt(self._padded_to(target, padding, 0), 0).removesuffix(EASY[0][0])
        return [await self._send_aimed("twin", target, padding, start + EASY[n][0], n) for n in (0, 1)]

    async def ask(
        self, kind: str, target: int, padding: int = PROSE, question: int = 0, *, hurried: bool = False
    ) -> Exchange:
        prompt = self._prompt(self._padded_to(target, padding, question), question)
        return await self._send_aimed(kind, target, padding, prompt, question, hurried)

    def _prompt(self, padding: str, question: int) -> str:
        return f"Note {self._openers[0]}.{padding} \n\n{EASY[question][0]}"

    def _padded_to(self, target: int, padding: int, question: int) -> str:
        ruler, pieces = self._ruler, self._paddings[padding][: _MOST_PIECES_PER_TOKEN * target]
        alike = self._seen[padding, question]
        wanted = float(target)
        if self._counts_follow and alike:
            # What the ruler got wrong nearest to this length, it will get wrong here.
            prompt, count = min(reversed(alike), key=lambda seen: abs(seen[1] - target))
            error = count - ruler.tokens(prompt)
            wanted -= error if abs(count - target) <= _NEAR_TOKENS else round(error)
        text = "".join(pieces)
        cuts = range(len(text)) if ruler.by_character else [0, *accumulate(map(len, pieces))]

        def excess(cut: int) -> float:
            return ruler.tokens(self._prompt(text[:cut], question)) - wanted

        above = bisect_left(cuts, 0.0, key=excess)
        return text[: min(cuts[max(0, above - 1) : above + 1], key=lambda cut: abs(excess(cut)))]

    async def _send_aimed(
        self, kind: str, target: int, padding: int, prompt: str, question: int, hurried: bool = False
    ) -> Exchange:
        patience = max(1.0, target / 2048)
        if hurried:
            # Half of a bisection's requests hang, and we know by now how long a good one takes.
            enough_s = max(10.0, 5 * self._slowest_s_per_token * target)
            patience = min(patience, enough_s / self._board.options.timeout_s)
        self._asked += 1
        exchange = await self._send(
            f"{kind} at {target} ({self._asked})", padding, prompt, question, patience
        )
        if exchange.ok:
            self._slowest_s_per_token = max(self._slowest_s_per_token, exchange.duration_s / target)
        return exchange

    async def _send(
        self, label: str, padding: int, prompt: str, question: int, patience: float = 1
    ) -> Exchange:
        self._openers.append(self._openers.pop(0))
        exchange = await self._board.chat(
            label,
            prompt,
            max_tokens=ANSWER_TOKENS,
            expected=EASY[question][1],
            may_refuse=True,
            may_be_empty=padding == ONE_WORD,
            patience=patience,
            cache_prompt=False if self._board.model.backend == "llama.cpp" else None,
        )
        if count := exchange.reply.usage.prompt_tokens:
            self._seen[padding, question].append((prompt, count))
            if self._counts_follow and padding in (PROSE, OTHER_PROSE):
                self._ruler.learn(prompt, count)
        return exchange
