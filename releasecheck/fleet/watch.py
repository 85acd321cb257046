"""Follows what a board sends, to tell what it is doing and when to give up on it. No I/O."""

from collections.abc import Iterator
from typing import Literal

from releasecheck.fleet.job import Ending
from releasecheck.wire.loose_json import decode, number_at, text_at

# In units of Ansible's connection timeout, which a user with a slow network or slow boards has raised.
_SILENCE, _OVERDUE, _COPYING = 6, 30, 360
# Judging a long soak takes a while, and writes nothing to the record.
_JUDGING_SHARE = 0.1
_READ = tuple(b'{"event":"%s"' % e for e in (b"run-started", b"request-sent", b"row-started", b"row-judged"))


class Watch:
    def __init__(self, now: float, timeout_s: float | None, time_limit_s: float | None) -> None:
        """`timeout_s` is None for a connection that brings nothing until its end."""
        self._timeout_s, self._time_limit_s = timeout_s, time_limit_s
        self._began_at = self._heard_at = now
        self._due_at: float | None = None
        """When all that the gate has said it would wait for is over."""
        self._unended_line = b""

    def hear(self, now: float, record_part: bytes) -> Iterator[tuple[Literal["started", "failed"], str]]:
        """Gives the news about rows. A sign of life alone comes as no bytes."""
        self._heard_at = now
        *lines, self._unended_line = (self._unended_line + record_part).split(b"\n")
        for line in lines:
            entry = decode(line) if line.startswith(_READ) else None
            wait_s = number_at(entry, "request", "timeout_s") or number_at(entry, "options", "ready_wait_s")
            self._due_at = max(self._due_at or now, now + (wait_s or 0))
            if text_at(entry, "event") == "row-started":
                yield "started", text_at(entry, "row")
            elif text_at(entry, "result", "status") == "FAIL":
                yield "failed", text_at(entry, "result", "name")

    def reason_to_give_up(self, now: float) -> Ending | None:
        if self._time_limit_s and now - self._began_at > self._time_limit_s:
            return Ending(kind="time-limit", detail=f"{self._time_limit_s:g} s")
        if self._timeout_s is None:
            return None
        if now - self._heard_at > (limit_s := _SILENCE * self._timeout_s):
            return Ending(kind="silent", detail=f"{limit_s:g} s")
        if self._due_at is None:
            since, limit_s = self._began_at, _COPYING * self._timeout_s
        else:
            since = self._due_at
            limit_s = max(_OVERDUE * self._timeout_s, _JUDGING_SHARE * (since - self._began_at))
        return Ending(kind="stuck", detail=f"{limit_s:.0f} s") if now - since > limit_s else None
