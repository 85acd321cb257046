"""Reads the files and folders that --scenario names."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from releasecheck.errors import UsageError
from releasecheck.scenario.reading import from_text
from releasecheck.scenario.steps import Scenario
from releasecheck.scenario.verdict import name_for
from releasecheck.text.encoding import decode_text

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_LARGEST_BYTES = 16 * 2**20


def read_scenarios(paths: Iterable[str]) -> dict[str, Scenario]:
    """By the names of their rows."""
    files: dict[str, Path] = {}
    for file in (file for path in paths for file in _files_at(Path(path))):
        name = name_for(file.stem)
        other = files.setdefault(name, file)
        if os.path.realpath(other) != os.path.realpath(file):
            raise UsageError(f"--scenario: {other} and {file} would both be the row {name}; rename one")
    return {name: read_scenario(file) for name, file in files.items()}


def read_scenario(file: Path) -> Scenario:
    try:
        with file.open("rb") as opened:
            data = opened.read(_LARGEST_BYTES + 1)
    except OSError as problem:
        raise UsageError(f"cannot read the scenario {file}: {problem.strerror}") from None
    if len(data) > _LARGEST_BYTES:
        raise UsageError(f"{file} is larger than a scenario's limit of {_LARGEST_BYTES >> 20} MiB")
    try:
        return from_text(decode_text(data), str(file))
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        raise UsageError(f"{file}: line {line} is not UTF-8; save the file as UTF-8") from None


def _files_at(path: Path) -> Iterator[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (never raises)
        yield path
        return
    try:
        visible = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    except OSError as problem:
        raise UsageError(f"--scenario: cannot read the folder {path}: {problem.strerror}") from None
    files = [file for file in visible if file.suffix.lower() in _SUFFIXES and not file.is_dir()]
    if not files:
        raise UsageError(f"--scenario: there is no .json or .jsonl file in the folder {path}")
    yield from files
