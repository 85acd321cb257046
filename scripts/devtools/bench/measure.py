"""What every part of the benchmark shares."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .. import environment
from ..servers import Server
from ..steps import run
from ..wheel import build_wheel

MOST_MEMORY_MB = 80
# A child inherits its parent's peak memory, so a small process must do the starting.
_METER = """
import os, sys, time
began = time.monotonic()
quiet = [(os.POSIX_SPAWN_OPEN, 1, sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)]
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ, file_actions=quiet), 0)
print(os.waitstatus_to_exitcode(status), time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


@dataclass(frozen=True)
class Figure:
    measure: str
    figures: str
    value: float
    goal: float | None
    unit: str = "x"

    def __str__(self) -> str:
        digits = 3 if self.value < 2 else 1
        result = f"{round(self.value, digits):,}{self.unit}"
        if self.goal is None:
            return f"| {self.measure} | {self.figures} | {result} | | |"
        verdict = "met" if self.value <= self.goal else "MISSED"
        return f"| {self.measure} | {self.figures} | {result} | {self.goal:,}{self.unit} | {verdict} |"


@dataclass(frozen=True)
class Bench:
    folder: Path
    llama: Callable[[], Server]

    @cached_property
    def gate(self) -> Path:
        """The command as users have it: from a wheel, in an environment that holds only what it needs."""
        venv = self.folder / "venv"
        environment.create(venv)
        environment.pip_install(venv, build_wheel(self.folder / "wheel", "--no-build-isolation"))
        return venv / "bin/releasecheck"

    def cost(self, *command: str | Path, exit_code: int = 0) -> Cost:
        # Not /dev/null, at which grep stops at the first match.
        output = self.folder / "output"
        code, wall_s, cpu_s, peak_kb = run(sys.executable, "-S", "-c", _METER, output, *command).split()[-4:]
        if int(code) != exit_code:
            raise RuntimeError(f"{command} exited with {code}:\n{output.read_text()}")
        return Cost(float(wall_s), float(cpu_s), int(peak_kb) * 1.024 / 1000)
