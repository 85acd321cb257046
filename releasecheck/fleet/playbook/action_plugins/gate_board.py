"""The action that gates one board, in one command over Ansible's connection. It runs in Ansible's worker."""

import os
import re
import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from releasecheck.board.key_mask import KeyMask
from releasecheck.fleet import board_input
from releasecheck.fleet.job import JOBS_VARIABLE, Begun, Desk, Ending, HangUp, Job

# Only ansible.cfg sets this, and that file is the user's. Looking for results 1,000 times a second
# costs much of a core for as long as the slowest board runs.
constants.DEFAULT_INTERNAL_POLL_INTERVAL = 0.05

_TAP = Path(__file__).parents[1] / "tap.sh"
_RECORD_FOLLOWS = "releasecheck-record-follows\n"
_EXIT_LINE = re.compile(r"^releasecheck-exit (\d+)$", re.MULTILINE)
_SWEEP_S = 15
_LONGEST_DETAIL = 600


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._desk = Desk.of(Path(os.environ[JOBS_VARIABLE]), task_vars["inventory_hostname"])
        self._errors = self._desk.folder / "errors"
        self._key = os.environ.get("LEMONADE_API_KEY", "")
        # A dynamic inventory may have gained a board since it was listed.
        job = self._desk.get(Job)
        if job is None or self._must_stop(job):
            return {"skipped": True}
        self._desk.put(self._gate(job))
        return {"changed": False}

    def _gate(self, job: Job) -> Ending:
        self._errors.touch()
        timeout_s = self._tap_ssh()
        self._desk.put(Begun(timeout_s))
        with _hanging_up(lambda: self._must_stop(job)):
            output, errors = self._execute(board_input.to_gate(job, self._key))
        # Over any connection but ssh, the record comes only now.
        with self._desk.stream.open("ab") as file:
            file.write(output.partition(_RECORD_FOLLOWS)[2].encode(errors="replace"))
        if exited := _EXIT_LINE.search(errors):
            return Ending(
                kind="exited", exit_code=int(exited[1]), detail=self._brief(errors[: exited.start()])
            )
        if self._desk.stream.stat().st_size == 0:
            return Ending(kind="unreachable", detail=self._brief(errors) or "the login ran no shell")
        give_up_at = time.monotonic() + min(_SWEEP_S, 3 * (timeout_s or _SWEEP_S))
        with _hanging_up(lambda: time.monotonic() > give_up_at):
            self._execute(board_input.to_sweep(job))
        return Ending(kind="lost", detail=self._brief(errors))

    def _must_stop(self, job: Job) -> bool:
        try:
            os.kill(job.controller_pid, 0)
        except OSError:
            return True
        return self._desk.get(HangUp) is not None

    def _tap_ssh(self) -> float | None:
        """Puts tap.sh before ssh. Gives the connection's timeout."""
        connection = self._connection
        if connection.transport != "ssh":
            return None
        # A shared connection would skip the check of the host key, and outlive the run on the board.
        tap = [_TAP, self._desk.stream, self._errors, connection.get_option("ssh_executable")]
        tap += ["-o", "ControlPath=none"]
        # Ansible's default -C would spend a second of CPU on a bundle that is packed already.
        own = [word for word in shlex.split(connection.get_option("ssh_args") or "") if word != "-C"]
        connection.set_option("ssh_executable", "sh")
        connection.set_option("verbosity", 0)
        connection.set_option("ssh_args", shlex.join(map(str, [*tap, *own])))
        # A terminal would garble the bundle and echo the key.
        connection.set_option("ssh_extra_args", f"{connection.get_option('ssh_extra_args') or ''} -T")
        return float(connection.get_option("timeout"))

    def _execute(self, board_gets: bytes) -> tuple[str, str]:
        """Standard output and standard error."""
        try:
            done = self._low_level_execute_command(board_input.COMMAND, in_data=board_gets)
        except AnsibleError as problem:
            return "", self._errors.read_text(errors="replace").strip() or str(problem)
        return done["stdout"], done["stderr"].strip() or done["stdout"].partition(_RECORD_FOLLOWS)[0]

    def _brief(self, errors: str) -> str:
        """The end, where the cause is: a login banner comes first."""
        lines = [line.strip(" @\r") for line in KeyMask(self._key).in_text(errors).splitlines()]
        return " ".join([line for line in lines if line][-3:])[-_LONGEST_DETAIL:]


@contextmanager
def _hanging_up(is_due: Callable[[], bool]) -> Iterator[None]:
    """Ends the connection's programs once that is due."""
    hung_up, done = threading.Event(), threading.Event()

    def watch() -> None:
        while not done.wait(0.25):
            if is_due():
                hung_up.set()
                # Since 2.19 Ansible makes each worker the leader of a group, which holds this board's programs alone.
                os.killpg(os.getpid(), signal.SIGTERM)
                done.wait(1)

    ansibles_handler = signal.getsignal(signal.SIGTERM)

    def spare_this_worker(*arguments: Any) -> None:
        if not hung_up.is_set() and callable(ansibles_handler):
            ansibles_handler(*arguments)

    signal.signal(signal.SIGTERM, spare_this_worker)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        signal.signal(signal.SIGTERM, ansibles_handler)
