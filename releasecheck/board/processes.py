"""The backend as /proc shows it."""

import os
import re
from dataclasses import replace
from pathlib import Path

from releasecheck.board.files import list_folder, read_link, read_text
from releasecheck.evidence.exchange import Sample

_BACKEND_NAME = re.compile(r"flm|llama|ryzenai|ollama")
_LISTENING = "0A"
_MOST_PROCESSES = 64


class Processes:
    def __init__(self, root: Path) -> None:
        self._proc = root / "proc"

    def listener(self, port: int) -> int | None:
        """The process that listens on a port; None if it is another user's."""
        sockets = {
            f"socket:[{row[9]}]"
            for table in ("tcp", "tcp6")
            for line in (read_text(self._proc / "net" / table) or "").splitlines()[1:]
            if len(row := line.split()) > 9 and row[3] == _LISTENING and row[1].endswith(f":{port:04X}")
        }
        pids = sorted(int(entry.name) for entry in list_folder(self._proc) if entry.name.isdecimal())
        holders = (pid for pid in pids if sockets and not sockets.isdisjoint(self._open_files(pid).values()))
        # The lowest, since workers inherit the socket from their parent and may come and go.
        return next(holders, None)

    def is_running(self, pid: int) -> bool:
        return not self._status(pid).get("State", "X").startswith(("X", "Z"))

    def is_backend(self, pid: int, server_pid: int | None) -> bool:
        """A server in a container reports pids of its own namespace, which here name some other process."""
        if _BACKEND_NAME.search(self._status(pid).get("Name", "")):
            return True
        if any("accel/accel" in target for target in self._open_files(pid).values()):
            return True
        for _ in range(_MOST_PROCESSES):
            if pid in (0, server_pid):
                break
            pid = _number(self._status(pid).get("PPid"))
        return pid == server_pid

    def measure(self, pid: int, sample: Sample) -> Sample:
        """The sample, with what the process and its descendants hold."""
        family = self._family(pid)
        statuses = [status for member in family if "RssAnon" in (status := self._status(member))]
        files = {member: self._open_files(member) for member in family}
        return replace(
            sample,
            memory_kb=sum(_number(s["RssAnon"]) + _number(s.get("VmSwap")) for s in statuses) or None,
            threads=sum(_number(status.get("Threads")) for status in statuses) or None,
            open_files=sum(map(len, files.values())) or None,
            npu_busy_ns=self._npu_busy_ns(files),
        )

    def _npu_busy_ns(self, files: dict[int, dict[str, str]]) -> int | None:
        # By client, since a duplicated or inherited descriptor repeats its counter.
        by_client: dict[str, int] = {}
        for pid, targets in files.items():
            for descriptor in (fd for fd, target in targets.items() if "/dev/accel/accel" in target):
                info = _pairs(read_text(self._proc / str(pid) / "fdinfo" / descriptor))
                times = [v for k, v in info.items() if k.startswith("drm-engine-") and v.endswith(" ns")]
                if times:
                    by_client[info.get("drm-client-id", descriptor)] = sum(map(_number, times))
        return sum(by_client.values()) if by_client else None

    def _family(self, pid: int) -> list[int]:
        family = [pid]
        for member in family:
            for task in list_folder(self._proc / str(member) / "task"):
                children = map(int, (read_text(task / "children") or "").split())
                # The gate is no part of the backend, even where the server's process started it.
                family += [child for child in children if child != os.getpid()][
                    : _MOST_PROCESSES - len(family)
                ]
        return family

    def _status(self, pid: int) -> dict[str, str]:
        return _pairs(read_text(self._proc / str(pid) / "status"))

    def _open_files(self, pid: int) -> dict[str, str]:
        return {fd.name: read_link(fd) or "" for fd in list_folder(self._proc / str(pid) / "fd")}


def _pairs(text: str | None) -> dict[str, str]:
    lines = (line.partition(":") for line in (text or "").splitlines())
    return {key: value.strip() for key, _, value in lines}


def _number(value: str | None) -> int:
    first = (value or "").partition(" ")[0]
    return int(first) if first.isdecimal() else 0
