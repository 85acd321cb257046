"""The file that a run writes its record to. It has one writer, and no evidence in it is ever overwritten."""

import fcntl
import os
import shutil
import stat
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from releasecheck.errors import UsageError
from releasecheck.wire.loose_json import decode, text_at

_END_BYTES = 4096


def open_privately(path: str, flags: int) -> int:
    """An opener for `open`. A record's prompts, replies and kernel lines are not for every user of the board."""
    return os.open(path, flags, 0o640)


class RecordFile:
    """It may also be a pipe or a device, which is only written to."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        try:
            descriptor = open_privately(path, os.O_WRONLY | os.O_CREAT)
        except OSError as problem:
            raise self._refusal(problem.strerror) from None
        self._file = os.fdopen(descriptor, "wb", buffering=0)
        mode = os.fstat(descriptor).st_mode
        self._is_regular = stat.S_ISREG(mode)
        reason = "it is a disk" if stat.S_ISBLK(mode) else self._lock()
        if reason:
            self.close()
            raise self._refusal(reason)

    def begin(self) -> Path | None:
        """Makes room for a new run. Gives the file in which the earlier record is now, if that had to be kept."""
        try:
            kept = keep_if_needed(self._path, "--record") if self._is_regular else None
        except OSError as problem:
            raise self._refusal(f"its earlier record cannot be kept: {problem.strerror}") from None
        self.go_on_at(0)
        return kept

    def go_on_at(self, offset: int) -> None:
        """What follows that place, such as a torn line, is dropped."""
        if not self._is_regular:
            return
        try:
            self._file.truncate(offset)
            self._file.seek(offset)
            if offset and not _end_of(self._path).endswith(b"\n"):
                self._file.write(b"\n")
        except OSError as problem:
            raise self._refusal(problem.strerror) from None
        # Another user's file, and some file systems, allow neither of these.
        with suppress(OSError):
            self._path.chmod(stat.S_IMODE(self._path.stat().st_mode) & ~stat.S_IRWXO)
        with suppress(OSError):
            _sync(self._path.parent)  # Without this, a power cut can lose a new file's name.

    def append(self, line: bytes, *, sync: bool) -> None:
        rest = memoryview(line)
        while rest:
            rest = rest[self._file.write(rest) :]
        if sync and self._is_regular:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _lock(self) -> str | None:
        """Gives the reason if it is taken. The kernel frees the lock of a gate that dies."""
        try:
            if self._is_regular:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return "another releasecheck is writing this record"
        except OSError:
            pass  # Some network file systems have no locks.
        return None

    def _refusal(self, reason: str | None) -> UsageError:
        return UsageError(f"--record: cannot write {self._path}: {reason}")


def keep_if_needed(path: Path, flag: str) -> Path | None:
    """Call it before a record is replaced. Unless that is a finished pass, it is copied to the name that is given."""
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        if not head:
            return None
        if b'"format":"releasecheck-record"' not in head[:100]:
            raise UsageError(
                f"{flag} would overwrite {path}, which is not a record as releasecheck writes it"
            )
        last = decode(_end_of(path).rstrip().rpartition(b"\n")[2])
        if (text_at(last, "event"), text_at(last, "status")) == ("run-ended", "PASS"):
            return None
        names = (path.with_name(f"{path.stem}.kept-{number}{path.suffix}") for number in count(1))
        kept = next(name for name in names if not os.path.lexists(name))
        # A copy, so that the lock, the links and the owner of the file stay as they are.
        file.seek(0)
        _copy(file, kept)
    return kept


def _copy(file: BinaryIO, path: Path) -> None:
    """Whole and on the disk, or not at all: half a copy would take the last room on a full disk."""
    copy = open(path, "xb", opener=open_privately)  # noqa: SIM115 (closing it can fail too)
    try:
        with copy:
            shutil.copyfileobj(file, copy)
        _sync(path)
    except OSError:
        path.unlink()
        raise


def _end_of(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        return file.read()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
