"""The systemd journal, followed by cursor."""

import re
from collections.abc import Iterator

from releasecheck.board.kernel_log.dmesg import Snapshots
from releasecheck.board.kernel_log.program import printed_lines
from releasecheck.board.kernel_log.source import LogUnreadable, Source
from releasecheck.kernel.records import looks_like_kernel_log

_REMEDY = "join the group systemd-journal or adm"
_COMMAND = ["journalctl", "-k", "-q", "--no-pager", "-o", "json", "--show-cursor"]
_MAX_PAST_RECORDS = 20_000
_FLOOD_RECORDS = 100
_CURSOR = re.compile(rb'^-- cursor: ([!-~]+)|"__CURSOR" ?: ?"([!#-~]+)"', re.MULTILINE)
_MISSED = re.compile(rb"Missed \d+ kernel messages|/dev/kmsg buffer overrun")


class Journal(Source):
    name = "journal"
    lag_s = 0.1  # journald has been seen to store a record 55 ms after it was logged.

    def __init__(self) -> None:
        super().__init__()
        self._cursor: str | None = None
        self._snapshots: Snapshots | None = None

    def read(self) -> Iterator[bytes]:
        if self._cursor:
            yield from self._read_after(self._cursor)
            return
        blocks = printed_lines([*_COMMAND, "-n", str(_MAX_PAST_RECORDS)], _REMEDY)
        if self._snapshots:
            yield self._snapshots.added(blocks)
            return
        snapshots = Snapshots(self.losses)
        past = snapshots.added(blocks)
        self._note_cursor(past)
        if not self._cursor:
            # With no journal, or no right to the system's, journalctl prints nothing and exits with 0.
            if not looks_like_kernel_log(past):
                raise LogUnreadable(f"the journal shows no kernel records ({_REMEDY})")
            self._snapshots = snapshots
        yield past

    def _read_after(self, cursor: str) -> Iterator[bytes]:
        records = 0
        for block in printed_lines([*_COMMAND, "--after-cursor", cursor], _REMEDY):
            self._note_cursor(block)
            records += block.count(b"\n")
            yield block
        if records < _FLOOD_RECORDS:
            return
        # Only a flood makes journald fall behind, and it says so under its own name, which -k leaves out.
        # Not --after-cursor: that skips a record when the cursor's own does not match the filter.
        own_notes = ["journalctl", "-q", "--no-pager", "--cursor", cursor, "-t", "systemd-journald"]
        if [block for block in printed_lines(own_notes, _REMEDY) if _MISSED.search(block)]:
            self.losses.append("journald missed kernel messages (boot with a larger log_buf_len)")

    def _note_cursor(self, block: bytes) -> None:
        at = max(block.rfind(b"-- cursor: "), block.rfind(b'"__CURSOR"'))
        if at >= 0 and (found := _CURSOR.match(block, at)):
            self._cursor = (found[1] or found[2]).decode()
