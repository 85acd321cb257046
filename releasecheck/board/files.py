"""Reading sysfs and /proc, where any file may be missing, closed to us, or gone by the time it is opened."""

import os
from pathlib import Path


def read_text(path: Path) -> str | None:
    try:
        with path.open("rb", buffering=0) as file:
            return file.readall().decode("utf-8", "replace").strip()
    except OSError:
        return None


def read_int(path: Path, base: int = 10) -> int | None:
    try:
        return int(read_text(path) or "", base)
    except ValueError:
        return None


def read_pairs(path: Path) -> dict[str, str]:
    """A file of `key: value` lines."""
    lines = (line.partition(":") for line in (read_text(path) or "").splitlines())
    return {key: value.strip() for key, _, value in lines}


def read_link(path: Path) -> str | None:
    try:
        return os.readlink(path)  # noqa: PTH115 (the target need not be a path)
    except OSError:
        return None


def list_folder(path: Path) -> list[Path]:
    try:
        return sorted(path.iterdir())
    except OSError:
        return []
