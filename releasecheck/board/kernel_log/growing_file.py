"""A file that something else appends the log to, followed through rotation."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from releasecheck.board.kernel_log.source import CHUNK_BYTES, LogUnreadable, Past, Source, digest
from releasecheck.kernel.lines import LineBuffer
from releasecheck.kernel.recognise import HEAD_BYTES, binary_format, looks_like_kernel_log
from releasecheck.kernel.records import parse_block

MAX_PAST_BYTES = 16 << 20
"""Of what a file holds before the run, only the end is read."""
_ANCHOR_BYTES = 4096
_MAX_OLD_FILES = 4
_ROTATION_SUFFIX = r"[._-](\d[\d._-]*|old|bak)"
_PLACE = re.compile(r"(\d{1,18})-(\w+)")
_REMEDY = "name the text file that the board's kernel log is appended to, boot messages included"


class _OpenFile:
    """A place in one file, whatever becomes of its name."""

    def __init__(self, path: Path) -> None:
        # Opening a FIFO or a serial port would disturb whoever is using it.
        if not stat.S_ISREG(path.stat().st_mode):
            raise LogUnreadable(f"{path} is not a regular file (capture the log to a file, and name that)")
        self.fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.go_to(0)

    def go_to(self, offset: int) -> None:
        self.offset = offset
        self.anchor = self.bytes_before(offset)
        """The bytes before the offset. If they change, the file was written anew."""
        self.lines = LineBuffer()
        self.has_kernel_lines = False
        self.has_syslog_lines = False

    def bytes_before(self, offset: int) -> bytes:
        size = min(offset, _ANCHOR_BYTES)
        return os.pread(self.fd, size, offset - size)

    def is_intact(self) -> bool:
        return self.bytes_before(self.offset) == self.anchor

    def place(self) -> str:
        """Empty in an empty file, where there is nothing that could be found again."""
        return f"{self.offset}-{digest(self.anchor)}" if self.offset else ""

    def find(self, place: str) -> int:
        """The offset of the place, or 0 if this file does not hold it."""
        found = _PLACE.fullmatch(place)
        return int(found[1]) if found and digest(self.bytes_before(int(found[1]))) == found[2] else 0

    def size(self) -> int:
        return os.fstat(self.fd).st_size

    def read_past(self, end: int) -> Iterator[bytes]:
        self.go_to(max(0, end - MAX_PAST_BYTES))
        return self.read(end)

    def read(self, end: int | None = None) -> Iterator[bytes]:
        if end is None:
            end = self.size()  # Not until nothing comes: a quick writer would keep that away for ever.
        while chunk := os.pread(self.fd, max(0, min(CHUNK_BYTES, end - self.offset)), self.offset):
            self.offset += len(chunk)
            self.anchor = (self.anchor + chunk[-_ANCHOR_BYTES:])[-_ANCHOR_BYTES:]
            block = self.lines.feed(chunk)
            if not self.has_kernel_lines:
                self.has_kernel_lines = looks_like_kernel_log(block + self.lines.peek())
                self.has_syslog_lines |= _is_syslog(block)
            yield block

    def close(self) -> None:
        os.close(self.fd)


def _is_syslog(block: bytes) -> bool:
    first = next(parse_block(block[:HEAD_BYTES]), None)
    return bool(first and first.stamp and not first.from_kernel)


class GrowingFile(Source):
    kind = "file"
    lag_s = 0.05  # A line takes 11 ms at 115200 baud, and a USB adapter holds it for up to 16 ms.
    begins_at_boot = False

    def __init__(self, path: str, *, is_kernel_log: bool = True) -> None:
        super().__init__()
        self._is_kernel_log = is_kernel_log
        self.name = path
        self.unproven = f"{path} has shown no kernel line ({_REMEDY})"
        self._path = Path(path)
        self._files: list[_OpenFile] = []
        """The current file comes last. A writer keeps to a renamed one until it is told to reopen."""
        self._known_rotations: set[tuple[int, int]] = set()
        self._first_reading = True

    def read(self) -> Iterator[bytes]:
        is_past, self._first_reading = self._first_reading, False
        with self._reading():
            current = self._current()
            yield from current.read_past(current.size()) if is_past else self._read_on(current)
            if self._is_kernel_log:
                self._check_is_a_log(self._files[-1])

    def skip_past(self) -> None:
        """In place of the first reading, for one who wants only what comes from now on."""
        self._first_reading = False
        with self._reading():
            self._current().go_to(self._current().size())

    def resume(self, place: str) -> Past:
        self._first_reading = False
        with self._reading():
            current = self._current()
            if not place:
                return Past([], [], f"{self.name} was empty, so it may have been another file")
            if end := current.find(place):
                return Past(list(current.read_past(end)), [])
            if past := self._resume_in_copy(place):
                return past
            gap = f"{self.name} was truncated or replaced, or is another file (keep the capture going)"
            return Past(list(current.read_past(current.size())), [], gap)

    def unfinished_line(self) -> bytes:
        return b"\n".join(file.lines.peek() for file in self._files)

    def drop_unfinished_line(self) -> None:
        for file in self._files:
            file.lines.flush()

    def close(self) -> None:
        while self._files:
            self._files.pop().close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy = "check the path, and that the capture is running"
            raise LogUnreadable(f"{self.name} cannot be read: {error.strerror} ({remedy})") from error
        finally:
            for file in self._files:
                if file.has_kernel_lines:
                    self.unproven = None
                self.place = file.place() or self.place

    def _current(self) -> _OpenFile:
        if not self._files:
            self._files.append(_OpenFile(self._path))
            self._new_rotations()
        return self._files[-1]

    def _check_is_a_log(self, file: _OpenFile) -> None:
        if what := binary_format(os.pread(file.fd, HEAD_BYTES, 0)):
            raise LogUnreadable(f"{self.name} is {what}, which cannot be followed ({_REMEDY})")
        # After a rotation the kernel may have nothing to say, and syslog may have only other programs' lines.
        if not self.unproven and file.offset and not (file.has_kernel_lines or file.has_syslog_lines):
            raise LogUnreadable(f"{self.name} was replaced by a file with no kernel line ({_REMEDY})")

    def _read_on(self, current: _OpenFile) -> Iterator[bytes]:
        for file in self._files[:-1]:
            yield from file.read()
        try:
            replaced = not os.path.samestat(self._path.stat(), os.fstat(current.fd))
        except FileNotFoundError:
            replaced = False  # The writer has yet to make the next file.
        # In an empty file a truncation leaves no trace but the copy.
        if not current.is_intact() or (current.offset == 0 and not replaced):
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
                    self.place = copy.place() or self.place
        if not recovered or len(copies) > 1:
            self.losses.append(
                f"{self.name} was truncated, and its last lines may have been lost (rotate it by renaming)"
            )
        yield file.lines.flush()
        file.go_to(0)

    def _resume_in_copy(self, place: str) -> Past | None:
        """Go on in the rotated copy that holds the place. The next reading drains it, and all newer files."""
        copies = self._rotations(r"(\.[a-z]\w{0,3})?")  # Compressed ones too, which show a further rotation.
        newest_first = sorted(copies, key=lambda path: (-copies[path].st_mtime_ns, path.name))
        opened: list[_OpenFile] = []
        for passed, path in enumerate(newest_first):
            with suppress(OSError, LogUnreadable):
                opened.insert(0, _OpenFile(path))
                if end := opened[0].find(place):
                    self._files[:0] = opened
                    gap = f"{self.name} was rotated more than once" if passed else None
                    return Past(list(opened[0].read_past(end)), [], gap)
        for file in opened:
            file.close()
        return None

    def _new_rotations(self) -> list[Path]:
        """Files such as kern.log.1 that have appeared since the last look, and are not being followed."""
        followed = {os.fstat(file.fd).st_ino for file in self._files}
        found = {(status.st_ino, status.st_mtime_ns): path for path, status in self._rotations().items()}
        known, self._known_rotations = self._known_rotations, set(found)
        return [path for key, path in found.items() if key not in known and key[0] not in followed]

    def _rotations(self, extension: str = "") -> dict[Path, os.stat_result]:
        found = {}
        with suppress(OSError):
            for file in {self._path, Path(os.path.realpath(self._path))}:
                rotated_name = re.compile(re.escape(file.name) + _ROTATION_SUFFIX + extension)
                for path in file.parent.resolve().iterdir():
                    if rotated_name.fullmatch(path.name):
                        found[path] = path.stat()
        return found
