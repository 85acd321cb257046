"""Starts and stops a simulated board."""

import shutil
import tempfile
import threading
from pathlib import Path
from typing import Self

from releasecheck.errors import UsageError
from releasecheck.sim.fault import Dialect, Fault
from releasecheck.sim.machine import AUTOSUSPEND_S, Machine
from releasecheck.sim.server import Server
from releasecheck.sim.state import State


class SimulatedBoard:
    """A context manager. `url` is its server, `kernel_log` its log, and `root` holds its sysfs and /proc."""

    def __init__(
        self, dialect: Dialect | None = None, fault: Fault | None = None, key: str | None = None
    ) -> None:
        dialect = dialect or (fault.dialect if fault else "lemonade")
        if fault and dialect != fault.dialect:
            raise UsageError(f"the fault {fault.name} is planted in a board with --dialect {fault.dialect}")
        self.root = Path(tempfile.mkdtemp(prefix="releasecheck-demo-"))
        self.state = State(Machine(self.root, npu=dialect != "llama.cpp"), dialect, fault, key)
        self.kernel_log = self.state.machine.kernel_log
        self._server = Server(self.state)
        self._port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))

    def __enter__(self) -> Self:
        self._thread.start()
        self.state.stop_listening = self._stop_listening
        if not self.state.is_lemonade:
            self.state.load(self.state.faulty, self._port)
        self.state.trigger("boot")
        return self

    def __exit__(self, *_: object) -> None:
        self.state.stopping.set()
        self._stop_listening()
        self._server.server_close()
        shutil.rmtree(self.root, ignore_errors=True)

    @property
    def demo_options(self) -> list[str]:
        """Options of `run` that suit this board, whose clock is quicker than a real one's."""
        fault = self.state.fault
        options = ["--profile", fault.profile if fault else "quick", "--settle", "1", "--ready-wait", "1"]
        options += ["--idle", f"{AUTOSUSPEND_S + 1:g}"]
        if fault and fault.hangs:
            options += ["--timeout", "4"]
        if fault and fault.config:
            self.state.machine.write("releasecheck.toml", fault.config)
            options += ["--config", str(self.root / "releasecheck.toml")]
        return options

    def _stop_listening(self) -> None:
        self._server.shutdown()
        self._server.socket.close()
