"""Opens a saved record, whole or as far as it can be trusted."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase, BytesIO
from itertools import chain
from pathlib import Path

from releasecheck.errors import UsageError
from releasecheck.evidence.entries import FORMAT_VERSION, Entry
from releasecheck.record import limits
from releasecheck.record.journal import Journal
from releasecheck.wire.loose_json import count_at, decode, text_at

_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Saved:
    journal: Journal
    sound_bytes: int | None
    """Where a resumed run can go on writing; None if it cannot."""


@contextmanager
def open_record(
    path: str, key: str | None = None, each_entry: Callable[[Entry], None] = lambda _: None
) -> Iterator[Saved]:
    """Raises UsageError for a file that is no record of ours. Later damage is noted in `record.damage`."""
    with closing(Journal(key)) as journal:
        try:
            with Path(path).open("rb") as file:
                is_packed = file.peek(2).startswith(_GZIP)
                sound_bytes = _read(_unpacked(file) if is_packed else file, journal, path, each_entry)
        except (OSError, EOFError, zlib.error) as problem:
            raise UsageError(f"cannot read {path}: {getattr(problem, 'strerror', None) or problem}") from None
        except limits.TooLarge as problem:
            raise UsageError(f"{path} is past the limits of a record: it {problem}") from None
        yield Saved(journal, None if is_packed else sound_bytes)


def _unpacked(file: BufferedIOBase) -> BufferedIOBase:
    """It is measured before any of it is parsed, which is a hundred times slower."""
    advice = "if it really is a record, unpack it first"
    packed = file.read(limits.PACKED_BYTES + 1)
    if len(packed) > limits.PACKED_BYTES:
        raise limits.TooLarge(f"is more than {limits.PACKED_BYTES // limits.MIB} MiB of gzip; {advice}")
    size = lines = 0
    with gzip.open(BytesIO(packed)) as measured:
        while block := measured.read(limits.MIB):
            size, lines = size + len(block), lines + block.count(b"\n")
            if size > limits.UNPACKED_BYTES:
                raise limits.TooLarge(
                    f"unpacks to more than {limits.UNPACKED_BYTES // limits.MIB} MiB; {advice}"
                )
            if lines > limits.UNPACKED_LINES:
                raise limits.TooLarge(f"unpacks to more than {limits.UNPACKED_LINES:,} lines; {advice}")
    return gzip.open(BytesIO(packed))


def _read(
    file: BufferedIOBase, journal: Journal, path: str, each_entry: Callable[[Entry], None]
) -> int | None:
    first = file.readline(limits.MIB)
    _check_format(first, path)
    memory, sound_bytes = limits.Memory(), 0
    rest = iter(lambda: file.readline(limits.LINE_BYTES + 1), b"")
    for number, line in enumerate(chain([first], rest), 1):
        size = limits.check_line(line)
        # An editor may have put a byte order mark before the first line, and white space around any.
        text = line[line.index(b"{") :].strip() if number == 1 else line.strip()
        try:
            entry = journal.add_saved(text) if text else None
            if entry:
                memory.add(entry, size)
        except ValueError as problem:
            cause = str(problem) if type(problem) is ValueError else "it does not fit the schema"
            if number == 1:
                raise UsageError(f"{path} is damaged: line 1 cannot be used, as {cause}") from None
            record = journal.record
            if record.ended is None and not line.endswith(b"\n"):
                break  # A power cut tears only the last line, and may pad it with NULs.
            record.damage = f"the record is damaged: line {number} cannot be used, as {cause}"
            record.in_flight.clear()  # Their ends may be in the part that was not read.
            return None
        if entry:
            each_entry(entry)
        sound_bytes += len(line)
    return sound_bytes


def _check_format(first: bytes, path: str) -> None:
    header = decode(first)
    if text_at(header, "format") != "releasecheck-record":
        if b'"releasecheck-record"' in first:
            raise UsageError(f"{path} is damaged: its first line is cut, garbled or longer than 1 MiB")
        what = "is empty" if not first else "is not a releasecheck record"
        raise UsageError(f"{path} {what}; a record is what `releasecheck run --record PATH` writes")
    version = count_at(header, "format_version") or 0
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{path} has record format {version}, written by releasecheck {text_at(header, 'tool_version')[:20]}; "
            f"this one reads up to format {FORMAT_VERSION}, so use a newer releasecheck"
        )
