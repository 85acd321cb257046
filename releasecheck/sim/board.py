"""Starts and stops a simulated board."""

import shutil
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from releasecheck.errors import UsageError
from releasecheck.sim.fault import Fault
from releasecheck.sim.habits import find_habits
from releasecheck.sim.machine import AUTOSUSPEND_S, Machine
from releasecheck.sim.server import Server
from releasecheck.sim.state import Dialect, State
from releasecheck.sim.work import find_worker


class SimulatedBoard:
    """A context manager. `url` is its server, `kernel_log` its log, and `root` holds its sysfs and /proc."""

    def __init__(
        self,
        dialect: Dialect | None = None,
        fault: Fault | None = None,
        key: str | None = None,
        habits: Iterable[str] = (),
        workloads: Iterable[str] = (),
    ) -> None:
        dialect = dialect or (fault.dialect if fault else "lemonade")
        if fault and dialect != fault.dialect:
            raise UsageError(f"the fault {fault.name} is planted in a board with --dialect {fault.dialect}")
        chosen_habits = find_habits(habits)
        workers = [find_worker(name) for name in (*workloads, fault and fault.workload) if name]
        self.root = Path(tempfile.mkdtemp(prefix="releasecheck-demo-"))
        self.state = State(Machine(self.root, npu=dialect != "llama.cpp"), dialect, key)
        self.state.habits = chosen_habits
        for worker in workers:
            self.state.serve(worker)
        self.fault = fault
        if fault:
            self.state.faulty_workload = fault.workload
            self.state.hooks[fault.when] = fault.act
        self.kernel_log = self.state.machine.kernel_log
        self._server = Server(self.state)
        self._port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        self.state.stop_listening = self._stop_listening
        if not self.state.is_lemonade:
            # `flm serve` has room for more than one chunk of prefill.
            options = {"ctx_size": 8192} if self.state.dialect == "fastflowlm" else None
            self.state.load(self.state.faulty, self._port, options)
        self.state.trigger("boot")
        return self

    def __exit__(self, *_: object) -> None:
        self.state.stopping.set()
        self._stop_listening()
        self._server.server_close()
        shutil.rmtree(self.root, ignore_errors=True)

    @property
    def demo_options(self) -> dict[str, Any]:
        """Options of `run` that suit this board, whose clock is quicker than a real one's. They are given by key."""
        fault = self.fault
        options: dict[str, Any] = {"settle": 1, "ready_wait": 1, "idle": AUTOSUSPEND_S + 1}
        options["profile"] = fault.profile if fault else "quick"
        if fault and fault.hangs:
            options["timeout"] = 4
        if fault and fault.config:
            self.state.machine.write("releasecheck.toml", fault.config)
            options["config"] = [str(self.root / "releasecheck.toml")]
        return options

    def _stop_listening(self) -> None:
        self._server.shutdown()
        self._server.socket.close()
