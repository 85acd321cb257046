"""Learns how a model thinks, and gives each chat request the tokens and the time that it needs."""

import asyncio
import json
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from releasecheck.checks import sentinel
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.thinking import LEARNING, Thinking, thought_in
from releasecheck.rowkit.board import Board

_GLANCE_TOKENS, _USUAL_ROOM, _MOST_ROOM = 32, 3072, 8192
# No answer is expected of a request with a cap this small: it is about the cap, or about the counts.
_LARGEST_BARE_CAP = 8
# A request with a cap this large is meant to run to it, and uses up all the room that its thought leaves.
_LONG_ANSWER, _LEAST_ROOM_BEFORE_A_LONG_ANSWER = 256, 1024
# --timeout is for a prompt of up to this many tokens. By default it then allows for 10 tokens a second.
_PROMPT_TOKENS_PER_TIMEOUT = 1000
_LEAST_TIMED_TOKENS = 16
_SLOWEST_S_PER_TOKEN = 0.2
_TOKEN = re.compile(r"[A-Za-z]{1,8}|\S")
_TEMPLATE_TOKENS = 64


class Room:
    """One for each model. A resumed run learns again, since the server may have been set up otherwise."""

    def __init__(self) -> None:
        self.thinking: Thinking | None = None
        self._is_learnt = False
        self._was_cut = False
        self._lock = asyncio.Lock()
        self._s_per_token = _SLOWEST_S_PER_TOKEN

    async def learn(self, board: Board) -> None:
        """Asks the easy question, unless a row's own asking of it has told enough. A failure is not tried again."""
        async with self._lock:
            if not (self._is_learnt or self._was_cut):
                await self._ask(board, LEARNING, room=False)
            if not self._is_learnt:
                await self._ask(board, f"{LEARNING}, with room", room=True)
            self._is_learnt = True

    async def _ask(self, board: Board, label: str, *, room: bool) -> None:
        await board.chat(label, sentinel.QUESTION, max_tokens=_GLANCE_TOKENS, room=room)

    def saw_the_easy_question(self, exchange: Exchange, *, is_sound: bool) -> None:
        """Only a reply that ends by itself shows whether it was a thought: some have no mark until they end."""
        self._was_cut = is_sound and exchange.at_cap
        self._is_learnt = self._is_learnt or not self._was_cut
        tokens = exchange.reply.generated_tokens or 0
        if is_sound and tokens >= _LEAST_TIMED_TOKENS:
            self._s_per_token = exchange.duration_s / tokens

    def saw(self, exchange: Exchange, *, switched_off: bool) -> None:
        """Any reply can show a longer thought, or the first one."""
        thought = thought_in(exchange.reply)
        if thought is None:
            return
        if self._is_learnt and self.thinking is None and thought.form in ("closing tag", "channels"):
            return  # A small model that does not think can write a stray tag.
        known = self.thinking or Thinking(form=thought.form, has_switch=True)
        is_finished = exchange.reply.finish_reason is not None and not exchange.reply.only_thought
        self.thinking = replace(
            known,
            form=thought.form if is_finished and exchange.request.streamed else known.form,
            has_switch=known.has_switch and not switched_off,
            longest=max(known.longest, thought.tokens if is_finished else 0),
        )

    def tokens_for(self, cap: int | None, expected: str | None) -> int:
        """What to add to a cap. It can be generous, since a reply that ends by itself uses no more than it needs."""
        longest = self.thinking.longest if self.thinking else 0
        if not longest:
            return _USUAL_ROOM
        if cap is not None and cap >= _LONG_ANSWER and expected is None:
            return _in_steps(max(_LEAST_ROOM_BEFORE_A_LONG_ANSWER, longest * 5 // 4), 256)
        return _in_steps(max(_USUAL_ROOM, 3 * longest), 1024)

    def seconds_for(self, tokens: int) -> float:
        """By the board's own pace, so that a quick board's hang is not waited for as long as a slow one's."""
        return round(2 * tokens * self._s_per_token)


def _in_steps(tokens: int, step: int) -> int:
    """So that a request that is sent again is the same request, though a slightly longer thought came between."""
    return min(math.ceil(tokens / step) * step, _MOST_ROOM)


def cap_of(body: Mapping[str, Any]) -> tuple[str, int | None]:
    """The field that caps the reply, and its value."""
    for name in ("max_completion_tokens", "max_tokens"):
        if type(body.get(name)) is int:
            return name, body[name]
    return "max_tokens", None


def wants_an_answer(cap: int | None, expected: str | None, hang_up_after: int | None) -> bool:
    if cap is None:
        return True
    if hang_up_after is not None or cap < 1:
        return False
    return expected is not None or cap > _LARGEST_BARE_CAP


def prompt_tokens(body: Mapping[str, Any]) -> int:
    """An estimate that errs upwards. A picture's tokens have nothing to do with the size of its file."""
    texts = [json.dumps(body.get("tools") or "")]
    messages = body.get("messages")
    for message in messages if isinstance(messages, list) else ():
        content = message.get("content") if isinstance(message, Mapping) else None
        for part in content if isinstance(content, list) else [{"text": content}]:
            texts.append(str(part.get("text") or "") if isinstance(part, Mapping) else "")
    return sum(len(_TOKEN.findall(text)) for text in texts) * 11 // 10 + _TEMPLATE_TOKENS


def timeouts_for(prompt_tokens: int) -> float:
    """How many times --timeout a prompt of this length gets."""
    return max(1.0, round(prompt_tokens / _PROMPT_TOKENS_PER_TIMEOUT, 1))
