"""Follows what a board sends, to tell what it is doing and when to give up on it. No I/O."""

from typing import Any, Literal

from releasecheck.fleet.job import Ending
from releasecheck.wire.loose_json import count_at, decode, dig, list_at, number_at, text_at

# In units of Ansible's connection timeout, which a user with a slow network or slow boards has raised.
_SILENCE, _OVERDUE, _COPYING = 6, 30, 360
# Judging a long soak takes a while, and writes nothing to the record.
_JUDGING_SHARE = 0.1

News = tuple[Literal["started", "failed"], str]
"""What a row did, and its name."""


class Watchdog:
    def __init__(self, now: float, timeout_s: float | None, time_limit_s: float | None) -> None:
        """`timeout_s` is None for a connection that brings nothing until its end."""
        self._timeout_s, self._time_limit_s = timeout_s, time_limit_s
        self._began_at = self._heard_at = now
        self._entry_at: float | None = None
        self._waits_s: dict[int | None, float] = {}
        """How long each open request may take. Under None, the wait for the server or a site check."""
        self._options: Any = None
        self._unended_line = b""

    def hear(self, now: float, record_part: bytes) -> list[News]:
        """A sign of life alone comes as no bytes."""
        news: list[News] = []
        self._heard_at = now
        *lines, self._unended_line = (self._unended_line + record_part).split(b"\n")
        for entry in map(decode, lines):
            self._entry_at = now
            match text_at(entry, "event"):
                case "run-started":
                    self._options = dig(entry, "options")
                    self._waits_s[None] = number_at(self._options, "ready_wait_s") or 0
                case "request-sent":
                    number = count_at(entry, "request", "number")
                    self._waits_s[number] = number_at(entry, "request", "timeout_s") or 0
                case "request-ended":
                    self._waits_s.pop(count_at(entry, "exchange", "request", "number"), None)
                case "row-started":
                    row = text_at(entry, "row")
                    checks = list_at(self._options, "policy", "checks")
                    timeouts_s = {text_at(check, "name"): number_at(check, "timeout_s") for check in checks}
                    self._waits_s[None] = timeouts_s.get(row) or 0
                    news.append(("started", row))
                case "row-judged" if text_at(entry, "result", "status") == "FAIL":
                    news.append(("failed", text_at(entry, "result", "name")))
        return news

    def reason_to_give_up(self, now: float) -> Ending | None:
        if self._time_limit_s and now - self._began_at > self._time_limit_s:
            return Ending(kind="time-limit", detail=f"{self._time_limit_s:g} s")
        if self._timeout_s is None:
            return None
        limit_s = _SILENCE * self._timeout_s
        if now - self._heard_at > limit_s:
            return Ending(kind="silent", detail=f"{limit_s:g} s")
        if self._entry_at is None:
            since, limit_s = self._began_at, _COPYING * self._timeout_s
        else:
            # A request that did not finish is followed by a watch on the log, before its end is recorded.
            settle_s = number_at(self._options, "settle_s") or 0
            since = self._entry_at + max(self._waits_s.values(), default=0) + settle_s
            limit_s = max(_OVERDUE * self._timeout_s, _JUDGING_SHARE * (self._entry_at - self._began_at))
        return Ending(kind="stuck", detail=f"{limit_s:.0f} s") if now - since > limit_s else None
