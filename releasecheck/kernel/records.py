"""One line, in any form that dmesg, journalctl, syslog or /dev/kmsg prints -> a record."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from releasecheck.evidence.kernel import KernelRecord
from releasecheck.kernel.lines import split_long_line
from releasecheck.kernel.signatures import NEEDLES
from releasecheck.npus import BY_DRIVER

_LEVELS = ("emerg", "alert", "crit", "err", "warn", "notice", "info", "debug")
_JOURNAL_NOTES = ("-- cursor: ", "-- No entries", "-- Boot ", "-- Reboot", "-- Logs begin", "-- Journal ")

_KMSG = re.compile(r"(\d{1,4}),\d+,(\d{1,18}),[^;\s]*;(.*)")
_KMSG_PROPERTY = re.compile(r" [A-Z_]+=\S*$")
_PRIORITY = re.compile(rf"<(\d{{1,3}})>|([a-z0-9]+) *:({'|'.join(_LEVELS)}) *: ")
_UPTIME = re.compile(r"\[ *(\d{1,10}\.\d{3,9})(?: *< *[\d.]+>)?\](?:\[ *[TC]\d+\])? ?")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_WALL_STAMP = re.compile(
    r"(?:\[(?P<bracketed>[^]]{0,30}\d\d:\d\d[^]]{0,20}| *\+\d+\.\d+)\]"
    rf"|(?P<iso>(?:\w{{2,4}} )?\d{{4}}-\d\d-\d\d[T ]{_CLOCK}(?:Z| ?[+-]\d\d:?\d\d| [A-Z]{{3,5}}(?= ))?)"
    rf"|(?P<syslog>(?:\w{{3}} )?\S{{2,12}} +\d\d? {_CLOCK}(?: \d{{4}}(?= ))?)"
    rf"|(?P<bare>{_CLOCK}|\d{{9,11}}\.\d+)) +"
)
_SYSLOG_TAG = re.compile(
    r"(?:(?P<host>[\w.-]+) )??(?:[a-z0-9]+\.(?P<level>[a-z]+) )?"
    r"(?P<tag>[A-Za-z_(/][\w./@()-]*)(?P<pid>\[\d+\])?: ?(?P<text>.*)"
)
_SHELL_COMMAND = re.compile(r"(?:^|[#$] |\| ?)(?:sudo )?(?:[ez]?grep|rg|awk|echo) ")


def parse_block(block: bytes) -> Iterator[KernelRecord]:
    """The records in lines that came through a LineBuffer."""
    for line in block.split(b"\n"):
        for piece in split_long_line(line):
            try:
                text = piece.decode()
            except UnicodeDecodeError:
                text = piece.decode("cp1252", "replace")
            if record := parse_line(text):
                yield record


def parse_line(line: str) -> KernelRecord | None:
    """None for a line that holds no message. A prefix that is not understood stays in the text."""
    if not line.strip() or _KMSG_PROPERTY.match(line) or line.startswith(_JOURNAL_NOTES):
        return None
    line = line.replace("\xa0", " ").strip()
    if line.startswith("{") and (record := _parse_json(line)):
        return record
    if kmsg := _KMSG.match(line):
        uptime_s = int(kmsg[2]) / 1e6
        record = KernelRecord(_unescape(kmsg[3]), None, uptime_s, f"{uptime_s:.6f}")
        return _with_priority(record, int(kmsg[1]))
    priority = _PRIORITY.match(line)
    if not priority:
        return _parse_stamped(line)
    record = _parse_stamped(line[priority.end() :])
    if priority[1]:
        return _with_priority(record, int(priority[1]))
    return replace(record, level=_LEVELS.index(priority[3]), from_kernel=priority[2] == "kern")


def _parse_stamped(line: str) -> KernelRecord:
    text, stamp, uptime_s, level, from_kernel = line, "", None, None, True
    wall = None
    if uptime := _UPTIME.match(text):
        text, stamp, uptime_s = text[uptime.end() :], uptime[1], float(uptime[1])
    elif wall := _WALL_STAMP.match(text):
        text, stamp = text[wall.end() :], wall[wall.lastgroup or 0].strip()

    if tagged := _SYSLOG_TAG.match(text):
        if tagged["tag"] == "kernel":
            text = tagged["text"]
            level = _LEVELS.index(tagged["level"]) if tagged["level"] in _LEVELS else None
        elif stamp and _names_a_program(tagged, syslog_stamp=bool(wall and wall["syslog"])):
            from_kernel = False

    # Syslog and terminal programs keep the kernel's own stamp, and a console may print it after a prompt.
    if from_kernel and uptime_s is None and (inner := _UPTIME.search(text)):
        # What comes before it is noise, or a message that lost its newline.
        if not any(needle in text[: inner.start()] for needle in NEEDLES):
            text = text[inner.end() :]
        stamp, uptime_s = stamp or inner[1], float(inner[1])
    if not stamp and _SHELL_COMMAND.search(text):
        from_kernel = False
    return KernelRecord(_unescape(text).replace("#011", "\t"), level, uptime_s, stamp, from_kernel)


def _names_a_program(tagged: re.Match[str], syslog_stamp: bool) -> bool:
    """Kernel messages also begin with "word word: ", and taking one for a program's would hide a fault."""
    # A board may be named after its NPU's driver, but no device has a pid.
    is_a_drivers = not tagged["pid"] and (tagged["host"] in BY_DRIVER or tagged["tag"] in BY_DRIVER)
    if not tagged["host"] or is_a_drivers:
        return False
    if tagged["text"].startswith(("segfault at", "unhandled ", "Oops")):
        return False
    if _UPTIME.match(tagged["text"]):  # A program that passes a console's output on.
        return False
    return syslog_stamp or bool(tagged["pid"]) or tagged["tag"] == "unknown"


