"""The systemd journal, followed by cursor."""

import re
from collections.abc import Iterator
from contextlib import suppress

from releasecheck.board.kernel_log.dmesg import RingBuffer
from releasecheck.board.kernel_log.journald import Journald
from releasecheck.board.kernel_log.program import ProgramFailed, printed, printed_lines
from releasecheck.board.kernel_log.source import LogUnreadable, Past, cut
from releasecheck.kernel.recognise import looks_like_kernel_log
from releasecheck.kernel.records import parse_block

_REMEDY = "join the group systemd-journal or adm"
_NO_RECORDS = f"the journal shows no kernel records ({_REMEDY})"
_FELL_BEHIND = "journald missed kernel messages (boot with a larger log_buf_len)"
_COMMAND = ["journalctl", "-k", "-q", "--no-pager", "-o", "json", "--show-cursor"]
_MAX_PAST_RECORDS = 20_000
_FLOOD_RECORDS = 100
_CURSOR_LINE = b"-- cursor: "
_CURSOR = re.compile(rb'^-- cursor: ([!-~]+)|"__CURSOR" ?: ?"([!#-~]+)"', re.MULTILINE)
_MISSED = re.compile(rb"Missed \d+ kernel messages|/dev/kmsg buffer overrun")


class Journal(RingBuffer):
    """A journalctl that gives no cursor is read as dmesg is."""

    name = kind = "journal"
    lag_s = 0.1  # journald has been seen to store a record 55 ms after it was logged.
    unproven: str | None = _NO_RECORDS

    def __init__(self) -> None:
        super().__init__()
        self._cursor: str | None = None
        self._journald = Journald()

    def read(self) -> Iterator[bytes]:
        cursor, records = self._cursor, 0
        for block in self._read_after(cursor) if cursor else [self._read_whole()]:
            self._note_cursor(block)
            records += block.count(b"\n")
            if self.unproven and any(record.from_kernel for record in parse_block(block)):
                self.unproven = None
            yield block
        # Only a flood makes journald fall behind.
        if cursor and records >= _FLOOD_RECORDS and _MISSED.search(_notes_of_journald(cursor)):
            self.losses.append(_FELL_BEHIND)
        state = self._journald.state() or self._state_by_last_note()
        if state != "running":
            raise LogUnreadable(f"journald is {state}, so the journal gets no new records (restart it)")

    def resume(self, place: str) -> Past:
        lines = _records(b"".join(self.read()))
        if not self._cursor:
            return self._cut_at_digest(lines, place)
        if place == self._cursor:
            return cut(lines, len(lines))
        old = 0
        with suppress(ProgramFailed):
            old = self._count_up_to(place, lines)
            if old > 0 and _MISSED.search(_notes_of_journald(place)):
                return cut(lines, old, _FELL_BEHIND)
        if old > 0:
            return cut(lines, old)
        gap = f"the journal was vacuumed, or has gained over {_MAX_PAST_RECORDS:,} kernel records"
        return cut(lines, len(lines), gap)

    def _count_up_to(self, cursor: str, lines: list[bytes]) -> int:
        """How many lines there are up to the cursor's own. With that one gone, others may be too: 0."""
        if any(b'"__CURSOR"' in line for line in lines):
            own = f'"{cursor}"'.encode()
            return next((number for number, line in enumerate(lines, 1) if own in line), 0)
        later = _records(b"".join(self._read_after(cursor)))
        return len(lines) - len(later) if later else 0

    def _read_whole(self) -> bytes:
        printing = printed([*_COMMAND, "-n", str(_MAX_PAST_RECORDS)], _REMEDY)
        # With no journal, or no right to the system's, journalctl prints nothing and exits with 0.
        if not _CURSOR.search(printing) and not looks_like_kernel_log(printing):
            raise LogUnreadable(_NO_RECORDS)
        return self._added_by(printing)

    def _read_after(self, cursor: str) -> Iterator[bytes]:
        return printed_lines([*_COMMAND, "--after-cursor", cursor], _REMEDY)

    def _note_cursor(self, block: bytes) -> None:
        at = max(block.rfind(_CURSOR_LINE), block.rfind(b'"__CURSOR"'))
        if at >= 0 and (found := _CURSOR.match(block, at)):
            self._cursor = self.place = (found[1] or found[2]).decode()

    def _state_by_last_note(self) -> str:
        """Where journald is out of sight, as from a container, an orderly end still leaves a last word."""
        with suppress(ProgramFailed):
            notes = _notes_of_journald(self._cursor).splitlines() if self._cursor else []
            if notes and b"Journal stopped" in notes[-1]:
                return "stopped"
        return "running"


def _records(printing: bytes) -> list[bytes]:
    return [line for line in printing.splitlines(keepends=True) if not line.startswith(_CURSOR_LINE)]


def _notes_of_journald(cursor: str) -> bytes:
    """What journald says under its own name, which -k leaves out."""
    # Not --after-cursor: that skips a record when the cursor's own does not match the filter.
    return printed(["journalctl", "-q", "--no-pager", "--cursor", cursor, "-t", "systemd-journald"], _REMEDY)
