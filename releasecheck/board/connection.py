"""The socket under httpcore. It stamps each read at once, and can hand a stream's reads on in batches.

Beside a running model our caches are cold at every token, so waking the whole HTTP stack for each one
costs several times what its work does.
"""

import asyncio
import ssl
import time
from collections import deque
from contextlib import suppress
from typing import Any, Self, cast

import httpcore

_READ_BYTES = 2**16
_MOST_QUEUED_READS = 64
_LONGEST_HOLD_S = 1.0
_PARTING_S = 2.0
# How a read ends that stops between two events, with and without HTTP chunks: more must follow.
_BETWEEN_EVENTS = (b"\n\n\r\n", b"\n\n")


class Connection(asyncio.BufferedProtocol, httpcore.AsyncNetworkStream):
    def __init__(self) -> None:
        self.arrived = 0.0
        """When the bytes that `read` last gave had come, by time.monotonic."""
        self.hold_until = 0.0
        """Until then, reads may wait for each other."""
        self.line_by_line = True
        """So the reply's head is given out, and no byte of the body with it."""
        self.parts_gently = False
        """Closing then shuts only the sending half, and what still comes is dropped until the server closes."""
        self.closed = asyncio.Event()
        self._is_parting = False
        self._transport: asyncio.Transport
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._reads: deque[tuple[float, bytes]] = deque()
        self._ready = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._ended = False
        self._problem: Exception | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        if self._is_parting:
            return
        now, data = time.monotonic(), self._buffer[:nbytes].tobytes()
        self._reads.append((now, data))
        if len(self._reads) >= _MOST_QUEUED_READS:
            self._transport.pause_reading()
            self._ready.set()
        elif now >= self.hold_until or not data.endswith(_BETWEEN_EVENTS):
            self._ready.set()
        elif self._timer is None:
            hold_s = min(_LONGEST_HOLD_S, self.hold_until - now)
            self._timer = asyncio.get_running_loop().call_later(hold_s, self._ready.set)

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended, self._problem = True, exc
        self.closed.set()
        self._ready.set()

    async def read(self, max_bytes: int = _READ_BYTES, timeout: float | None = None) -> bytes:
        while not (self._reads or self._ended):
            self._stop_timer()
            self._ready.clear()
            self._transport.resume_reading()
            await self._ready.wait()
        if self._reads:
            self.arrived, data = self._reads.popleft()
            if self.line_by_line:
                line, line_end, rest = data.partition(b"\n")
                self.unread(rest)
                return line + line_end
            return data
        if self._problem:
            raise httpcore.ReadError(self._problem) from self._problem
        return b""

    def unread(self, data: bytes) -> None:
        if data:
            self._reads.appendleft((self.arrived, data))

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # A server may refuse a request before it has read it all; its answer is then what counts.
        if not self._transport.is_closing():
            self._transport.write(buffer)

    async def aclose(self) -> None:
        self._stop_timer()
        if self.parts_gently and not self._ended and self._transport.can_write_eof():
            self._is_parting = True
            self._transport.resume_reading()
            with suppress(OSError):
                self._transport.write_eof()
                return
        self._transport.abort()
        await asyncio.sleep(0)  # The loop closes the socket on its next turn.

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> Self:
        loop = asyncio.get_running_loop()
        try:
            secured = await loop.start_tls(
                self._transport, self, ssl_context, server_hostname=server_hostname
            )
        except OSError as problem:
            raise httpcore.ConnectError(problem) from problem
        self._transport = cast(asyncio.Transport, secured)
        return self

    def get_extra_info(self, info: str) -> Any:
        return self._transport.get_extra_info(info)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None


class Network(httpcore.AsyncNetworkBackend):
    def __init__(self, *, parts_gently: bool = False) -> None:
        self._parts_gently = parts_gently
        self._gentle: list[Connection] = []

    async def close(self) -> None:
        """Gives the server a moment to end the replies that we left."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PARTING_S):
                for connection in self._gentle:
                    await connection.closed.wait()
        for connection in self._gentle:
            connection.parts_gently = False
            await connection.aclose()

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> Connection:
        loop = asyncio.get_running_loop()
        try:
            connection = (await loop.create_connection(Connection, host, port, happy_eyeballs_delay=0.25))[1]
        except (OSError, UnicodeError) as problem:
            raise httpcore.ConnectError(problem) from problem
        if self._parts_gently:
            connection.parts_gently = True
            self._gentle = [*(each for each in self._gentle if not each.closed.is_set()), connection]
        return connection
