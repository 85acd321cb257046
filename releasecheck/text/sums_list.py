"""Reads what sha256sum writes: plain, --binary, --tag or --zero, with or without escaped names."""

import re
from collections.abc import Iterator

from releasecheck.text.encoding import decode_text

_SUM = r"(?P<sum>[0-9a-fA-F]{64})"
_FORMS = (
    re.compile(rf"{_SUM}[ \t][ *]?(?P<name>.+)", re.DOTALL),
    re.compile(rf"SHA(?:2-)?256 ?\((?P<name>.+)\) ?= {_SUM}\s*", re.DOTALL),
)
_ESCAPES = {"\\\\": "\\", "\\n": "\n", "\\r": "\r"}


def read_sums(data: bytes) -> Iterator[tuple[str, str] | int]:
    """Each entry's name and sum, or the number of a line that is none."""
    try:
        text = decode_text(data, "surrogateescape")  # A file's name need not be UTF-8.
    except UnicodeDecodeError:
        text = decode_text(data, "replace")
    lines = text.split("\0") if "\0" in text else re.split(r"\r\n?|\n", text)
    for number, whole in enumerate(lines, 1):
        line = whole.lstrip()
        if not line or line.startswith("#"):
            continue
        found = next(filter(None, (form.fullmatch(line.removeprefix("\\")) for form in _FORMS)), None)
        if found is None:
            yield number
            continue
        name = found["name"]
        if line.startswith("\\"):
            name = re.sub(r"\\[\\nr]", lambda escape: _ESCAPES[escape[0]], name)
        yield name, found["sum"].lower()
