"""Opens a saved record, whole or as far as it can be trusted."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from releasecheck.engine.journal import Journal
from releasecheck.errors import UsageError
from releasecheck.evidence.entries import FORMAT_VERSION
from releasecheck.wire.loose_json import count_at, decode, text_at

_LONGEST_FIRST_LINE = 2**20
_LONGEST_LINE = 64 * 2**20


@dataclass(frozen=True)
class Saved:
    journal: Journal
    sound_bytes: int | None
    """Where a resumed run can go on writing; None if it cannot."""


@contextmanager
def open_record(path: str) -> Iterator[Saved]:
    """Raises UsageError for a file that is no record of ours. Later damage is noted in `record.damage`."""
    with closing(Journal()) as journal:
        try:
            with ExitStack() as stack:
                file = stack.enter_context(Path(path).open("rb"))
                packed = file.peek(2).startswith(b"\x1f\x8b")
                sound_bytes = _read(stack.enter_context(gzip.open(file)) if packed else file, journal, path)
        except (OSError, EOFError, zlib.error) as problem:
            raise UsageError(f"cannot read {path}: {getattr(problem, 'strerror', None) or problem}") from None
        yield Saved(journal, None if packed else sound_bytes)


def _read(file: BufferedIOBase, journal: Journal, path: str) -> int | None:
    first = file.readline(_LONGEST_FIRST_LINE)
    _check_format(first, path)
    try:
        journal.add_saved(first.removeprefix(codecs.BOM_UTF8).strip())
    except ValueError as problem:
        raise UsageError(f"{path} is damaged: line 1 cannot be used, as {_cause(problem)}") from None
    record, sound_bytes, ends_in_newline = journal.record, len(first), first.endswith(b"\n")
    for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 2):
        try:
            if line.strip():
                journal.add_saved(line.strip())
        except ValueError as problem:
            # A power cut tears only the last line, and may pad it with NULs.
            if record.ended is None and not line.endswith(b"\n") and len(line) < _LONGEST_LINE:
                break
            record.damage = f"the record is damaged: line {number} cannot be used, as {_cause(problem)}"
            # Its end may be in the part that was not read.
            record.in_flight.clear()
            return None
        sound_bytes, ends_in_newline = sound_bytes + len(line), line.endswith(b"\n")
    journal.owes_newline = not ends_in_newline
    return sound_bytes


def _check_format(first: bytes, path: str) -> None:
    header = decode(first)
    if text_at(header, "format") != "releasecheck-record":
        if b'"releasecheck-record"' in first:
            raise UsageError(f"{path} is damaged: its first line is cut or garbled")
        what = "is empty" if not first else "is not a releasecheck record"
        raise UsageError(f"{path} {what}; a record is what `releasecheck run --record PATH` writes")
    version = count_at(header, "format_version") or 0
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{path} has record format {version}, written by releasecheck {text_at(header, 'tool_version')[:20]}; "
            f"this one reads up to format {FORMAT_VERSION}, so use a newer releasecheck"
        )


def _cause(problem: ValueError) -> str:
    return str(problem) if type(problem) is ValueError else "it does not fit the schema"
