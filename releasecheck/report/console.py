"""Prints lines as they come: plain when piped, with colour and live progress on a terminal."""

import os
import re
import time
from collections.abc import Iterable
from typing import Any, Literal, TextIO

from releasecheck.evidence.exchange import Request
from releasecheck.report.safe_text import printable

_STYLES = {"PASS": "green", "FAIL": "red", "UNKNOWN": "yellow", "SKIP": "cyan", "WAIVED": "magenta"}
_STATUS = re.compile(rf"(?:RESULT: )?({'|'.join(_STYLES)}) ")


class Console:
    shows_progress = False

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    @staticmethod
    def on(stream: TextIO) -> "Console":
        return _Terminal(stream) if stream.isatty() and os.environ.get("TERM") != "dumb" else Console(stream)

    def print(self, lines: Iterable[str]) -> None:
        try:
            for line in lines:
                self._print(line)
            self._stream.flush()
        except OSError:
            # A closed pipe or a full disk must not stop the run: the exit code and the reports still count.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def progress(self, request: Request, events: int) -> None:
        """Told of each read of a reply."""

    def close(self) -> None:
        """Takes the progress line away."""

    def _print(self, line: str) -> None:
        self._stream.write(f"{line}\n")


class _Terminal(Console):
    shows_progress = True

    def __init__(self, stream: TextIO) -> None:
        # A run that is piped does not pay for these imports.
        from rich.console import Console as RichConsole
        from rich.live import Live
        from rich.text import Text

        super().__init__(stream)
        colours: Literal["standard"] | None = None if os.environ.get("NO_COLOR") else "standard"
        self._rich = RichConsole(file=stream, color_system=colours, highlight=False, soft_wrap=True)
        self._text = Text
        self._request: Request | None = None
        self._events = 0
        self._sent_at = self._first_event_at = 0.0
        # Drawn on a timer, so a chunk costs only the bookkeeping in `progress`.
        self._live = Live(console=self._rich, transient=True, refresh_per_second=5, get_renderable=self._line)

    def progress(self, request: Request, events: int) -> None:
        if events == 0:
            self._request, self._sent_at, self._first_event_at = request, time.monotonic(), 0.0
            self._live.start()
        elif request is not self._request:
            return
        elif not self._first_event_at:
            self._first_event_at = time.monotonic()
        self._events = events

    def close(self) -> None:
        self._live.stop()

    def _print(self, line: str) -> None:
        text = self._text(line, style="dim" if line.startswith(" ") else "")
        if status := _STATUS.match(line):
            text.stylize(f"bold {_STYLES[status[1]]}", 0, status.end(1))
        self._request = None
        self._rich.print(text)

    def _line(self) -> Any:
        request, now = self._request, time.monotonic()
        if request is None:
            return self._text()
        line = f"  {request.row}: {request.step}, {now - self._sent_at:.0f} s"
        if self._events > 1 and now > self._first_event_at > 0:
            rate = (self._events - 1) / (now - self._first_event_at)
            line += f", {self._events} tokens, {rate:.1f} tokens/s"
        return self._text(printable(line), style="dim", no_wrap=True, overflow="ellipsis")
