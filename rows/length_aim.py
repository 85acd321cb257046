"""Builds prompts of a wanted token count for the lengths row, by learning from the server's own counts."""

from collections.abc import Iterator

from releasecheck.api import Board, Exchange, holds_expected

from .prompts import EASY, filler

ANSWER_TOKENS = 12
FILLERS = ((0, 0), (0, 1), (1, 0), (1, 1))
"""(filler, question): two last lines on each of two fillers."""

_AROUND = (-1, 0, 1, 8)
_JUST_PAST_2048 = 2049
# Prefill to a context limit beyond this would take a small board hours.
_LONGEST_CONTEXT = 32768
# What second tries may cost in the standard profile, whose budget is 30,000 prompt tokens.
_SPARE_TOKENS = 5000
_CALIBRATION_WORDS = 100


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


class Aim:
    def __init__(self, board: Board) -> None:
        self._board = board
        longest = _LONGEST_CONTEXT * 4 if board.options.profile == "release" else _JUST_PAST_2048 * 4
        self._fillers = [filler(board.random, longest) for _ in range(2)]
        # Three digits count the same in every prompt, and keep a prefix cache from helping.
        self._openers = board.random.sample(range(100, 1000), 900)
        self._counts: dict[int, int] = {}
        """Prompt tokens by words of filler."""
        self._spare = _SPARE_TOKENS if board.options.profile != "release" else 10 * _SPARE_TOKENS
        self._asked = 0
        self._slowest_s_per_token = 0.0
        self.least = 0

    async def calibrate(self) -> list[Exchange]:
        """The short twins, which also show what the chat template costs."""
        controls = [await self._send(f"control at 0 ({n})", 0, 0, n, 1) for n in (0, 1)]
        self.least = controls[0].reply.usage.prompt_tokens or 40
        if not any(map(self._board.problem, controls)):
            await self._send("gauge at 0", _CALIBRATION_WORDS, 0, 0, 1)
        # A server whose count does not follow the prompt gives nothing to aim by.
        if self._counts.get(_CALIBRATION_WORDS, 0) < self.least + _CALIBRATION_WORDS // 4:
            self._counts = {}
        return controls

    async def hit(self, target: int) -> Exchange:
        exchange = await self.ask("length", target, 0, self._asked % 2)
        for _ in range(2):
            unsound = self._board.problem(exchange) or not self._counts
            if unsound or tokens_of(exchange) == target or self._spare < target:
                break
            self._spare -= target
            exchange = await self.ask("length", target)
        return exchange

    async def any_right(self, target: int) -> bool:
        """One miss is the model's; this asks whether it can still answer at all."""
        return holds_expected(await self.ask("again", target, 1, self._asked % 2))

    async def ask(
        self, kind: str, target: int, text: int = 0, question: int = 0, *, hurried: bool = False
    ) -> Exchange:
        patience = max(1.0, target / 2048)
        if hurried:
            # Half of a bisection's requests hang, and we know by now how long a good one takes.
            enough_s = max(10.0, 5 * self._slowest_s_per_token * target)
            patience = min(patience, enough_s / self._board.options.timeout_s)
        self._asked += 1
        exchange = await self._send(
            f"{kind} at {target} ({self._asked})",
            self._words_for(target),
            text,
            question,
            patience,
            kind == "twin",
        )
        if exchange.ok:
            self._slowest_s_per_token = max(self._slowest_s_per_token, exchange.duration_s / target)
        return exchange

    def _words_for(self, target: int) -> int:
        if not self._counts:
            return max(0, target - self.least)
        longest = max(self._counts)
        tokens_per_word = max(0.25, (self._counts[longest] - self.least) / max(1, longest))
        words, tokens = min(self._counts.items(), key=lambda seen: abs(seen[1] - target))
        return max(0, words + round((target - tokens) / tokens_per_word))

    async def _send(
        self, label: str, words: int, text: int, question: int, patience: float, twin: bool = False
    ) -> Exchange:
        asked, answer = EASY[question]
        # Twins differ in nothing but their last line.
        if not (twin and question):
            self._openers.append(self._openers.pop(0))
        exchange = await self._board.chat(
            label,
            f"Note {self._openers[0]}.{''.join(self._fillers[text][:words])} \n\n{asked}",
            max_tokens=ANSWER_TOKENS,
            expected=answer,
            may_refuse=True,
            patience=patience,
            cache_prompt=False if self._board.model.backend == "llama.cpp" else None,
        )
        if (count := exchange.reply.usage.prompt_tokens) and text == 0 and (self._counts or words == 0):
            self._counts[words] = count
        return exchange