def _with_priority(record: KernelRecord, priority: int) -> KernelRecord:
    facility, level = divmod(priority, 8)
    return KernelRecord(record.text, level, record.uptime_s, record.stamp, facility == 0)


def _unescape(text: str) -> str:
    if "\\x" not in text:
        return text
    raw = re.sub(
        rb"\\x([0-9a-f]{2})", lambda found: bytes.fromhex(found[1].decode()), text.encode(errors="replace")
    )
    return raw.decode(errors="replace")


def _parse_json(line: str) -> KernelRecord | None:
    """A record of `journalctl -o json` or `dmesg --json`. None leaves the line to be read as text."""
    try:
        fields = json.loads(line)
        message = fields["MESSAGE"] if "MESSAGE" in fields else fields["msg"]
        if isinstance(message, list):  # The journal's form for a message that is not printable UTF-8.
            message = bytes(message).decode(errors="replace")
        if not isinstance(message, str):
            return None
        message = message.encode(errors="replace").decode()  # JSON can spell a lone surrogate.
        return _journal_record(message, fields) if "MESSAGE" in fields else _dmesg_record(message, fields)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None


def _journal_record(message: str, fields: dict[str, Any]) -> KernelRecord:
    micros = fields.get("_SOURCE_MONOTONIC_TIMESTAMP") or fields.get("__MONOTONIC_TIMESTAMP")
    uptime_s = int(micros) / 1e6 if micros else None
    return KernelRecord(
        message,
        int(fields["PRIORITY"]) % 8 if "PRIORITY" in fields else None,
        uptime_s,
        "" if uptime_s is None else f"{uptime_s:.6f}",
        str(fields.get("SYSLOG_FACILITY", "0")) == "0" and fields.get("_TRANSPORT", "kernel") == "kernel",
    )


def _dmesg_record(message: str, fields: dict[str, Any]) -> KernelRecord:
    time, priority = fields.get("time"), fields.get("pri")
    record = KernelRecord(_unescape(message))
    if isinstance(time, int | float) and 0 <= time < 1e12:
        record = replace(record, uptime_s=float(time), stamp=f"{time:.6f}")
    if isinstance(priority, int):
        return _with_priority(record, priority)
    level = _LEVELS.index(priority) if priority in _LEVELS else None
    return replace(record, level=level, from_kernel=fields.get("fac", "kern") == "kern")
