"""Looks at one model's backend, and at the NPU, around each request."""

import time
from dataclasses import replace
from pathlib import Path

from releasecheck.board.devices import interrupt_count
from releasecheck.board.files import read_int, read_text
from releasecheck.board.http import Http
from releasecheck.board.processes import Processes
from releasecheck.evidence.exchange import Sample
from releasecheck.evidence.machine import Server
from releasecheck.judge.catalogue import read_health
from releasecheck.wire.loose_json import decode

_HEALTH_TIMEOUT_S = 5
# One request's closing sample opens the next, if that follows at once.
_FRESH_S = 0.25


class Sampler:
    def __init__(
        self, http: Http, server: Server, model: str, *, port: int, root: Path | None, npu_folder: Path | None
    ) -> None:
        """`root` is None if the server is on another machine."""
        self._http, self._server, self._model = http, server, model
        self._port, self._root, self._npu_folder = port, root, npu_folder
        self._processes = Processes(root) if root else None
        self._server_pid = self._processes.listener(port) if self._processes else None
        self._trusted_pid: int | None = None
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
        sample = await self._from_health() if self._server.kind == "lemonade" else self._from_listener()
        if self._processes and sample.pid:
            if sample.pid != self._trusted_pid and self._processes.is_backend(sample.pid, self._server_pid):
                self._trusted_pid = sample.pid
            if sample.pid == self._trusted_pid:
                sample = self._processes.measure(sample.pid, sample)
        if self._root and self._npu_folder:
            sample = replace(
                sample,
                npu_interrupts=interrupt_count(self._root, self._npu_folder),
                npu_awake_ms=read_int(self._npu_folder / "power/runtime_active_time"),
                npu_power=read_text(self._npu_folder / "power/runtime_status"),
            )
        # A reading that saw nothing must not hide a restart between its two neighbours.
        if sample.alive is not None or self._last is None or self._last.alive is None:
            self._last, self._last_at = sample, time.monotonic()
        else:
            self._last_at = 0.0
        return sample

    async def _from_health(self) -> Sample:
        url = f"{self._server.origin}{self._server.prefix}/health"
        response = await self._http.send("GET", url, timeout_s=_HEALTH_TIMEOUT_S)
        if response.ending == "unreachable":
            return Sample(alive=False)
        return read_health(decode(bytes(response.body)), self._model) if response.status == 200 else Sample()

    def _from_listener(self) -> Sample:
        """A plain server is its own backend."""
        if self._processes is None or self._server_pid is None:
            return Sample()
        if not self._processes.is_running(self._server_pid):
            if (successor := self._processes.listener(self._port)) is None:
                return Sample(alive=False)
            self._server_pid = successor
        return Sample(alive=True, pid=self._server_pid)
