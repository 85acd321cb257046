"""Runs releasecheck as a process, as its users do."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from itertools import takewhile

from scripts.devtools.environment import keep_bytecode
from tests import warm
from tests.fast import NEEDS

keep_bytecode()
_AT_START = dict(os.environ)
COMMAND = [sys.executable, "-m", "releasecheck"]
_LINE = re.compile(r"^(PASS|FAIL|UNKNOWN|SKIP|WAIVED)  (\S+) : (.*)$((?:\n {6}.*)*)", re.MULTILINE)
_NOT_THE_MESSAGE = ("kernel: ", "server: ", "repeat: ")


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
        return {name: status for status, name, _, _ in _LINE.findall(self.out)}

    @property
    def first_lines(self):
        return {name: message for _, name, message, _ in _LINE.findall(self.out)}

    @property
    def messages(self):
        """Each first line with the details and warnings below it, joined by semicolons."""
        said = {}
        for _, name, message, below in _LINE.findall(self.out):
            lines = takewhile(lambda line: not line.startswith(_NOT_THE_MESSAGE), below.split("\n      ")[1:])
            said[name] = "; ".join([message, *lines])
        return said

    @property
    def failed(self):
        """In the order printed."""
        return [name for name, status in self.statuses.items() if status == "FAIL"]


def environment(**more):
    """Ours, less whatever would steer the gate."""
    # pytest sets and deletes its own variable while a test's threads are in here.
    left_out = ("RELEASECHECK_", "LEMONADE_", "NO_COLOR", "PYTEST_CURRENT_TEST")
    kept = {name: os.environ[name] for name in list(os.environ) if not name.startswith(left_out)}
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
    env, words = environment(**options.get("env") or {}), list(map(str, arguments))
    changed = {name for name, _ in env.items() ^ _AT_START.items()}
    steers_python = any(name.startswith(("PYTHON", "LC_", "LANG")) for name in changed)
    if steers_python or options.keys() - {"env", "cwd"} or len(str(words)) > 50_000:
        return finish(start(*arguments, **options), timeout_s)
    sys.audit(NEEDS, "a process")
    return Ran(*warm.run(words, env, options.get("cwd"), timeout_s))


def gate_options(board):
    """For a quick `run` on a SimulatedBoard's server and log. The devices are this machine's, so `npu` is left out."""
    return [
        *("--url", board.url, "--kernel-log", board.kernel_log, "--profile", "quick", "--settle", "0"),
        *("--ready-wait", "0", "--hardware", "require", "--skip", "npu"),
    ]
