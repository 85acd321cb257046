"""What every part of the benchmark shares."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from ..servers import Server
from ..steps import run

GATE = (sys.executable, "-m", "releasecheck")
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
        goal = (
            f"{self.goal:g}{self.unit} | {'met' if self.value <= self.goal else 'MISSED'}"
            if self.goal
            else " |"
        )
        digits = 3 if self.goal and self.goal < 1.2 and self.unit == "x" else 1
        return f"| {self.measure} | {self.figures} | {self.value:.{digits}f}{self.unit} | {goal} |"


@dataclass(frozen=True)
class Bench:
    folder: Path
    llama: Callable[[], Server]

    def cost(self, *command: str | Path, exit_code: int = 0) -> Cost:
        # Not /dev/null, at which grep stops at the first match.
        output = self.folder / "output"
        code, wall_s, cpu_s, peak_kb = run(sys.executable, "-S", "-c", _METER, output, *command).split()[-4:]
        if int(code) != exit_code:
            raise RuntimeError(f"{command} exited with {code}:\n{output.read_text()}")
        return Cost(float(wall_s), float(cpu_s), int(peak_kb) * 1.024 / 1000)

    def in_turns(self, commands: Sequence[Sequence[str | Path]], rounds: int) -> list[Cost]:
        """Each command's median, after one round that warms the caches."""
        costs = [[self.cost(*command) for command in commands] for _ in range(rounds + 1)][1:]
        return [
            Cost(*(median(getattr(cost, name) for cost in column) for name in ("wall_s", "cpu_s", "peak_mb")))
            for column in zip(*costs, strict=True)
        ]

    def gate(self, *options: str | Path) -> Cost:
        """A run on llama.cpp that follows this machine's kernel log and keeps a record, as on a board."""
        board: list[str | Path] = ["--url", self.llama().url, "--hardware", "skip"]
        return self.cost(*GATE, *board, "--seed", "1", "--record", self.folder / "record", *options)
