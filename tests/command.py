"""Runs releasecheck as a process, as its users do."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass

COMMAND = [sys.executable, "-m", "releasecheck"]
_LINE = re.compile(r"^(PASS|FAIL|UNKNOWN|SKIP|WAIVED)  (\S+) : (.*)$", re.MULTILINE)


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def __post_init__(self):
        assert "Traceback" not in self.out + self.err, self

    def __repr__(self):
        return f"exit {self.code}\n{self.out}{self.err}"

    @property
    def statuses(self):
        return {name: status for status, name, _ in _LINE.findall(self.out)}

    @property
    def messages(self):
        return {name: message for _, name, message in _LINE.findall(self.out)}

    @property
    def failed(self):
        """In the order printed."""
        return [name for name, status in self.statuses.items() if status == "FAIL"]


def environment(**more):
    """Ours, less whatever would steer the gate."""
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith(("RELEASECHECK_", "LEMONADE_", "NO_COLOR"))
    }
    return kept | {name: str(value) for name, value in more.items()}


def start(*arguments, env=None, prefix=(), **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    command = [*map(str, prefix), *COMMAND, *map(str, arguments)]
    return subprocess.Popen(
        command, env=environment(**env or {}), encoding="utf-8", errors="replace", **pipes
    )


def finish(process, timeout_s=600):
    try:
        out, err = process.communicate(timeout=timeout_s)
    finally:
        process.kill()
        process.wait()
    return Ran(process.returncode, out or "", err or "")


def releasecheck(*arguments, timeout_s=600, **options):
    return finish(start(*arguments, **options), timeout_s)


def gate_options(board):
    """For a quick `run` on a SimulatedBoard's server and log. The devices are this machine's, so `npu` is left out."""
    return [
        *("--url", board.url, "--kernel-log", board.kernel_log, "--profile", "quick", "--settle", "0"),
        *("--ready-wait", "0", "--hardware", "require", "--skip", "npu"),
    ]
