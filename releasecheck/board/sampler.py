"""Looks at one model's backend, and at the NPU, around each request."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from releasecheck.backends import dialect_named
from releasecheck.board.device_counters import DeviceCounters
from releasecheck.board.http import Http
from releasecheck.board.npu_jobs import JobCounter
from releasecheck.board.processes import Processes
from releasecheck.evidence.exchange import Sample
from releasecheck.evidence.machine import Npu, Server
from releasecheck.wire.loose_json import decode

_HEALTH_TIMEOUT_S = 5
# One request's closing sample opens the next, if that follows at once.
_FRESH_S = 0.25


class Sampler:
    def __init__(
        self,
        http: Http,
        server: Server,
        model: str,
        *,
        port: int,
        root: Path | None,
        npus: Mapping[Path, Npu],
    ) -> None:
        """`root` is None if the server is on another machine. `npus` are by their folders in sysfs."""
        self._http, self._server, self._model = http, server, model
        self._dialect = dialect_named(server.kind)
        self._port, self._root, self._npus = port, root, npus
        self._processes = Processes(root) if root else None
        self._server_pid = self._processes.listener(port) if self._processes else None
        self._devices = DeviceCounters(root, npus) if root else None
        self._jobs: JobCounter | None = None
        self._local_pids: dict[int, int | None] = {}
        """By the pid that the server reports."""
        self._last: Sample | None = None
        self._last_at = 0.0

    def forget(self) -> None:
        """After a restart that we asked for, or that has been reported."""
        self._last = None

    async def before(self) -> tuple[Sample | None, Sample]:
        """The previous sample if it is stale, and a fresh one."""
        earlier = self._last
        if earlier and time.monotonic() - self._last_at < _FRESH_S:
            return None, earlier
        return earlier, await self.now()

    async def now(self) -> Sample:
        sample = await self._from_health() if self._dialect.health_path else self._from_listener()
        pid = self._local_pid(sample.pid)
        if self._processes and pid:
            sample = self._processes.measure(pid, sample)
        if self._devices:
            sample = self._devices.measure(sample)
        if jobs := self._jobs:
            await jobs.look()
            sample = replace(sample, npu_jobs=jobs.so_far(pid, named=bool(self._dialect.health_path)))
        # A reading that saw nothing must not hide a restart between its two neighbours.
        if sample.alive is not None or self._last is None or self._last.alive is None:
            self._last, self._last_at = sample, time.monotonic()
        else:
            self._last_at = 0.0
        return sample

    @asynccontextmanager
    async def counting_jobs(self) -> AsyncIterator[str | None]:
        """Meanwhile samples have `npu_jobs`. It yields the reason if they cannot."""
        if self._root is None:
            yield "the NPU is on another machine"
            return
        jobs = JobCounter(self._root, self._npus)
        await jobs.look()
        following = asyncio.create_task(jobs.follow())
        # The last sample is of the other kind, on the way in and on the way out.
        self._jobs, self._last_at = jobs, 0.0
        try:
            yield jobs.obstacle
        finally:
            following.cancel()
            self._jobs, self._last_at = None, 0.0

    def _local_pid(self, reported: int | None) -> int | None:
        """The backend's pid as the gate's /proc has it."""
        if self._processes is None or not reported:
            return None
        if self._local_pids.get(reported) is None and self._processes.is_backend(reported, self._server_pid):
            self._local_pids[reported] = reported
        if reported not in self._local_pids:
            self._local_pids[reported] = self._processes.backend_in_container(reported)
        return self._local_pids[reported]

    async def _from_health(self) -> Sample:
        url = f"{self._server.origin}{self._server.prefix}/{self._dialect.health_path}"
        response = await self._http.send("GET", url, timeout_s=_HEALTH_TIMEOUT_S)
        if response.ending == "unreachable":
            return Sample(alive=False)
        if response.status != 200:
            return Sample()
        return self._dialect.read_health(decode(bytes(response.body)), self._model)

    def _from_listener(self) -> Sample:
        """A plain server is its own backend."""
        if self._processes is None or self._server_pid is None:
            return Sample()
        if not self._processes.is_running(self._server_pid):
            if (successor := self._processes.listener(self._port)) is None:
                return Sample(alive=False)
            self._server_pid = successor
        return Sample(alive=True, pid=self._server_pid)
