"""The file's bytes as TOML tables."""

import json
import re
import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Any

from releasecheck.errors import UsageError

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
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    try:
        # As a float, the version 6.10 would be 6.1.
        return tomllib.loads(re.sub(r"\r\n?", "\n", text), parse_float=Decimal)
    except (ValueError, RecursionError) as problem:
        hint = "".join(f". {hint}." for words, hint in _HINTS.items() if str(problem).startswith(words))
        raise UsageError(f"{path} is not valid TOML: {problem}{hint}") from None
