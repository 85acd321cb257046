"""The files beside a config that its site checks use. Without them, every board would fail those checks."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from releasecheck.errors import UsageError
from releasecheck.evidence.policy import Policy
from releasecheck.evidence.site import SiteCheck
from releasecheck.text.sums_list import read_sums

_LONGEST_LIST_BYTES = 32 * 2**20


def files_beside(policy: Policy) -> list[str]:
    """By their paths from the config's folder."""
    found: set[str] = set()
    for check in policy.checks:
        try:
            found.update(_used_by(check, Path(policy.folder)))
        except UsageError as problem:
            raise UsageError(f"--config: in a fleet, the check {check.name} {problem}") from None
    return sorted(found)


def _used_by(check: SiteCheck, folder: Path) -> Iterator[str]:
    # To look at a copy from this machine would say nothing about the board.
    if check.file and _is_relative(check.file):
        raise UsageError(f"needs the absolute path of {check.file} on the boards")
    names = [word for word in _words(check.command or ()) if os.path.isfile(folder / word)]  # noqa: PTH113 (never raises)
    if check.sha256sums and _is_relative(check.sha256sums):
        _refuse_relative_entries(folder, check.sha256sums)
        names.append(check.sha256sums)
    for name in filter(_is_relative, names):
        if ".." in Path(name).parts:
            raise UsageError(f"cannot take {name} along to the boards: move it under the config's folder")
        yield str(Path(name))


def _refuse_relative_entries(folder: Path, name: str) -> None:
    try:
        with (folder / name).open("rb") as file:
            lines = read_sums(file.read(_LONGEST_LIST_BYTES))
    except OSError as problem:
        raise UsageError(f"cannot take {name} along to the boards: {problem.strerror}") from None
    for line in lines:
        if isinstance(line, tuple) and not line[0].startswith("/"):
            raise UsageError(f"needs absolute paths on the boards in {name}, which lists {line[0][:200]}")


def _words(command: tuple[str, ...]) -> Iterator[str]:
    """Each may be a line for a shell."""
    for line in command:
        yield from (line, *re.split(r"""[\s;&|<>()`'"=]+""", line))
        with suppress(ValueError):
            yield from shlex.split(line)


def _is_relative(path: str) -> bool:
    return not path.startswith(("/", "~"))
