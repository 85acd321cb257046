"""The HTTP client. No proxy, no redirect, no retry, no decompression, and a new connection for each request.

httpx builds the request, and its core, httpcore, sends it over our own socket, for which httpx has no argument.
"""

import asyncio
import json
import os
import re
import ssl
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpcore
import httpx

from releasecheck import __version__
from releasecheck.board.connection import Connection, Network
from releasecheck.board.slots import count_free_slots
from releasecheck.evidence.exchange import Ending, Upload
from releasecheck.wire.chunked import PlainChunks

MAX_BODY_BYTES = 4 * 2**20
_LONGEST_TEXT = 200
# Long enough for a server to begin on a request that it has read.
_LINGER_S = 0.05
# Reads closer than this share an arrival time, which bounds the list for a reply that drips.
_ARRIVAL_GRAIN_S = 0.001
_FAILURES = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.UnsupportedProtocol, OSError)


@dataclass
class Response:
    """Filled in as bytes arrive, so that whatever ends a request leaves what had come."""

    status: int | None = None
    content_type: str = ""
    location: str = ""
    body: bytearray = field(default_factory=bytearray)
    arrivals: list[tuple[int, float]] = field(default_factory=list)
    ending: Ending = "interrupted"
    detail: str = ""
    duration_s: float = 0.0
    events: int = 0

    def add(self, data: bytes, at_s: float) -> None:
        self.body += data
        if self.arrivals and at_s - self.arrivals[-1][1] < _ARRIVAL_GRAIN_S:
            self.arrivals[-1] = (len(self.body), self.arrivals[-1][1])
        else:
            self.arrivals.append((len(self.body), round(at_s, 5)))


class Http:
    def __init__(self, key: str | None) -> None:
        self.key = key
        self._pools: dict[tuple[str, bool], httpcore.AsyncConnectionPool] = {}
        self._gentle_network = Network(parts_gently=True)
        self.most_free_slots: int | None = None

    async def send(
        self,
        method: str,
        url: str,
        body: str = "",
        *,
        timeout_s: float,
        files: Mapping[str, Upload] | None = None,
        headers: Mapping[str, str] | None = None,
        with_key: bool = True,
        hang_up_after: int | None = None,
        parts_gently: bool = False,
        on_event: Callable[[Response], None] | None = None,
        into: Response | None = None,
    ) -> Response:
        """`timeout_s` caps the whole request. `hang_up_after` closes the socket after that many events.

        With `parts_gently`, a reply that we leave for any reason is cancelled, and can still be written to its end.
        """
        response = into or Response()
        deadline = asyncio.timeout(timeout_s)
        at_deadline: Ending = "timeout"

        async def leave_once_sent(event: str, _: Any) -> None:
            nonlocal at_deadline
            if event.endswith("send_request_body.complete"):
                at_deadline = "abandoned"
                deadline.reschedule(asyncio.get_running_loop().time() + _LINGER_S)

        request = self._request(method, url, body, files or {}, headers or {}, with_key)
        to = request.url
        sending = self._pool(to.scheme, parts_gently).stream(
            method,
            httpcore.URL(scheme=to.raw_scheme, host=to.raw_host, port=to.port, target=to.raw_path),
            headers=request.headers.raw,
            content=request.read(),
            extensions={"trace": leave_once_sent} if hang_up_after == 0 else {},
        )
        started = time.monotonic()
        try:
            async with deadline, sending as incoming:
                response.ending = await _receive(
                    incoming, response, started, timeout_s, hang_up_after, on_event
                )
        except TimeoutError:
            response.ending = at_deadline
        except _FAILURES as problem:
            response.ending = "unreachable" if isinstance(problem, httpcore.ConnectError) else "cut"
            response.detail = cause_of(problem)
        finally:
            response.duration_s = time.monotonic() - started
        return response

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()
        await self._gentle_network.close()

    async def count_free_slots(self, origin: str) -> int | None:
        to = httpx.URL(origin)
        free = await count_free_slots(to.host, to.port or 80) if to.scheme == "http" else None
        if free is not None:
            self.most_free_slots = max(free, self.most_free_slots or 0)
        return free

    def _request(
        self,
        method: str,
        url: str,
        body: str,
        files: Mapping[str, Upload],
        added_headers: Mapping[str, str],
        with_key: bool,
    ) -> httpx.Request:
        headers = httpx.Headers({"Accept-Encoding": "identity", "User-Agent": f"releasecheck/{__version__}"})
        if method != "GET" and not files:
            headers["Content-Type"] = "application/json"
        if self.key and with_key:
            headers["Authorization"] = f"Bearer {self.key}"
        headers.update(added_headers)
        if not files:
            return httpx.Request(method, url, headers=headers, content=body.encode() or None)
        parts = {name: (file.filename, file.content, file.content_type) for name, file in files.items()}
        return httpx.Request(method, url, headers=headers, data=json.loads(body or "{}"), files=parts)

    def _pool(self, scheme: str, parts_gently: bool) -> httpcore.AsyncConnectionPool:
        kind = (scheme, parts_gently)
        if kind not in self._pools:
            # Loading the trusted certificates takes 40 ms, which plain HTTP can do without.
            trust = ssl.create_default_context() if scheme == "https" else None
            network = self._gentle_network if parts_gently else Network()
            self._pools[kind] = httpcore.AsyncConnectionPool(
                trust, max_connections=None, max_keepalive_connections=0, network_backend=network
            )
        return self._pools[kind]


