"""A file that something else appends the log to, followed through rotation."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from releasecheck.board.kernel_log.source import CHUNK_BYTES, LogUnreadable, Source
from releasecheck.kernel.lines import LineBuffer

MAX_PAST_BYTES = 16 << 20
"""Of what a file holds before the run, only the end is read."""
_ANCHOR_BYTES = 4096
_MAX_OLD_FILES = 4


class _OpenFile:
    """A place in one file, whatever becomes of its name."""

    def __init__(self, path: Path) -> None:
        # Opening a FIFO or a serial port would disturb whoever is using it.
        if not stat.S_ISREG(path.stat().st_mode):
            raise LogUnreadable(f"{path} is not a regular file (capture the log to a file, and name that)")
        self.fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.offset = 0
        self.anchor = b""
        """The bytes before the offset. If they change, the file was written anew."""
        self.lines = LineBuffer()

    def is_intact(self) -> bool:
        return os.pread(self.fd, len(self.anchor), self.offset - len(self.anchor)) == self.anchor

    def read(self) -> Iterator[bytes]:
        size = os.fstat(self.fd).st_size  # Not to the end: a quick writer would keep that away for ever.
        while chunk := os.pread(self.fd, max(0, min(CHUNK_BYTES, size - self.offset)), self.offset):
            self.offset += len(chunk)
            self.anchor = (self.anchor + chunk[-_ANCHOR_BYTES:])[-_ANCHOR_BYTES:]
            yield self.lines.feed(chunk)

    def close(self) -> None:
        os.close(self.fd)


class GrowingFile(Source):
    lag_s = 0.05  # A line takes 11 ms at 115200 baud, and a USB adapter holds it for up to 16 ms.
    begins_at_boot = False

    def __init__(self, path: str) -> None:
        super().__init__()
        self.name = path
        self._path = Path(path)
        self._files: list[_OpenFile] = []
        """The current file comes last. A writer keeps to a renamed one until it is told to reopen."""
        self._known_rotations: set[tuple[int, int]] = set()
        self._first_reading = True

    def read(self) -> Iterator[bytes]:
        try:
            yield from self._read()
        except OSError as error:
            remedy = "check the path, and that the capture is running"
            raise LogUnreadable(f"{self.name} cannot be read: {error.strerror} ({remedy})") from error

    def unfinished_line(self) -> bytes:
        return b"\n".join(file.lines.peek() for file in self._files)

    def drop_unfinished_line(self) -> None:
        for file in self._files:
            file.lines.flush()

    def close(self) -> None:
        while self._files:
            self._files.pop().close()

    def _read(self) -> Iterator[bytes]:
        is_past, self._first_reading = self._first_reading, False
        if not self._files:
            self._files.append(_OpenFile(self._path))
            self._new_rotations()
            if is_past:
                self._files[0].offset = max(0, os.fstat(self._files[0].fd).st_size - MAX_PAST_BYTES)
        current = self._files[-1]
        for file in self._files[:-1]:
            yield from file.read()
        try:
            replaced = not os.path.samestat(self._path.stat(), os.fstat(current.fd))
        except FileNotFoundError:
            replaced = False  # The writer has yet to make the next file.
        # In an empty file a truncation leaves no trace but the copy.
        if not current.is_intact() or (current.offset == 0 and not replaced and not is_past):
            yield from self._recover_truncated(current)
        yield from current.read()
        if replaced:
            yield from self._move_to_new_file()
        elif os.fstat(current.fd).st_nlink == 0:
            raise LogUnreadable(f"{self.name} was deleted (keep the capture running until the gate ends)")

    def _move_to_new_file(self) -> Iterator[bytes]:
        self._files.append(_OpenFile(self._path))
        if self._new_rotations():
            self.losses.append(f"{self.name} was rotated more than once between two readings")
        if len(self._files) > _MAX_OLD_FILES:
            with closing(self._files.pop(0)) as oldest:
                yield oldest.lines.flush()
        yield from self._files[-1].read()

    def _recover_truncated(self, file: _OpenFile) -> Iterator[bytes]:
        """logrotate's copytruncate leaves what was not yet read in a copy beside the file."""
        copies = self._new_rotations()
        if not copies and not file.offset:
            return
        recovered = False
        for path in copies:
            with suppress(OSError, LogUnreadable), closing(_OpenFile(path)) as copy:
                copy.offset, copy.anchor, copy.lines = file.offset, file.anchor, file.lines
                if not recovered and copy.is_intact():
                    yield from copy.read()
                    recovered = True
        if not recovered or len(copies) > 1:
            self.losses.append(
                f"{self.name} was truncated, and its last lines may have been lost (rotate it by renaming)"
            )
        yield file.lines.flush()
        file.offset, file.anchor, file.lines = 0, b"", LineBuffer()

    def _new_rotations(self) -> list[Path]:
        """Files such as kern.log.1 that have appeared since the last look, and are not being followed."""
        rotated_name = re.compile(re.escape(self._path.name) + r"[._-](\d[\d._-]*|old|bak)")
        followed = {os.fstat(file.fd).st_ino for file in self._files}
        found: dict[tuple[int, int], Path] = {}
        with suppress(OSError):
            for path in self._path.parent.iterdir():
                if rotated_name.fullmatch(path.name):
                    status = path.stat()
                    found[status.st_ino, status.st_mtime_ns] = path
        known, self._known_rotations = self._known_rotations, set(found)
        return [path for key, path in found.items() if key not in known and key[0] not in followed]
