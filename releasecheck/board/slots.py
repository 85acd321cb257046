"""Counts a server's free connection slots, by holding idle connections until it refuses one."""

import asyncio
from contextlib import suppress

_MOST_SLOTS = 128
_STEP_S, _PATIENCE_S = 0.005, 1.0


async def count_free_slots(host: str, port: int) -> int | None:
    """None if the server refused no connection, or took none at all."""
    writers: list[asyncio.StreamWriter] = []
    # Each is done once the server has written to its connection or closed it.
    refusals: list[asyncio.Task[None]] = []
    try:
        while not any(refusal.done() for refusal in refusals) and len(writers) < _MOST_SLOTS:
            async with asyncio.timeout(5 * _PATIENCE_S):
                reader, writer = await asyncio.open_connection(host, port)
            writers.append(writer)
            refusals.append(asyncio.create_task(_until_heard(reader)))
            await asyncio.wait(refusals[-1:], timeout=_STEP_S)
        # Connections are accepted in order, so the last one's refusal comes after all others.
        await asyncio.wait(refusals[-1:], timeout=_PATIENCE_S)
        held = sum(not refusal.done() for refusal in refusals)
        return held if held < len(writers) else None
    except OSError:
        return None
    finally:
        await _let_go(writers, refusals)


async def _until_heard(reader: asyncio.StreamReader) -> None:
    with suppress(OSError):
        await reader.read(1)


async def _let_go(writers: list[asyncio.StreamWriter], ends: list[asyncio.Task[None]]) -> None:
    """Closes in good order, and waits for the server to do so too, which frees the slots for the next request."""
    for writer in writers:
        with suppress(OSError):
            writer.write_eof()
    try:
        if ends:
            await asyncio.wait(ends, timeout=_PATIENCE_S)
    finally:
        for writer in writers:
            writer.close()
