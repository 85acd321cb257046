"""Whether journald is at work. journalctl cannot tell: it only reads the files that journald wrote.

Nothing is sent to journald, because a message would start it again and be stored.
"""

from pathlib import Path

from releasecheck.board.files import list_folder, read_pairs, read_text

ROOT = Path("/")


class Journald:
    def __init__(self) -> None:
        self._process: Path | None = None
        """Its folder in /proc, when it was last seen."""

    def state(self) -> str | None:
        """`running`, `stopped` or `frozen`. None if its process cannot be seen from here."""
        if self._process and _is_journald(self._process):
            return "frozen" if _is_frozen(self._process) else "running"
        if not (ROOT / "run/systemd/journal").exists():
            return None
        processes = (entry for entry in list_folder(ROOT / "proc") if entry.name.isdecimal())
        if found := next(filter(_is_journald, processes), None):
            self._process = found
            return "frozen" if _is_frozen(found) else "running"
        return "stopped" if self._process or _system_is_in_sight() else None


def _is_journald(process: Path) -> bool:
    status = read_pairs(process / "status")
    if status.get("Name") != "systemd-journal" or status.get("State", "").startswith("Z"):
        return False
    # Those of containers and of log namespaces have the same name, and do not read the kernel's log.
    in_container = len(status.get("NSpid", "").split()) > 1
    has_namespace = "\0" in (read_text(process / "cmdline") or "").rstrip("\0")
    return not in_container and not has_namespace


def _is_frozen(process: Path) -> bool:
    """By a signal or a debugger, or with its cgroup."""
    if read_pairs(process / "status").get("State", "").startswith(("T", "t")):
        return True
    cgroup = read_pairs(process / "cgroup").get("0", "").lstrip(":/")
    return "frozen 1" in (read_text(ROOT / "sys/fs/cgroup" / cgroup / "cgroup.events") or "")


def _system_is_in_sight() -> bool:
    """In a container, or where /proc hides other users' processes, it is not."""
    return read_text(ROOT / "proc/1/comm") == "systemd" or read_text(ROOT / "proc/2/comm") == "kthreadd"
