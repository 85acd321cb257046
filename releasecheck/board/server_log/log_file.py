"""The file that --server-log names, as a source. It is followed through rotation as a kernel log's file is."""

from collections import deque
from pathlib import Path

from releasecheck.board.kernel_log.growing_file import GrowingFile
from releasecheck.board.kernel_log.source import LogUnreadable
from releasecheck.board.server_log.watch import News, Source, Unreadable

_MOST_BYTES = 2 * 2**20
"""Of one reading, so much is kept from its beginning, and as much from its end."""
_REMEMBERED_LINES = 5000


class LogFile:
    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._file = GrowingFile(path, is_kernel_log=False)
        self._unfinished = b""

    async def skip_to_end(self) -> None:
        try:
            self._file.skip_past()
        except LogUnreadable as problem:
            # A server may make its file only when it has something to say.
            if self._path.exists():
                raise Unreadable(str(problem)) from None

    async def read(self) -> News:
        head, tail, dropped = bytearray(), bytearray(), 0
        try:
            for block in self._file.read():
                (head if len(head) < _MOST_BYTES else tail).extend(block)
                if len(tail) > 2 * _MOST_BYTES:
                    cut = tail.find(b"\n", _MOST_BYTES) + 1
                    dropped += cut
                    del tail[:cut]
        except LogUnreadable as problem:
            raise Unreadable(str(problem)) from None
        losses, self._file.losses = self._file.losses, []
        if dropped:
            losses.append(f"{self._path} grew so fast that {dropped:,} bytes were passed over")
        text = (head + tail + self._last_words()).decode(errors="replace")
        lines = [line.rstrip() for line in text.split("\n") if line.strip()]
        return News(lines, "; ".join(losses) or None)

    def close(self) -> None:
        self._file.close()

    def _last_words(self) -> bytes:
        """A line without an end, once it has stopped growing. A server that dies may leave one."""
        earlier, self._unfinished = self._unfinished, self._file.unfinished_line()
        if self._unfinished != earlier:
            return b""
        self._file.drop_unfinished_line()
        self._unfinished = b""
        return earlier


class FileAndStream:
    """A file never takes the place of the log that a server offers: the wrong file would hide a crash."""

    def __init__(self, file: Source, stream: Source) -> None:
        self._file = file
        self._stream: Source | None = stream
        self._file_problem: str | None = None
        self._streamed: deque[str] = deque(maxlen=_REMEMBERED_LINES)

    async def skip_to_end(self) -> None:
        assert self._stream
        try:
            await self._stream.skip_to_end()
        except Unreadable:
            self._stream = None
        try:
            await self._file.skip_to_end()
        except Unreadable as problem:
            self._file_problem = str(problem)

    async def read(self) -> News:
        filed = News([], self._file_problem) if self._file_problem else await _news_of(self._file)
        streamed = await _news_of(self._stream) if self._stream else News([])
        self._streamed.extend(streamed.lines)
        known = set(self._streamed)
        only_filed = [line for line in filed.lines if line not in known]
        return News([*only_filed, *streamed.lines], filed.lost or streamed.lost)

    def close(self) -> None:
        self._file.close()


async def _news_of(source: Source) -> News:
    try:
        return await source.read()
    except Unreadable as problem:
        return News([], str(problem))
