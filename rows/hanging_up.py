"""Sends the disconnect row's requests, and spends as few of a server's connection slots as it can."""

import asyncio
import re
from typing import Any

from releasecheck.api import Board, Exchange

from .prompts import COUNTING, NOUNS, copy_turns, filler
from .replies import fault, is_busy

# One leak needed ten to show.
HANG_UPS, SPARE_TRIES = 12, 4
CANCELS = 3
# So many slots must stay free: the overlap row takes five.
SPARE_SLOTS = 6
BUSY_PAUSE_S = 0.5
CANNOT_CONNECT = re.compile("network_error|streaming_error")

CONTROL, HANG_UP, AFTERWARDS = "control", "hang-up", "afterwards"
NOT_LEFT, NEXT_THOUGHT = "the start of the thought", "the thought after one hang-up"
CANCEL, HALF_CLOSE = "cancel by id", "half-close"
EARLY, WHOLE, SENT_AGAIN = "before the first byte", "before a whole reply", "sent again after a hang-up"
CHECKS = tuple(f"{AFTERWARDS} {number}" for number in (1, 2, 3))
SLOTS = "free slots"
"""The note with the counts of free slots, by these names."""
AT_FIRST, BEFORE, AFTER_CANCELS, AFTER_HANG_UPS, AT_LAST = "first", "before", "cancels", "hang-ups", "last"


class GaveUp(Exception):
    """A request failed, and the rest could only fail too."""


def left_midway(exchange: Exchange) -> bool:
    return exchange.ending == "abandoned" and exchange.reply.finish_reason is None


def ran_out_of_slots(exchange: Exchange, closed: int, slots: int | None) -> bool:
    """Lemonade takes a refused connection for a dead backend: it restarts that, or reports a network error."""
    if slots is None or closed < slots or exchange.ending == "timeout":
        return False
    if error := exchange.reply.error:
        return not exchange.reply.pieces and bool(CANNOT_CONNECT.search(error.code))
    return exchange.after.pid != exchange.before.pid


def can_spare_a_slot(counts: dict[str, Any]) -> bool:
    """A run loses one slot at most, however often it repeats the row."""
    return bool(counts[BEFORE] > SPARE_SLOTS and counts[BEFORE] >= counts[AT_FIRST])


