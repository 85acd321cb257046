"""A fleet run as it goes: a line for each failure and each finished board, and on a terminal what the rest do."""

import os
import time
from typing import TYPE_CHECKING, TextIO

from releasecheck.fleet.matrix import Board
from releasecheck.judge.verdict import counted
from releasecheck.report.console import Console
from releasecheck.report.safe_text import printable

if TYPE_CHECKING:
    from rich.text import Text

_MOST_SHOWN = 12


class Progress:
    def __init__(self, stream: TextIO, boards: int) -> None:
        self._stream, self._boards, self._done = stream, boards, 0
        self._running: dict[str, tuple[float, str]] = {}
        """Since when, and at which row."""
        self._say(f"gating {counted(boards, 'board')}")

    @staticmethod
    def on(stream: TextIO, boards: int) -> "Progress":
        is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        return (_Terminal if is_terminal else Progress)(stream, boards)

    def started(self, board: str, step: str) -> None:
        since, _ = self._running.get(board, (time.monotonic(), ""))
        self._running[board] = (since, step)

    def failed(self, board: str, row: str) -> None:
        self._say(f"{board}: {row} failed")

    def finished(self, board: Board) -> None:
        self._running.pop(board.name, None)
        self._done += 1
        self._say(f"{board.name}: {board.outcome.status} ({board.outcome.summary})")

    def close(self) -> None:
        """Takes the live lines away."""

    def _say(self, news: str) -> None:
        self._print(printable(f"[{self._done}/{self._boards}] {news}"))

    def _print(self, line: str) -> None:
        Console(self._stream).print([line])


class _Terminal(Progress):
    def __init__(self, stream: TextIO, boards: int) -> None:
        from rich.console import Console as RichConsole
        from rich.live import Live

        self._rich = RichConsole(file=stream, highlight=False)
        super().__init__(stream, boards)
        self._live = Live(
            console=self._rich, transient=True, refresh_per_second=2, get_renderable=self._status
        )
        self._live.start()

    def close(self) -> None:
        self._live.stop()

    def _print(self, line: str) -> None:
        from rich.text import Text

        self._rich.print(Text(line), soft_wrap=True)

    def _status(self) -> "Text":
        from rich.text import Text

        running, now = list(self._running.items()), time.monotonic()
        waiting = self._boards - self._done - len(running)
        lines = [f"{self._done} done, {len(running)} running, {waiting} waiting"]
        lines += (
            f"  {printable(f'{name}: {row}')}, {now - at:.0f} s" for name, (at, row) in running[:_MOST_SHOWN]
        )
        return Text("\n".join(lines), style="dim", no_wrap=True, overflow="ellipsis")
