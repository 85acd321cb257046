"""Counts each process's jobs by asking the NPU's driver for its contexts.

Asking wakes the NPU, and with silent firmware it blocks for seconds. So it is done only while a row wants it,
and never on the event loop.
"""

import asyncio
import fcntl
import os
import threading
import time
from array import array
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

from releasecheck.board.devices import interrupts_by_vector
from releasecheck.board.processes import Processes
from releasecheck.evidence.exchange import NpuJobs
from releasecheck.evidence.machine import Npu
from releasecheck.npus import BY_DRIVER
from releasecheck.npus.counters import Context, ContextQuery

ANSWER_TIMEOUT_S = 20
_SHORTEST_REST_S = 0.05


class JobCounter:
    def __init__(self, root: Path, npus: Mapping[Path, Npu]) -> None:
        """`npus` are by their folders in sysfs."""
        self._root, self._processes = root, Processes(root)
        self._queries = {npu.node: _query_for(npu) for npu in npus.values() if npu.node}
        self._folders = list(npus)
        self._turn = asyncio.Lock()
        self._last_counts: dict[tuple[str, int, int], int] = {}
        self._jobs: Counter[int] = Counter()
        self._lineages: dict[int, list[int]] = {}
        self._users: set[str | None] = set()
        self.obstacle: str | None = None
        """Why the jobs cannot be counted. Once there is a reason, the driver is not asked again."""
        if not self._queries or not all(self._queries.values()):
            self.obstacle = "this driver does not count each process's jobs"

    async def follow(self) -> None:
        """Until it is cancelled. A context that lives for just one request is seen only in this way."""
        rest_s = _SHORTEST_REST_S
        while not self.obstacle:
            await asyncio.sleep(rest_s)
            began = time.monotonic()
            await self.look()
            # The driver holds a lock while it answers, and the backend needs its turn.
            rest_s = max(_SHORTEST_REST_S, time.monotonic() - began)

    async def look(self) -> None:
        async with self._turn:
            counts: dict[tuple[str, int, int], int] = {}
            for node, query in self._queries.items():
                if query and not self.obstacle:
                    contexts = await self._ask(node, query)
                    counts |= {(node, each.pid, each.number): each.jobs for each in contexts}
            self._add(counts)

    def so_far(self, backend: int | None, *, named: bool) -> NpuJobs | None:
        """`named` says that the server gave the backend's pid. Otherwise it is only what listens on the port."""
        if self.obstacle:
            return None
        processes = self._processes
        on_host, gate_user = processes.has_host_pids(), processes.user()
        own = {pid for pid, lineage in self._lineages.items() if on_host and backend in lineage}
        is_backends_user = backend is not None and processes.user(backend) == gate_user
        sees_other_users = processes.is_admin() or (on_host and bool(self._users - {gate_user, None}))
        return NpuJobs(
            interrupts=tuple(n for each in self._folders for n in interrupts_by_vector(self._root, each)),
            own=sum(self._jobs[pid] for pid in own) if own else None,
            others=tuple((pid, jobs) for pid, jobs in self._jobs.items() if pid not in own),
            knows_backend=on_host and backend is not None and (named or processes.runs_a_backend(backend)),
            sees_backend=bool(own) or is_backends_user or sees_other_users,
        )

    def _add(self, counts: dict[tuple[str, int, int], int]) -> None:
        for context, count in counts.items():
            _, pid, _ = context
            last = self._last_counts.get(context, 0)
            # A count that fell is that of a new context with the old one's number.
            self._jobs[pid] += count - last if count >= last else count
            if pid not in self._lineages:
                # The process may be gone by the next sample.
                self._lineages[pid] = self._processes.lineage(pid)
                self._users.add(self._processes.user(pid))
        self._last_counts = counts

    async def _ask(self, node: str, query: ContextQuery) -> list[Context]:
        answer: Future[bytes] = Future()
        answer.set_running_or_notify_cancel()

        def ask() -> None:
            try:
                answer.set_result(read_contexts(self._root, node, query))
            except OSError as problem:
                answer.set_exception(problem)

        # A thread of the loop's own pool would be waited for at the end, even if the driver never answers.
        threading.Thread(target=ask, daemon=True).start()
        try:
            async with asyncio.timeout(ANSWER_TIMEOUT_S):
                return query.parse(await asyncio.wrap_future(answer))
        except PermissionError:
            self.obstacle = f"this user may not open {node}"
        except OSError as problem:
            self.obstacle = f"{node} did not list its contexts ({problem.strerror or 'no answer'})"
        return []


def _query_for(npu: Npu) -> ContextQuery | None:
    query = BY_DRIVER[npu.driver].context_query if npu.driver in BY_DRIVER else None
    return query if query and npu.chip not in query.not_on_chips else None


def read_contexts(root: Path, node: str, query: ContextQuery) -> bytes:
    """The buffer as the driver filled it."""
    if root != Path("/"):
        # The simulated board's node is a plain file that holds the answer.
        return (root / node.lstrip("/")).read_bytes().ljust(query.buffer_size, b"\0")
    buffer = array("B", bytes(query.buffer_size))
    address, size = buffer.buffer_info()
    descriptor = os.open(node, os.O_RDWR)
    try:
        fcntl.ioctl(descriptor, query.request, query.argument(size, address))
    finally:
        os.close(descriptor)
    return buffer.tobytes()
