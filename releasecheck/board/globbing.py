"""A shell's globs. Python's own pass over a folder that they may not read, and a bad file in it would go unseen."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

_WILDCARD = re.compile(r"[*?]|\[.+\]")


def is_glob(folder: Path, pattern: Path) -> bool:
    """A file that has this very name is meant, as it was before there were globs."""
    return bool(_WILDCARD.search(str(pattern))) and not os.path.lexists(folder / pattern)


def matches(folder: Path, parts: tuple[str, ...]) -> Iterator[tuple[Path, OSError | None]]:
    """In order of their names. A path that comes with an error is one that could not be looked into."""
    try:
        if not parts:
            folder.lstat()
            yield folder, None
            return
        names = _names(folder, parts[0])
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as problem:
        yield folder, problem
        return
    for name in names:
        yield from matches(folder / name, parts[1:])


def _names(folder: Path, pattern: str) -> list[str]:
    if not _WILDCARD.search(pattern):
        return [pattern]
    names = (path.name for path in folder.iterdir() if fnmatchcase(path.name, pattern))
    return sorted(name for name in names if pattern.startswith(".") or not name.startswith("."))
