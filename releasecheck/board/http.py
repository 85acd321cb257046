"""The HTTP client. No proxy, no redirect, no retry, no decompression, and a new connection for each request."""

import asyncio
import os
import re
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import httpcore
import httpx

from releasecheck import __version__
from releasecheck.board.connection import Connection, Network
from releasecheck.evidence.exchange import Ending

MAX_BODY_BYTES = 4 * 2**20
# Long enough for a server to begin on a request that it has read.
_LINGER_S = 0.05
# Reads closer than this share an arrival time, which bounds the list for a reply that drips.
_ARRIVAL_GRAIN_S = 0.001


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


class Http:
    def __init__(self, key: str | None) -> None:
        self.key = key
        self._transports: dict[str, httpx.AsyncHTTPTransport] = {}

    async def send(
        self,
        method: str,
        url: str,
        body: str = "",
        *,
        timeout_s: float,
        with_key: bool = True,
        hang_up_after: int | None = None,
        on_event: Callable[[Response], None] | None = None,
        into: Response | None = None,
    ) -> Response:
        """`timeout_s` caps the whole request. `hang_up_after` closes the socket after that many events."""
        response = into or Response()
        headers = {"Accept-Encoding": "identity", "User-Agent": f"releasecheck/{__version__}"}
        if method != "GET":
            headers["Content-Type"] = "application/json"
        if self.key and with_key:
            headers["Authorization"] = f"Bearer {self.key}"
        request = httpx.Request(method, url, headers=headers, content=body.encode() or None)
        transport = self._transport(request.url.scheme)
        deadline = asyncio.timeout(timeout_s)
        at_deadline: Ending = "timeout"

        async def leave_once_sent(event: str, _: Any) -> None:
            nonlocal at_deadline
            if event.endswith("send_request_body.complete"):
                at_deadline = "abandoned"
                deadline.reschedule(asyncio.get_running_loop().time() + _LINGER_S)

        if hang_up_after == 0:
            request.extensions["trace"] = leave_once_sent
        started = time.monotonic()
        try:
            async with deadline:
                incoming = await transport.handle_async_request(request)
                connection = incoming.extensions["network_stream"]
                if not (on_event or hang_up_after or "content-length" in incoming.headers):
                    # Nothing may still be held back when the deadline comes.
                    connection.hold_until = started + timeout_s - 1
                try:
                    response.ending = await _receive(
                        incoming, connection, response, started, hang_up_after, on_event
                    )
                finally:
                    await incoming.aclose()
        except TimeoutError:
            response.ending = at_deadline
        except (httpx.TransportError, OSError) as problem:
            response.ending = "unreachable" if isinstance(problem, httpx.ConnectError) else "cut"
            response.detail = _cause(problem)
        finally:
            response.duration_s = time.monotonic() - started
        return response

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _transport(self, scheme: str) -> httpx.AsyncHTTPTransport:
        if scheme not in self._transports:
            # Loading the trusted certificates takes 40 ms, which plain HTTP can do without.
            trust = (
                ssl.create_default_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            )
            transport = self._transports[scheme] = httpx.AsyncHTTPTransport(verify=trust, trust_env=False)
            # httpx has no argument for the network under its pool.
            transport._pool = httpcore.AsyncConnectionPool(
                trust, max_connections=None, max_keepalive_connections=0, network_backend=Network()
            )
        return self._transports[scheme]


async def _receive(
    incoming: httpx.Response,
    connection: Connection,
    response: Response,
    started: float,
    hang_up_after: int | None,
    on_event: Callable[[Response], None] | None,
) -> Ending:
    response.status = incoming.status_code
    response.content_type = incoming.headers.get("content-type", "")[:200]
    response.location = incoming.headers.get("location", "")[:200]
    body, arrivals = response.body, response.arrivals
    assert isinstance(incoming.stream, httpx.AsyncByteStream)
    async for data in incoming.stream:
        now_s = connection.arrived - started
        body += data
        if arrivals and now_s - arrivals[-1][1] < _ARRIVAL_GRAIN_S:
            arrivals[-1] = (len(body), arrivals[-1][1])
        else:
            arrivals.append((len(body), round(now_s, 5)))
        if len(body) > MAX_BODY_BYTES:
            response.detail = f"it was dropped at the limit of {MAX_BODY_BYTES >> 20} MiB"
            return "overflow"
        if on_event or hang_up_after is not None:
            response.events += data.count(b"data:")
            if on_event and response.events:
                on_event(response)
            if hang_up_after and response.events >= hang_up_after and body.endswith((b"\n\n", b"\r\n\r\n")):
                return "abandoned"
    return "complete"


def _cause(problem: BaseException) -> str:
    """httpx wraps the telling error in one that says "All connection attempts failed"."""
    inner: BaseException | None = problem
    for _ in range(8):
        if isinstance(inner, BaseExceptionGroup):
            inner = inner.exceptions[0]
        if isinstance(inner, OSError) and not isinstance(inner, ssl.SSLError) and inner.errno:
            return os.strerror(inner.errno) if inner.errno > 0 else str(inner.strerror)
        inner = inner and (inner.__cause__ or inner.__context__)
    # For a name with several addresses, asyncio only joins the errors' texts.
    if number := re.match(r"Multiple exceptions: \[Errno (\d+)", str(problem)):
        return os.strerror(int(number[1]))
    return str(problem)[:200] or type(problem).__name__
