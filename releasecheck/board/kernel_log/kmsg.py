"""/dev/kmsg, followed by sequence number."""

import os
import stat
import time
from bisect import bisect
from collections.abc import Iterator
from pathlib import Path

from releasecheck.board.kernel_log.source import ACCESS_REMEDY, LogUnreadable, Past, Source, cut

KMSG_PATH = "/dev/kmsg"
_RECORD_BYTES = 8192  # A smaller buffer would lose a long record.
_RECORDS_PER_BLOCK = 256
_CATCH_UP_S = 10.0


def is_kmsg(path: str) -> bool:
    try:
        status = Path(path).stat()
    except OSError:
        return False
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == os.makedev(1, 11)


class Kmsg(Source):
    name = kind = "kmsg"

    def __init__(self, path: str = KMSG_PATH) -> None:
        super().__init__()
        self._path = path
        self._fd: int | None = None

    def read(self) -> Iterator[bytes]:
        if self._fd is None:
            self._fd = self._open()
        deadline = time.monotonic() + _CATCH_UP_S
        lines: list[bytes] = []
        for line in self._records(self._fd):
            lines.append(line)
            if len(lines) == _RECORDS_PER_BLOCK:
                yield b"".join(lines)
                lines.clear()
                if time.monotonic() > deadline:
                    self.losses.append("the kernel logs faster than its log can be read")
                    return
        yield b"".join(lines)
        if not self.place:
            raise LogUnreadable(f"{self._path} holds no records, so it is not the board's kernel log")

    def resume(self, place: str) -> Past:
        lines = self._read_lines()
        numbers = [_sequence(line) or 0 for line in lines]
        if not place.isdecimal() or int(place) > numbers[-1]:
            return cut(lines, len(lines), "the kernel's log does not reach the place where it was left")
        lost = numbers[0] - int(place) - 1
        return cut(lines, bisect(numbers, int(place)), _overrun(lost) if lost > 0 else None)

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _open(self) -> int:
        if not is_kmsg(self._path):  # Containers have nothing there, a link to the console, or a plain file.
            raise LogUnreadable(f"there is no log device at {self._path} (in a container, pass it in)")
        try:
            return os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            reason = f"{self._path} cannot be opened: {error.strerror} ({ACCESS_REMEDY})"
            raise LogUnreadable(reason) from error

    def _records(self, fd: int) -> Iterator[bytes]:
        while True:
            try:
                record = os.read(fd, _RECORD_BYTES)
            except BlockingIOError:
                return
            except BrokenPipeError:  # Overrun. The next record's number tells how many were lost.
                continue
            except OSError as error:
                self.losses.append(f"{self._path} cannot be read: {error.strerror}")
                return
            if not record:
                return
            self._check_sequence(record)
            yield record.partition(b"\n")[0] + b"\n"

    def _check_sequence(self, record: bytes) -> None:
        sequence = _sequence(record)
        if sequence is None:
            return
        if self.place and sequence > int(self.place) + 1:
            self.losses.append(_overrun(sequence - int(self.place) - 1))
        self.place = str(sequence)


def _sequence(record: bytes) -> int | None:
    fields = record.split(b",", 2)
    return int(fields[1]) if len(fields) == 3 and fields[1].isdigit() else None


def _overrun(lost: int) -> str:
    remedy = "quieten what floods it, or boot with a larger log_buf_len"
    return f"the kernel's log buffer overran and {lost} records were lost ({remedy})"
