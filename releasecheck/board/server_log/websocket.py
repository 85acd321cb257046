"""One question and its answer over a WebSocket. As in the HTTP client, there is no proxy and no redirect."""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from functools import cache
from urllib.parse import urlsplit

import wsproto
from wsproto import events
from wsproto.connection import ConnectionState
from wsproto.utilities import ProtocolError

from releasecheck.board.http import cause_of
from releasecheck.board.server_log.watch import Unreadable

_MOST_BYTES = 8 * 2**20
_NORMAL_CLOSE = 1000


async def messages(url: str, key: str | None, question: str) -> AsyncGenerator[str, None]:
    """The texts that the server sends, until the caller closes this. `url` is ws:// or wss://."""
    to = urlsplit(url)
    is_secure = to.scheme == "wss"
    try:
        reader, writer = await asyncio.open_connection(
            to.hostname, to.port or (443 if is_secure else 80), ssl=_trust() if is_secure else None
        )
    except OSError as problem:
        raise Unreadable(cause_of(problem)) from None
    socket = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
    headers = [(b"Authorization", f"Bearer {key}".encode())] if key else []
    try:
        writer.write(socket.send(events.Request(host=to.netloc, target=to.path, extra_headers=headers)))
        parts = []
        async for event in _events(reader, socket):
            match event:
                case events.AcceptConnection():
                    writer.write(socket.send(events.TextMessage(question)))
                case events.RejectConnection():
                    raise Unreadable(f"HTTP {event.status_code}")
                case events.CloseConnection():
                    break
                case events.TextMessage():
                    parts.append(event.data)
                    if event.message_finished:
                        yield "".join(parts)
                        parts.clear()
        raise Unreadable("the connection was closed without an answer")
    except OSError as problem:
        raise Unreadable(cause_of(problem)) from None
    except (ProtocolError, UnicodeError):
        raise Unreadable("what answers is no WebSocket") from None
    finally:
        if socket.state is ConnectionState.OPEN:
            writer.write(socket.send(events.CloseConnection(_NORMAL_CLOSE)))
        # Nothing waits for the server's goodbye, which a frozen one would never say.
        writer.transport.abort()
        await asyncio.sleep(0)  # The loop closes the socket on its next turn.


async def _events(reader: asyncio.StreamReader, socket: wsproto.WSConnection) -> AsyncIterator[events.Event]:
    size = 0
    while data := await reader.read(2**16):
        size += len(data)
        if size > _MOST_BYTES:
            raise Unreadable(f"it sent more than {_MOST_BYTES >> 20} MiB at once")
        socket.receive_data(data)
        for event in socket.events():
            yield event


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()
