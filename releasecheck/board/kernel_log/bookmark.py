"""Where a reading of the log ended, and what was logged after that."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from releasecheck.board.files import read_text
from releasecheck.board.kernel_log.source import Past, Source, cut
from releasecheck.kernel.records import parse_block

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_FORM = re.compile(r"([a-z]+)\|([0-9a-f]{0,8})\|(\d{1,13}\.\d{6}|inf)\|([!-~]{0,400})", re.ASCII)
_DISORDER_S = 1.0  # Lines from two CPUs can be stored a little out of order.


class Bookmark(NamedTuple):
    kind: str
    boot: str
    """Empty for a file, which outlives a boot and may be another machine's."""
    uptime_s: float
    """Of the last line that was read. Infinite if no line had one."""
    place: str

    def __str__(self) -> str:
        return f"{self.kind}|{self.boot}|{self.uptime_s:.6f}|{self.place}"


def boot_of(source: Source) -> str:
    if source.kind in ("file", "none"):
        return ""
    return (read_text(BOOT_ID) or "")[:8]


def resume(source: Source, text: str) -> Past:
    """The source's first reading, cut at a bookmark. It comes from a record, so it may be anything."""
    found = _FORM.fullmatch(text)
    if not found:
        return Past(list(source.read()), [], "the record does not say where the log was read to")
    mark, boot = Bookmark(found[1], found[2], float(found[3]), found[4]), boot_of(source)
    if mark.boot and boot and mark.boot != boot:
        return Past([], list(source.read()), "the board was rebooted, and the end of the earlier log is gone")
    if mark.kind != source.kind:
        gap = f"the log came from another source ({mark.kind}, now {source.kind}; keep the same --kernel-log)"
        past = Past(list(source.read()), [], gap)
    elif mark.kind == "kmsg" and not (mark.boot and boot):
        past = Past(list(source.read()), [], f"{BOOT_ID} cannot be read, so a reboot cannot be ruled out")
    else:
        past = source.resume(mark.place)
    if past.gap and not any(past.after):
        lines = b"".join(past.before).splitlines(keepends=True)
        return cut(lines, _first_later_line(lines, mark.uptime_s), past.gap)
    return past


def _first_later_line(lines: list[bytes], uptime_s: float) -> int:
    """Where the place is lost, time still tells: the log's last boot is new from that uptime on."""
    first, following_s = len(lines), math.inf
    for index in reversed(range(len(lines))):
        line_s = uptime_of(lines[index])
        if line_s is None:
            continue
        if line_s <= uptime_s or line_s > following_s + _DISORDER_S:
            break
        first, following_s = index, line_s
    return first


def uptime_of(block: bytes) -> float | None:
    """The last uptime in the last few lines."""
    for line in reversed(block.rsplit(b"\n", 4)[-4:]):
        for record in parse_block(line):
            if record.uptime_s is not None:
                return round(record.uptime_s, 6)
    return None
