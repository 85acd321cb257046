"""The socket under httpx. It stamps each read at once, and can hand a stream's reads on in batches.

Beside a running model our caches are cold at every token, so waking the whole HTTP stack for each one
costs several times what its work does.
"""

import asyncio
import ssl
import time
from collections import deque
from typing import Any, Self, cast

import httpcore

_READ_BYTES = 2**16
_MOST_QUEUED_READS = 64
_LONGEST_HOLD_S = 1.0
# How a read ends that stops between two events, with and without HTTP chunks: more must follow.
_BETWEEN_EVENTS = (b"\n\n\r\n", b"\n\n")


class Connection(asyncio.BufferedProtocol, httpcore.AsyncNetworkStream):
    def __init__(self) -> None:
        self.arrived = 0.0
        """When the bytes that `read` last gave had come, by time.monotonic."""
        self.hold_until = 0.0
        """Until then, reads may wait for each other."""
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
        self._ready.set()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while not (self._reads or self._ended):
            self._stop_timer()
            self._ready.clear()
            self._transport.resume_reading()
            await self._ready.wait()
        if self._reads:
            self.arrived, data = self._reads.popleft()
            return data
        if self._problem:
            raise httpcore.ReadError(self._problem) from self._problem
        return b""

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # A server may refuse a request before it has read it all; its answer is then what counts.
        if not self._transport.is_closing():
            self._transport.write(buffer)

    async def aclose(self) -> None:
        self._stop_timer()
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
    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> Connection:
        loop = asyncio.get_running_loop()
        try:
            return (await loop.create_connection(Connection, host, port, happy_eyeballs_delay=0.25))[1]
        except (OSError, UnicodeError) as problem:
            raise httpcore.ConnectError(problem) from problem
