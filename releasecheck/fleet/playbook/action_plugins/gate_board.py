"""The action that gates one board, in one command over Ansible's connection. It runs in Ansible's worker."""

import fcntl
import gc
import os
import re
import shlex
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from releasecheck.evidence.key_mask import KeyMask
from releasecheck.fleet import board_input
from releasecheck.fleet.job import JOBS_VARIABLE, LOCK_FILE, Ending, HangUp, Job, Mailbox, Started

# Ansible imports this file before it forks its workers, so the next two lines hold for all of them.
# Looking for results 1,000 times a second costs much of a core. Only the user's ansible.cfg could set this.
constants.DEFAULT_INTERNAL_POLL_INTERVAL = 0.05
# A garbage collection writes to every object, which would copy all the memory that the workers share.
os.register_at_fork(before=gc.freeze)

_SSH_WRAPPER = Path(__file__).parents[1] / "ssh_wrapper.sh"
_ARCHIVE_FOLLOWS = b"releasecheck-archive-follows\n"
_RECORD_FOLLOWS = "releasecheck-record-follows\n"
_EXIT_LINE = re.compile(r"^releasecheck-exit (\d+)$", re.MULTILINE)
_TICK_S = 0.25
_SWEEP_S = 15
_LONGEST_DETAIL = 600


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._mailbox = Mailbox.of(Path(os.environ[JOBS_VARIABLE]), task_vars["inventory_hostname"])
        self._key = os.environ.get("LEMONADE_API_KEY", "")
        # A dynamic inventory may have gained a board since it was listed.
        job = self._mailbox.get(Job)
        if job is None or self._must_stop():
            return {"skipped": True}
        self._mailbox.put(self._gate(job))
        return {"changed": False}

    def _gate(self, job: Job) -> Ending:
        board_input.lay_out_archive(job, self._mailbox.folder / "archive")
        if self._connection.transport == "ssh":
            self._wrap_ssh()
            timeout_s = float(self._connection.get_option("timeout"))
            archive = _ARCHIVE_FOLLOWS
        else:
            timeout_s = None
            archive = b"".join(piece.read_bytes() for piece in sorted(self._mailbox.folder.glob("archive/*")))
        self._mailbox.put(Started(timeout_s))
        script = board_input.script_line(job, "gate_this_board")
        errors = self._execute(script + self._key.encode() + b"\n" + archive, self._must_stop)

        if exited := _EXIT_LINE.search(errors):
            detail = self._last_words(errors[: exited.start()])
            return Ending(kind="exited", exit_code=int(exited[1]), detail=detail)
        if self._mailbox.stream.stat().st_size == 0:
            return Ending(kind="unreachable", detail=self._last_words(errors) or "the login ran no shell")
        give_up_at = time.monotonic() + min(_SWEEP_S, 3 * (timeout_s or _SWEEP_S))
        self._execute(board_input.script_line(job, "sweep_this_board"), lambda: time.monotonic() > give_up_at)
        return Ending(kind="lost", detail=self._last_words(errors))

    def _must_stop(self) -> bool:
        """Once the controller says so, or has gone."""
        try:
            with self._mailbox.folder.with_name(LOCK_FILE).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return self._mailbox.get(HangUp) is not None
        except FileNotFoundError:
            pass
        return True

    def _wrap_ssh(self) -> None:
        connection = self._connection
        arguments = [str(_SSH_WRAPPER), str(self._mailbox.folder), connection.get_option("ssh_executable")]
        # A shared connection would skip the check of the host key, and outlive the run on the board.
        arguments += ["-o", "ControlPath=none"]
        # Ansible's default -C would spend a second of CPU on a bundle that is packed already.
        arguments += [word for word in shlex.split(connection.get_option("ssh_args") or "") if word != "-C"]
        connection.set_option("ssh_executable", "sh")
        connection.set_option("verbosity", 0)
        connection.set_option("ssh_args", shlex.join(arguments))
        # A terminal would garble the bundle and echo the key.
        connection.set_option("ssh_extra_args", f"{connection.get_option('ssh_extra_args') or ''} -T")

    def _execute(self, stdin: bytes, must_hang_up: Callable[[], bool]) -> str:
        """Runs a script on the board, and gives what was said besides the record."""

        def on_tick(*_: object) -> None:
            if must_hang_up():
                self._hang_up()

        signal.signal(signal.SIGALRM, on_tick)
        signal.setitimer(signal.ITIMER_REAL, _TICK_S, _TICK_S)
        try:
            done = self._low_level_execute_command(board_input.COMMAND, in_data=stdin)
        except AnsibleError as problem:
            return self._wrappers_file("errors") or str(problem)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        # Over any connection but ssh, the record comes only now.
        greeting, _, record = done["stdout"].partition(_RECORD_FOLLOWS)
        with self._mailbox.stream.open("ab") as stream:
            stream.write(record.encode(errors="replace"))
        return str(done["stderr"].strip() or greeting)

    def _hang_up(self) -> None:
        """Ends the connection's programs, and spares this worker."""
        # Since 2.19 Ansible makes each worker the leader of a group, which holds this board's programs alone.
        # For a login with a password, the wrapper leads a group of its own.
        leaders = [os.getpid(), *map(int, self._wrappers_file("pid").split())]
        ansibles_handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for leader in leaders:
            with suppress(ProcessLookupError):
                os.killpg(leader, signal.SIGTERM)
        signal.signal(signal.SIGTERM, ansibles_handler)

    def _wrappers_file(self, name: str) -> str:
        path = self._mailbox.folder / name
        return path.read_text(errors="replace").strip() if path.exists() else ""

    def _last_words(self, errors: str) -> str:
        """The cause is at the end: a login banner comes first."""
        lines = [line.strip(" @\r") for line in KeyMask(self._key).in_text(errors).splitlines()]
        last_lines = [line for line in lines if line][-3:]
        return " ".join(last_lines)[-_LONGEST_DETAIL:]
