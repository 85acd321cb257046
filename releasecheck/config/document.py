"""The file's bytes as TOML tables."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Container, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from releasecheck.errors import UsageError
from releasecheck.text.encoding import decode_text

# It goes into the first line of the record.
_LONGEST_BYTES = 128 * 2**10
_HINTS = {
    "Unescaped '\\'": "Put text with a backslash in single quotes",
    "Invalid value": "Text needs plain quotes around it, and true and false are in lower case",
    "Expected newline": "Text, such as a version, needs quotes around it",
    "Cannot declare": "A table that is repeated takes two brackets, as in [[waiver]]",
    "Cannot overwrite": "A key stands once in a table; for several values give a list",
}


def read_document(path: str) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_LONGEST_BYTES + 1)
    except OSError as problem:
        raise UsageError(f"--config: cannot read {path}: {problem.strerror}") from None
    if len(data) > _LONGEST_BYTES:
        raise UsageError(f"{path} is longer than a config's limit of {_LONGEST_BYTES >> 10} KiB")
    try:
        text = re.sub(r"\r\n?", "\n", decode_text(data))
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    try:
        # As a float, the version 6.10 would be 6.1.
        return tomllib.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError) as problem:
        raise UsageError(f"{path} is not valid TOML: {problem}{_hint(str(problem), text)}") from None


def _hint(complaint: str, text: str) -> str:
    # Text from a web page or a word processor has spaces and quotes that look like plain ones.
    if place := re.search(r"line (\d+), column (\d+)\)$", complaint):
        line, column = text.split("\n")[int(place[1]) - 1], int(place[2])
        character = line[column - 1 : column]
        if not character.isascii():
            name = unicodedata.name(character, "unnamed")
            return (
                f". The character there is U+{ord(character):04X}, {name}; outside quotes, type plain ASCII."
            )
    return "".join(f". {hint}." for words, hint in _HINTS.items() if complaint.startswith(words))


def folder_of(config: str) -> Path:
    # A pipe, as from <(...), lies in no folder of its own.
    in_a_folder = Path(config).is_file() and not config.startswith(("/dev/stdin", "/dev/fd/", "/proc/"))
    return Path(config).absolute().parent if in_a_folder else Path.cwd()


def path_from(folder: Path, path: str) -> str:
    return path if path == "-" else str(folder / os.path.expanduser(path))  # noqa: PTH111 (never raises)


def paths_in(config: str, keys: Container[str]) -> Iterator[str]:
    """The files that these keys name, even if the rest of the config is broken. A pipe is left for its real reader."""
    with suppress(OSError, ValueError):
        if not Path(config).is_file():
            return
        with Path(config).open("rb") as file:
            lines = decode_text(file.read(_LONGEST_BYTES), "replace").splitlines()
        for line in lines:
            with suppress(ValueError, RecursionError):
                named = (value for key, value in tomllib.loads(line).items() if key in keys)
                yield from (path_from(folder_of(config), value) for value in named if isinstance(value, str))
