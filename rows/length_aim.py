"""Sends the lengths row's prompts. A step's label is `KIND at TARGET (NUMBER)`."""

from releasecheck.api import Board, Exchange, holds_expected

from .padding import USUAL_BARE_TOKENS, Padder, Padding, Prompt
from .prompts import EASY
from .thoughts import split_of

ANSWER_TOKENS = 12
# A thought that restates the question has done so by then.
GLANCE_TOKENS, _GLANCE_CHARACTERS = 48, 120

_AROUND = (-1, 0, 1, 8)
# A larger context is tested only this far, since prefill to its limit would take a small board hours.
_LONGEST_CONTEXT = 32768
# What second shots may cost in the standard profile, whose budget is 30,000 prompt tokens.
_SPARE_TOKENS = 5000
_GAUGE_PIECES = (13, 100)
# A quiz takes about this long to set its pattern.
_LEAST_QUIZ_TOKENS = 200


def planned_lengths(release: bool, context: int | None) -> list[int]:
    powers = range(5, 14) if release else range(6, 11)
    lengths = {2**power + step for power in powers for step in _AROUND} | {2049}
    # An unknown context is taken to be a usual one, and found out by a refusal.
    most = min(context or _LONGEST_CONTEXT, _LONGEST_CONTEXT) - ANSWER_TOKENS - 1
    if release and context:
        lengths.add(most)
    return sorted(length for length in lengths if length <= most)


def target_of(exchange: Exchange) -> int:
    """The length that a request was aimed at. It is 0 for a control or a gauge."""
    return int(exchange.label.split()[2])


def tokens_of(exchange: Exchange) -> int:
    """By the server's count; for a request that got none, its target."""
    return exchange.reply.usage.prompt_tokens or target_of(exchange)


def thinks_of_the_question(exchange: Exchange, within: int | None = None) -> bool:
    """Whether a thought names the last line's subject or its answer, which no padding holds."""
    easy = next(easy for easy in EASY if easy.answer == exchange.request.expected)
    thought = split_of(exchange).thought[:within]
    return easy.answer in thought or easy.question.split()[-1].rstrip("?") in thought


class Aim:
    def __init__(self, board: Board, context: int | None) -> None:
        release = board.options.profile == "release"
        self.lengths = planned_lengths(release, context)
        self.least = USUAL_BARE_TOKENS
        self.usual = (Padding.PROSE, Padding.OTHER_PROSE)
        """The two paddings on which this model answers best."""
        self.may_glance = False
        """Whether the start of this model's thought shows that the last line has reached it."""
        self._board = board
        self._padder = Padder(
            board.random, max(*_GAUGE_PIECES, *self.lengths, board.stack.backend.prefill_chunk or 0)
        )
        self._spare_tokens = 10 * _SPARE_TOKENS if release else _SPARE_TOKENS
        self._aimed = 0
        self._slowest_s_per_token = 0.0

    async def controls(self) -> list[Exchange]:
        """Both questions without padding, which also shows what the chat template costs."""
        controls = [await self._send(f"control at 0 ({n})", self._padder.with_prose(0, n)) for n in (0, 1)]
        self.least = tokens_of(controls[0]) or self.least
        self.may_glance = all(thinks_of_the_question(each, _GLANCE_CHARACTERS) for each in controls)
        return controls

    async def gauge(self) -> None:
        """Two padded prompts, from which the padder learns how this server counts."""
        for pieces in _GAUGE_PIECES:
            if self._board.problem(
                await self._send(
                    f"gauge at 0 ({pieces})", self._padder.with_prose(pieces), glance=self.may_glance
                )
            ):
                break  # The sweep will meet this fault again, and narrow it down.

    async def ask(
        self,
        kind: str,
        target: int,
        padding: Padding = Padding.PROSE,
        question: int = 0,
        hurried: bool = False,
        glance: bool = False,
    ) -> Exchange:
        """With `glance`, only the start of a thought is asked for."""
        prompt = self._padder.aimed_at(target, padding, question)
        return await self._send_aimed(kind, target, prompt, hurried, glance)

    async def hit(
        self, kind: str, target: int, padding: Padding, question: int, glance: bool = False
    ) -> Exchange:
        """Asks up to twice more if the count comes out otherwise, and that can be afforded."""
        exchange = await self.ask(kind, target, padding, question, glance=glance)
        for _ in range(2):
            landed_at = tokens_of(exchange)
            can_do_better = landed_at != target and self._padder.ruler.is_fitted
            if not can_do_better or self._spare_tokens < target or self._board.problem(exchange):
                break
            self._spare_tokens -= target
            exchange = await self.ask(kind, target, padding, question, glance=glance)
            if tokens_of(exchange) == landed_at:
                break
        return exchange

    async def any_right(self, missed: Exchange, question: int) -> bool:
        """One miss is the model's; this asks whether it can answer at this length at all."""
        target = target_of(missed)
        fits_a_quiz = target >= _LEAST_QUIZ_TOKENS
        calm = (Padding.QUIZ, Padding.ONE_WORD) if fits_a_quiz else (Padding.ONE_WORD, Padding.QUIZ)
        for padding in (self.usual[1], *(padding for padding in calm if padding not in self.usual)):
            again = await self.hit("again", target, padding, question)
            if holds_expected(again) and tokens_of(again) >= min(target, tokens_of(missed)):
                if padding is Padding.QUIZ and fits_a_quiz:
                    self.usual = (Padding.QUIZ, Padding.OTHER_QUIZ)
                return True
        return False

    async def twins(self, target: int, padding: Padding) -> list[Exchange]:
        """Two prompts that differ in nothing but their last line."""
        prompt = self._padder.aimed_at(target, padding, 0)
        return [await self._send_aimed("twin", target, prompt._replace(question=n)) for n in (0, 1)]

    async def recall(self, kind: str, target: int, word: str) -> Exchange:
        """Tells a word in the first line, and asks for it in the last."""
        start = self._padder.aimed_at(target, Padding.PROSE, 0).start
        self._aimed += 1
        return await self._board.chat(
            f"{kind} at {target} ({self._aimed})",
            f"The secret word is {word}.\n{start}What is the secret word?",
            max_tokens=ANSWER_TOKENS,
            expected=word,
            may_refuse=True,
            uncached=True,
        )

    async def _send_aimed(
        self, kind: str, target: int, prompt: Prompt, hurried: bool = False, glance: bool = False
    ) -> Exchange:
        patience = 1.0
        if hurried:
            # Half of a bisection's requests hang, and we know by now how long a good one takes.
            enough_s = max(10.0, 5 * self._slowest_s_per_token * target)
            patience = min(patience, enough_s / self._board.options.timeout_s)
        self._aimed += 1
        exchange = await self._send(f"{kind} at {target} ({self._aimed})", prompt, patience, glance)
        if exchange.ok:
            self._slowest_s_per_token = max(self._slowest_s_per_token, exchange.duration_s / target)
        return exchange

    async def _send(self, label: str, prompt: Prompt, patience: float = 1, glance: bool = False) -> Exchange:
        exchange = await self._board.chat(
            label,
            prompt.text,
            max_tokens=GLANCE_TOKENS if glance else ANSWER_TOKENS,
            room=False if glance else None,
            expected=EASY[prompt.question].answer,
            may_refuse=True,
            may_be_empty=prompt.padding is Padding.ONE_WORD,
            patience=patience,
            uncached=True,
        )
        self._padder.was_sent(prompt, exchange.reply.usage.prompt_tokens)
        return exchange