async def _receive(
    incoming: httpcore.Response,
    response: Response,
    started: float,
    timeout_s: float,
    hang_up_after: int | None,
    on_event: Callable[[Response], None] | None,
) -> Ending:
    headers = httpx.Headers(incoming.headers)
    response.status = incoming.status
    response.content_type = headers.get("content-type", "")[:_LONGEST_TEXT]
    response.location = headers.get("location", "")[:_LONGEST_TEXT]
    connection: Connection = incoming.extensions["network_stream"]
    is_watched = bool(on_event or hang_up_after)
    if not is_watched and "content-length" not in headers:
        # Nothing may still be held back when the deadline comes.
        connection.hold_until = started + timeout_s - 1
    connection.line_by_line = False
    # A hang-up must come right after its event, so those chunks are taken one at a time.
    in_bulk = incoming.status == 200 and "transfer-encoding" in headers and not hang_up_after
    async for data in _in_bulk(incoming, connection) if in_bulk else incoming.aiter_stream():
        response.add(data, connection.arrived - started)
        if len(response.body) > MAX_BODY_BYTES:
            response.detail = f"it was dropped at the limit of {MAX_BODY_BYTES >> 20} MiB"
            return "overflow"
        if not is_watched:
            continue
        # Not `data:`, which a ping may have too.
        response.events += data.count(b'"choices"')
        if on_event and response.events:
            on_event(response)
        between_events = response.body.endswith((b"\n\n", b"\r\n\r\n"))
        if hang_up_after and response.events >= hang_up_after and between_events:
            return "abandoned"
    return "complete"


async def _in_bulk(incoming: httpcore.Response, connection: Connection) -> AsyncIterator[bytes]:
    """A chunked body, a whole read at a time."""
    chunks = PlainChunks()
    while chunks.may_go_on and (read := await connection.read()):
        if data := chunks.data_in(read):
            yield data
    if not b"\r\n".startswith(chunks.rest[:2]):
        raise httpcore.RemoteProtocolError(f"malformed chunk footer: {chunks.rest[:2]!r}")
    # httpcore has seen nothing of the body, so it too stands before a chunk's size.
    connection.unread(chunks.rest[2:])
    async for data in incoming.aiter_stream():
        yield data


def cause_of(problem: Exception) -> str:
    """The system's own words, without the numbers and addresses that asyncio wraps around them."""
    inner = problem.args[0] if problem.args and isinstance(problem.args[0], OSError) else problem
    if isinstance(inner, OSError) and not isinstance(inner, ssl.SSLError) and inner.errno:
        return os.strerror(inner.errno) if inner.errno > 0 else str(inner.strerror)
    # For a name with several addresses, asyncio only joins the errors' texts.
    if number := re.match(r"Multiple exceptions: \[Errno (\d+)", str(problem)):
        return os.strerror(int(number[1]))
    return str(problem)[:_LONGEST_TEXT] or type(problem).__name__
