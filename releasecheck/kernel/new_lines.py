"""Lines of an NPU's driver that no signature knows: how grave they look, and how a site allows one."""

from collections.abc import Iterable
from enum import IntEnum

from releasecheck.evidence.kernel import KernelRecord
from releasecheck.kernel.origin import regex

KIND = "npu-error"

_ERROR_LEVEL = 3
_COMPLAINT = r"(?i)\b(fail(ed|ure)?|error|fatal|timed out|timeout waiting|unable to|can.t|can ?not|could not|invalid)\b"
# DRM marks every error, and dynamic debugging puts the module, function and line number first.
_SURELY_NO_ERROR = r"\[drm[]:]|^\w+:\w+:\d+: "
_HANG = (
    r"(?i)\b(timed? ?out|hang|hung|stuck|fatal|crash(ed)?|unrecoverable|unresponsive)\b"
    r"|not respond|[ =]-(62|110)\b"  # ETIME and ETIMEDOUT
)

_MOST_PATTERNS, _MOST_PIECES = 5, 48
# Each piece of a line, with what stands for it in a pattern. An error code and a word stand for themselves.
_PIECE = (
    r"(?P<address>[0-9a-f]+(?:[:.][0-9a-f]+){3}\b|[0-9a-f]{6,}\.[a-z]+\b)|(?P<code>(?<=[ =])-\d+\b)"
    r"|(?P<number>0x[0-9a-fA-F]+|[0-9a-f]{8,}\b|\d[0-9a-f]*\b|\d+)|(?P<word>[A-Za-z_]+(?:\d+[A-Za-z_]+)*)"
    r"|(?P<gap>\s\s+|[^\S ])|(?P<special>[][\\.^$*+?{}()|])|(?P<plain>[ -&(-~])|(?P<other>.)"
)
_STANDS_FOR = {"address": r"\S+", "number": r"\w+", "gap": r"\s+", "other": "."}


class Gravity(IntEnum):
    NONE = 0
    COMPLAINT = 1
    """It speaks of a failure, below the level of an error."""
    ERROR = 2
    HANG = 3
    """An error that speaks of a hang, a timeout or a crash. No healthy boot prints one."""


def gravity_of(record: KernelRecord) -> Gravity:
    text = record.text
    complains = regex(_COMPLAINT).search(text) is not None
    if "*ERROR*" in text:
        is_error = True
    elif record.level is not None:
        is_error = record.level <= _ERROR_LEVEL
    else:
        # A serial console and most saved forms drop the level, and then only the words are left to go by.
        is_error = complains and not regex(_SURELY_NO_ERROR).search(text)
    if is_error:
        return Gravity.HANG if regex(_HANG).search(text) else Gravity.ERROR
    return Gravity.COMPLAINT if complains else Gravity.NONE


def allowing_entry(lines: Iterable[str]) -> str:
    """The line of a config that passes over these, whatever their addresses and counts."""
    patterns = list(dict.fromkeys(map(_pattern_for, lines)))[:_MOST_PATTERNS]
    return "kernel_ignore = [" + ", ".join(f"'{pattern}'" for pattern in patterns) + "]"


def _pattern_for(text: str) -> str:
    """It holds no quote, control character or run of spaces, so it comes whole through a report and TOML."""
    pieces = []
    for found in list(regex(_PIECE).finditer(text.strip()))[:_MOST_PIECES]:
        piece = _STANDS_FOR.get(found.lastgroup or "", found[0])
        if found.lastgroup == "special":
            piece = "\\" + piece
        elif found.lastgroup == "code":
            piece += r"\b"
        pieces.append(piece)
    return "".join(pieces)
