"""The simulated Lemonade's log, and the WebSocket that serves it."""

import json
import socket
import threading
from collections import deque
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

PATH = "/logs/stream"
_LINES_KEPT = 5000


class Log:
    def __init__(self) -> None:
        self.is_served = True
        """False behind a proxy that passes no WebSocket on."""
        self._entries: deque[dict[str, Any]] = deque(maxlen=_LINES_KEPT)
        self._seq = 0
        self._lock = threading.Lock()

    def write(self, severity: Literal["Info", "Warn", "Error"], tag: str, message: str) -> None:
        stamp = datetime.now().isoformat(" ", "milliseconds")
        entry = {"timestamp": stamp, "severity": severity, "tag": tag}
        with self._lock:
            self._seq += 1
            self._entries.append(
                entry | {"seq": self._seq, "line": f"{stamp} [{severity}] ({tag}) {message}"}
            )

    def after(self, seq: int | None) -> list[dict[str, Any]]:
        with self._lock:
            return [entry for entry in self._entries if entry["seq"] > (seq or 0)]

    def serve(self, connection: socket.socket, headers: Iterable[tuple[str, str]]) -> None:
        """Answers each subscription with a snapshot. Unlike the real one, it pushes no later lines."""
        import wsproto
        from wsproto import events

        websocket = wsproto.WSConnection(wsproto.ConnectionType.SERVER)
        websocket.initiate_upgrade_connection(
            [(name.encode(), value.encode()) for name, value in headers], PATH
        )
        while True:
            for event in websocket.events():
                match event:
                    case events.Request():
                        self.write("Info", "WebSocket", "New connection from: 127.0.0.1")
                        connection.sendall(websocket.send(events.AcceptConnection()))
                    case events.TextMessage():
                        entries = self.after(json.loads(event.data)["after_seq"])
                        snapshot = json.dumps({"type": "logs.snapshot", "entries": entries})
                        connection.sendall(websocket.send(events.TextMessage(snapshot)))
                    case events.CloseConnection():
                        return
            websocket.receive_data(connection.recv(2**16) or None)
