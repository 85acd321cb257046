"""--self-test against importing the four libraries."""

import sys
from collections.abc import Iterator

from .measure import GATE, Bench, Figure


def figures(bench: Bench) -> Iterator[Figure]:
    imports = (sys.executable, "-c", "import typer, rich, httpx, pyudev")
    ours, theirs = bench.in_turns([(*GATE, "--self-test"), imports], rounds=11)
    figures = f"{ours.wall_s:.2f} s against {theirs.wall_s:.2f} s"
    yield Figure("`--self-test` against the four imports", figures, ours.wall_s / theirs.wall_s, 3)
