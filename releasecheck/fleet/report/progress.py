"""A fleet run as it goes: a line for each failure and each finished board, and on a terminal what the rest do."""

import time
from typing import Self, TextIO

from rich.console import Console as RichConsole
from rich.live import Live
from rich.text import Text

from releasecheck.fleet.matrix import Board
from releasecheck.report.console import Console
from releasecheck.report.safe_text import printable
from releasecheck.text.wording import counted

_MOST_SHOWN = 12


class Progress:
    def __init__(self, stream: TextIO, boards: int) -> None:
        self._stream, self._boards, self._done = stream, boards, 0
        self._running: dict[str, tuple[float, str]] = {}
        """Since when, and at which row."""
        self._live = Live(
            console=RichConsole(file=stream),
            transient=True,
            refresh_per_second=2,
            get_renderable=self._status,
        )

    @classmethod
    def on(cls, stream: TextIO, boards: int) -> Self:
        """Begins to show it."""
        progress = cls(stream, boards)
        progress._say(f"gating {counted(boards, 'board')}")
        if Console.on(stream).shows_progress:
            progress._live.start()
        return progress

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
        self._live.stop()

    def _say(self, news: str) -> None:
        line = printable(f"[{self._done}/{self._boards}] {news}")
        if self._live.is_started:
            self._live.console.print(Text(line), soft_wrap=True)
        else:
            Console(self._stream).print([line])

    def _status(self) -> Text:
        running = list(self._running.items())
        waiting = self._boards - self._done - len(running)
        lines = [f"{self._done} done, {len(running)} running, {waiting} waiting"]
        for name, (since, row) in running[:_MOST_SHOWN]:
            lines.append(printable(f"  {name}: {row}, {time.monotonic() - since:.0f} s"))
        return Text("\n".join(lines), style="dim", no_wrap=True, overflow="ellipsis")
