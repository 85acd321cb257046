"""The backend as /proc shows it."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from releasecheck.backends import backend_processes
from releasecheck.board.files import list_folder, read_link, read_pairs, read_text
from releasecheck.evidence.exchange import Sample
from releasecheck.kernel.scanner import COMM_LENGTH
from releasecheck.npus import NODE_PREFIXES, VENDORS
from releasecheck.npus.counters import drm_memory_kb

_NPU_NODE = re.compile("|".join(map(re.escape, NODE_PREFIXES)))
# DRM, ROCm, NVIDIA and Tegra, Mali, Adreno, and WSL's.
_GPU_NODE = re.compile(r"/dev/(dri/|kfd|nv(idia|gpu|host|map)|mali|kgsl|dxg)")
_LISTENING = "0A"
_MOST_PROCESSES = 64
# The kernel gives its first namespaces these fixed numbers.
_HOST_PIDS, _HOST_USERS = "pid:[4026531836]", "user:[4026531837]"
_CAP_SYS_ADMIN = 1 << 21
# The place of the flags in /proc/PID/stat, counted from the state, and the one that says "exiting".
_STAT_FLAGS, _PF_EXITING = 6, 0x4


class Processes:
    def __init__(self, root: Path) -> None:
        self._proc = root / "proc"

    def listener(self, port: int) -> int | None:
        """The process that listens on a port; None if it is another user's."""
        sockets = set()
        for table in ("tcp", "tcp6"):
            for line in (read_text(self._proc / "net" / table) or "").splitlines()[1:]:
                row = line.split()
                if len(row) > 9 and row[3] == _LISTENING and row[1].endswith(f":{port:04X}"):
                    sockets.add(f"socket:[{row[9]}]")
        if not sockets:
            return None
        holders = (pid for pid in self._pids() if not sockets.isdisjoint(self._open_files(pid).values()))
        # The lowest, since workers inherit the socket from their parent and may come and go.
        return next(holders, None)

    def is_running(self, pid: int) -> bool:
        if self._status(pid).get("State", "X").startswith(("X", "Z")):
            return False
        # A dying process closes its sockets before it turns into a zombie. Its name may hold any character.
        stat = (read_text(self._proc / str(pid) / "stat") or "").rpartition(")")[2].split()
        return not (len(stat) > _STAT_FLAGS and _number(stat[_STAT_FLAGS]) & _PF_EXITING)

    def is_backend(self, pid: int, server_pid: int | None) -> bool:
        """A server in a container reports pids of its own namespace, which here name some other process."""
        return self._looks_like_backend(pid) or server_pid in self.lineage(pid)

    def runs_a_backend(self, pid: int) -> bool:
        """Itself, or as a child. A proxy in front of the server does not."""
        return any(map(self._looks_like_backend, self._family(pid)))

    def backend_in_container(self, inner_pid: int) -> int | None:
        """Our number for the backend that has this number in a container, if there is just one."""
        found = []
        for pid in self._pids():
            _, *inner = self._status(pid).get("NSpid", "0").split()
            if inner[-1:] == [str(inner_pid)] and self.runs_a_backend(pid):
                found.append(pid)
        return found[0] if len(found) == 1 else None

    def lineage(self, pid: int) -> list[int]:
        """The process, its parent, and so on."""
        line: list[int] = []
        while pid and len(line) < _MOST_PROCESSES:
            line.append(pid)
            pid = _number(self._status(pid).get("PPid"))
        return line

    def user(self, pid: int | str = "self") -> str | None:
        """The effective user's id."""
        ids = self._status(pid).get("Uid", "").split()
        return ids[1] if len(ids) > 1 else None

    def has_host_pids(self) -> bool:
        """Whether the gate numbers processes as the kernel's drivers do. In a container it does not."""
        return read_link(self._proc / "self/ns/pid") in (_HOST_PIDS, None)

    def is_admin(self) -> bool:
        """Whether a driver takes the gate for the host's root. In a container that must be a privileged one."""
        capabilities = int(self._status("self").get("CapEff", "0"), 16)
        has_host_users = read_link(self._proc / "self/ns/user") in (_HOST_USERS, None)
        return has_host_users and bool(capabilities & _CAP_SYS_ADMIN)

    def measure(self, pid: int, sample: Sample) -> Sample:
        """The sample, with what the process and its descendants hold."""
        family = self._family(pid)
        statuses = [status for status in map(self._status, family) if "RssAnon" in status]
        files = {member: self._open_files(member) for member in family}
        clients = self._npu_clients(files)
        targets = {target for opened in files.values() for target in opened.values()}
        return replace(
            sample,
            memory_kb=sum(_number(s["RssAnon"]) + _number(s.get("VmSwap")) for s in statuses) or None,
            threads=sum(_number(status.get("Threads")) for status in statuses) or None,
            open_files=sum(map(len, files.values())) or None,
            has_gpu_open=self._has_gpu_open(files),
            npu_nodes=tuple(sorted(filter(_NPU_NODE.search, targets))),
            npu_busy_ns=_total(_busy_ns, clients),
            npu_memory_kb=_total(drm_memory_kb, clients),
        )

    def _looks_like_backend(self, pid: int) -> bool:
        """By its name, or because it has the NPU open."""
        name = self._status(pid).get("Name", "")
        if any(known[:COMM_LENGTH] in name for known in backend_processes()):
            return True
        return any(_NPU_NODE.search(target) for target in self._open_files(pid).values())

    def _has_gpu_open(self, files: dict[int, dict[str, str]]) -> bool | None:
        if any(_GPU_NODE.match(target) for targets in files.values() for target in targets.values()):
            return True
        # A proxy has none open either, and another user's files cannot be seen.
        is_seen = all(any(targets.values()) for targets in files.values())
        return False if is_seen and any(map(self._looks_like_backend, files)) else None

    def _npu_clients(self, files: dict[int, dict[str, str]]) -> list[dict[str, str]]:
        """The fdinfo of each open NPU node. A duplicated or inherited descriptor is the same client."""
        clients = {}
        for pid, targets in files.items():
            for descriptor, target in targets.items():
                if _NPU_NODE.search(target):
                    info = read_pairs(self._proc / str(pid) / "fdinfo" / descriptor)
                    clients[target, info.get("drm-client-id", descriptor)] = info
        return list(clients.values())

    def _pids(self) -> list[int]:
        return sorted(int(entry.name) for entry in list_folder(self._proc) if entry.name.isdecimal())

    def _family(self, pid: int) -> list[int]:
        family = [pid]
        for member in family:
            for task in list_folder(self._proc / str(member) / "task"):
                children = map(int, (read_text(task / "children") or "").split())
                # The gate is no part of the backend, even where the server's process started it.
                family += [child for child in children if child != os.getpid()]
                del family[_MOST_PROCESSES:]
        return family

    def _status(self, pid: int | str) -> dict[str, str]:
        return read_pairs(self._proc / str(pid) / "status")

    def _open_files(self, pid: int) -> dict[str, str]:
        return {fd.name: read_link(fd) or "" for fd in list_folder(self._proc / str(pid) / "fd")}


def _busy_ns(fdinfo: Mapping[str, str]) -> int | None:
    times = (vendor.busy_ns(fdinfo) for vendor in VENDORS)
    return next((time for time in times if time is not None), None)


def _total(read: Callable[[Mapping[str, str]], int | None], clients: list[dict[str, str]]) -> int | None:
    values = [value for value in map(read, clients) if value is not None]
    return sum(values) if values else None


def _number(value: str | None) -> int:
    first = (value or "").partition(" ")[0]
    return int(first) if first.isdecimal() else 0