class Client:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._phrase = " and ".join(board.random.sample(NOUNS, 2))
        self._counts: dict[str, Any] = {}

    async def on_any_server(self) -> None:
        await self._before_hanging_up()
        had_run_out = await self._hang_up_in_a_row()
        await self._leave_early(streamed=True)
        if had_run_out:
            await self._give_slots_back("at the end")

    async def on_a_server_with_slots(self) -> None:
        """Only a restart gives this server a lost slot back, so they are counted, and the first loss is the last."""
        await self._before_hanging_up()
        # The control's own connection may still be open at the first count.
        await self._board.free_slots()
        free, at_first = await self._board.free_slots()
        self._counts = {AT_FIRST: at_first, BEFORE: free}
        self._board.note(SLOTS, self._counts)
        may_close = await self._cancel_gently() and can_spare_a_slot(self._counts)
        for number in range(1, HANG_UPS + 1):
            if not may_close:
                break
            await self._must(f"{HANG_UP} {number}", COUNTING, hang_up_after=2 + number % 3, abruptly=True)
            may_close = await self._kept_its_slots(f"{HANG_UP} {number}", AFTER_HANG_UPS)
        await self._check(CHECKS[0])
        await self._leave_early(streamed=may_close)
        if free is not None:
            await self._kept_its_slots("all", AT_LAST)

    async def _before_hanging_up(self) -> None:
        await self._check(CONTROL)
        if self._board.thinking:
            await self._must(NOT_LEFT, COUNTING, max_tokens=128, room=False)

    async def _hang_up_in_a_row(self) -> bool:
        """Whether the backend ran out of slots on the way."""
        slots = self._board.stack.slots_per_load
        # A slot is lost only if the backend is still writing when the hang-up has passed through Lemonade.
        tokens = 48 if slots else 32
        closed, had_run_out = 0, False
        for number in range(1, HANG_UPS + SPARE_TRIES + 1):
            # A server may finish what was left. So only the last one has an answer to come after its thought.
            room = bool(self._board.thinking) and closed == HANG_UPS - 1
            exchange = await self._send(
                f"{HANG_UP} {number}", COUNTING, max_tokens=tokens, room=room, hang_up_after=2 + number % 3
            )
            if fault(self._board, exchange):
                if had_run_out or not ran_out_of_slots(exchange, closed, slots):
                    raise GaveUp
                had_run_out = True
                await self._give_slots_back("at once")
            closed += left_midway(exchange)
            if number == 1 and self._board.thinking:
                # Later, each stream's leftovers would be mixed with those of the streams before it.
                await self._must(NEXT_THOUGHT, copy_turns(self._phrase), max_tokens=96, room=False)
            if closed == HANG_UPS:
                break
        await self._check(CHECKS[0])
        return had_run_out

    async def _give_slots_back(self, when: str) -> None:
        posts = await self._board.stack.dialect.reload_posts(self._board, self._board.model)
        for step, post in zip(("unload", "load"), posts, strict=True):
            await self._board.call(f"{step} {when}", post.path, post.body, restarts_backend=True)

    async def _cancel_gently(self) -> bool:
        """In the two ways that cost no slot. Whether the slots were counted, and are all still there."""
        counted = self._counts[BEFORE] is not None
        for number in range(1, CANCELS + 1):
            await self._cancel_by_id(number)
            # Where no limit shows there may be a proxy, which makes a half-close into a hang-up.
            if counted:
                await self._must(f"{HALF_CLOSE} {number}", COUNTING, hang_up_after=2)
                if not await self._kept_its_slots(f"cancel {number}", AFTER_CANCELS):
                    return False
        return counted

    async def _cancel_by_id(self, number: int) -> None:
        path, started = self._board.stack.dialect.cancel_path, asyncio.Event()
        named = {"request_id": f"releasecheck-{self._board.random.getrandbits(32):08x}"}
        async with asyncio.TaskGroup() as both:
            stream = both.create_task(
                self._send(
                    f"{CANCEL} {number}",
                    COUNTING,
                    room=False,
                    first_event=started,
                    may_be_empty=True,
                    **named,
                )
            )
            await started.wait()
            await self._board.call(f"post the id {number}", str(path), named)
        if fault(self._board, stream.result()):
            raise GaveUp

    async def _kept_its_slots(self, after: str, name: str) -> bool:
        # This queues behind what was cancelled, which holds its slot until it ends.
        await self._check(f"{AFTERWARDS}, {after}")
        wanted = min(self._counts.values())
        free = (await self._board.free_slots())[0]
        for _ in range(2):
            if free is not None and free < wanted:
                # Another client may have been connected for a moment.
                await self._board.wait("recount", BUSY_PAUSE_S)
                free = (await self._board.free_slots())[0]
        if free is None:
            return False
        self._counts[name] = free
        self._board.note(SLOTS, self._counts)
        return bool(free >= wanted)

    async def _leave_early(self, *, streamed: bool) -> None:
        words = min(400, (self._board.model.context_tokens or 4096) // 2)
        long_prompt = f"{''.join(filler(self._board.random, words))}\n\n{COUNTING[-1]}"
        requests: dict[str, dict[str, Any]] = {
            EARLY: {"messages": long_prompt, "max_tokens": 8, "stream": streamed},
            # With no stream to write to, a server notices this hang-up by another path, or not at all.
            WHOLE: {"messages": COUNTING, "max_tokens": 16, "room": False, "stream": False},
        }
        for (label, request), check in zip(requests.items(), CHECKS[1:], strict=True):
            await self._send(label, hang_up_after=0, abruptly=True, **request)
            await self._check(check)
            # A client that has timed out sends the very same request again, which meets what the first one left.
            await self._send(f"{label}, once more", hang_up_after=0, abruptly=True, **request)
            await self._must(f"{SENT_AGAIN} {label}", may_be_empty=True, **request)

    async def _check(self, label: str) -> None:
        await self._must(label, copy_turns(self._phrase), max_tokens=16, expected=self._phrase)

    async def _must(self, label: str, messages: Any, **how: Any) -> None:
        if fault(self._board, await self._send(label, messages, **how)):
            raise GaveUp

    async def _send(self, label: str, messages: Any, **how: Any) -> Exchange:
        """A server that takes one request at a time may be busy with the one that we left."""
        waited_s, pause_s = 0.0, BUSY_PAUSE_S
        while True:
            exchange = await self._board.chat(label, messages, may_refuse=True, patience=2, **how)
            if not is_busy(exchange) or waited_s >= self._board.options.timeout_s:
                return exchange
            await self._board.wait("busy", pause_s)
            waited_s, pause_s = waited_s + pause_s, min(2 * pause_s, 8)
