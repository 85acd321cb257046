"""Runs one of our playbooks through ansible-runner, with the user's own Ansible and ssh settings."""

import os
import signal
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from releasecheck.errors import UsageError

_PLAYBOOKS = Path(__file__).with_name("playbook")
_TICK_S = 0.2
_STOPPING_S, _TERMINATING_S = 30, 5
_SETTINGS = {
    # Ansible only warns of these, and would gate fewer boards than were meant.
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "True",
    "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
    # Nobody would see the question.
    "ANSIBLE_ASK_PASS": "False",
    "ANSIBLE_BECOME_ASK_PASS": "False",
    "ANSIBLE_ASK_VAULT_PASS": "False",
    # It would hide the survey's answers.
    "ANSIBLE_NO_LOG": "False",
    "ANSIBLE_NOCOLOR": "True",
    "ANSIBLE_FORCE_COLOR": "False",
    # Ansible refuses to start in any other encoding.
    "LC_ALL": "C.UTF-8",
}
# ansible-runner overrides these for its own purposes. The first would let any host pose as a board.
_THE_USERS_OWN = ("ANSIBLE_HOST_KEY_CHECKING", "ANSIBLE_CACHE_PLUGIN", "ANSIBLE_CACHE_PLUGIN_CONNECTION")


def require_ansible() -> None:
    if not (find_spec("ansible_runner") and find_spec("ansible")):
        raise UsageError(
            "fleet needs Ansible, which comes with the `fleet` extra: "
            'run `pip install ".[fleet]"` in a clone of releasecheck'
        )


@dataclass
class PlayResult:
    succeeded: bool = False
    messages: dict[str, Any] = field(default_factory=dict)
    """What the task said for each host on which it worked."""
    failures: dict[str, str] = field(default_factory=dict)
    complaint: str = ""
    """Ansible's own errors and warnings."""
    pid: int | None = None
    """Ansible's own, which ansible-runner tells only in its events."""

    def take_event(self, event: dict[str, Any]) -> bool:
        self.pid = self.pid or event.get("pid")
        details = event.get("event_data", {})
        if event.get("event") == "runner_on_ok":
            self.messages[details["host"]] = details["res"].get("msg")
        elif event.get("event") in ("runner_on_failed", "runner_on_unreachable"):
            self.failures[details["host"]] = str(details["res"].get("msg"))
        return False  # Not to be written to disk.


@dataclass(frozen=True, kw_only=True)
class Ansible:
    inventories: Sequence[str]
    limit: str | None
    forks: int

    def play(
        self, playbook: str, environment: Mapping[str, str], on_tick: Callable[[bool], None] | None = None
    ) -> PlayResult:
        """`on_tick` is told of Ctrl-C, to end the play in good order. Without it, KeyboardInterrupt is raised."""
        from ansible_runner import Runner

        result = PlayResult()
        with (
            TemporaryDirectory(prefix="releasecheck-ansible-", ignore_cleanup_errors=True) as scratch,
            _stop_signals() as stopped_at,
        ):

            def must_kill() -> bool:
                if on_tick:
                    on_tick(bool(stopped_at))
                if not stopped_at:
                    return False
                overdue_s = time.monotonic() - stopped_at[0] - (_STOPPING_S if on_tick else 0)
                if overdue_s < 0:
                    return False
                # Ansible passes this on to its workers. The SIGKILL of ansible-runner would leave them running.
                if result.pid:
                    with suppress(ProcessLookupError):
                        os.kill(result.pid, signal.SIGTERM)
                return result.pid is None or overdue_s > _TERMINATING_S

            config = self._config(playbook, Path(scratch), environment)
            _, code = Runner(config, event_handler=result.take_event, cancel_callback=must_kill).run()
            result.succeeded = code == 0
            result.complaint = _complaint(Path(config.artifact_dir, "stdout").read_text(errors="replace"))
        if stopped_at and on_tick is None:
            raise KeyboardInterrupt
        return result

    def _config(self, playbook: str, scratch: Path, environment: Mapping[str, str]) -> Any:
        from ansible_runner import RunnerConfig

        # For the `ansible` program, which ssh calls to get an inventory's password.
        path = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
        config = RunnerConfig(
            str(scratch),
            # Where the user's ansible.cfg is, and what relative paths start from.
            project_dir=str(Path.cwd()),
            playbook=str(_PLAYBOOKS / playbook),
            forks=self.forks,
            envvars={**_SETTINGS, **environment, "PATH": path, "ANSIBLE_LOCAL_TEMP": str(scratch / "tmp")},
            quiet=True,
        )
        config.prepare()
        config.pexpect_timeout = _TICK_S
        for name in _THE_USERS_OWN:
            config.env.pop(name, None)
        config.env |= {name: os.environ[name] for name in _THE_USERS_OWN if name in os.environ}
        # This environment's Ansible, whatever PATH holds: our action imports releasecheck.
        config.command[:1] = [sys.executable, "-P", "-m", "ansible.cli.playbook"]
        config.command += [f"--inventory={inventory}" for inventory in self.inventories]
        if self.limit:
            config.command.append(f"--limit={self.limit}")
        # ansible-runner saves the whole environment, API key and all, under this name. A pipe keeps it off the disk.
        saved = Path(config.artifact_dir, "command")
        os.mkfifo(saved, 0o600)
        threading.Thread(target=saved.read_bytes, daemon=True).start()
        return config


@contextmanager
def _stop_signals() -> Iterator[list[float]]:
    """The times at which we were told to stop. Ansible has a terminal of its own, which Ctrl-C does not reach."""
    times: list[float] = []
    before = {}
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # nohup and a shell's `&` ignore a signal on purpose.
        if signal.getsignal(stop) is not signal.SIG_IGN:
            before[stop] = signal.signal(stop, lambda *_: times.append(time.monotonic()))
    try:
        yield times
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)


def _complaint(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if line.startswith(("[ERROR]", "[WARNING]", "ERROR"))]
    distinct = list(dict.fromkeys(errors or lines[-3:]))
    return "\n".join(line[:500] for line in distinct[-6:])
