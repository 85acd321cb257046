"""Whether some bytes are a kernel log at all. A clean scan of anything else proves nothing."""

import re

from releasecheck.kernel.records import parse_block
from releasecheck.npus import VENDORS

HEAD_BYTES = 512
"""Enough of a file's beginning to tell its format."""

# These hold a log's words, or hide them, without being one. No mark is short enough for serial noise to be it.
_BINARY_FORMATS = {
    rb"\x1f\x8b\x08": "compressed with gzip",
    rb"\xfd7zXZ\0": "compressed with xz",
    rb"BZh\d": "compressed with bzip2",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\x04\x22\x4d\x18": "compressed with lz4",
    rb"LPKSHHRH": "a binary journal file",
    rb"PK\x03\x04": "a zip archive",
    rb"(?s).{257}ustar": "a tar archive",
    rb"\x7fELF": "a binary program",
    rb"%PDF": "a binary PDF file",
}

_CLOCK = rb"\d\d:\d\d:\d\d"
# Each asks for too many exact bytes for random ones to fit it.
_KERNEL_LINES = (
    # The kernel's own stamp, or a driver with its PCI address. A prompt or noise may come before them.
    rb"(?:(?>.*[^ -~\n]))??.{0,80}"
    rb"(?:\[[ +]*\d{1,9}\.\d{6}[] ]|[\w-] [0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d: )",
    # syslog and journalctl: a time, perhaps a zone, host and level, and the tag.
    rb"(?:.{0,40}(?:%s|\d\.\d{6})\S* (?:[\w.-]+ ){0,3})?kernel: " % _CLOCK,
    rb'\{.*(?:"(?:_TRANSPORT|SYSLOG_IDENTIFIER)" ?: ?"kernel"|"pri": *\d)',
    # /dev/kmsg, and dmesg with -r, -x, -T, -H and an ISO time. Web servers put a [level] after such a time.
    rb"\d+,\d+,\d+,[-c+][^;\n]*;|<\d>[ -~]{16}|kern *:\w+ *: ",
    rb"\[\w+ \w+ +\d+ %s \d{4}\] (?!\[(?!drm)[a-z:]+\])|\[\w{3}\d\d \d\d:\d\d\] " % _CLOCK,
    rb"\d{4}-\d\d-\d\dT%s,\d{6}[+-]" % _CLOCK,
    # With no prefix, only the wording tells.
    rb"(?:[\d:.]+ +)?(?:Linux version \d|\[drm[]:]|(?:ACPI|audit|usb [\d.-]+): |EXT4-fs )",
    rb"(?:[\d:.]+ +)?(?=\w+: )\w*(?:%s)" % "|".join(vendor.mention for vendor in VENDORS).encode(),
)
# The rest of the line must be text: a binary file may hold a message among its other bytes.
_KERNEL_LINE = re.compile(rb"^(?>%s)[^\x01-\x06\x0e-\x1a\n]*+$" % b"|".join(_KERNEL_LINES), re.MULTILINE)


def binary_format(head: bytes) -> str | None:
    return next((what for mark, what in _BINARY_FORMATS.items() if re.match(mark, head)), None)


def looks_like_kernel_log(block: bytes) -> bool:
    """Whether lines that came through a LineBuffer include one that the kernel wrote."""
    candidates = (found[0] for found in _KERNEL_LINE.finditer(block))
    return any(record.from_kernel for line in candidates for record in parse_block(line))
