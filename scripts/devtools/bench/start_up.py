"""--self-test against importing the four libraries, by CPU time."""

from collections.abc import Iterator
from statistics import median

from .measure import Bench, Figure


def figures(bench: Bench) -> Iterator[Figure]:
    imports = (bench.gate.with_name("python"), "-c", "import typer, rich, httpx, pyudev")
    # In turns, after one round that warms the caches.
    rounds = [(bench.cost(bench.gate, "--self-test").cpu_s, bench.cost(*imports).cpu_s) for _ in range(12)][
        1:
    ]
    ours_s, theirs_s = map(median, zip(*rounds, strict=True))
    both = f"{ours_s:.2f} s against {theirs_s:.2f} s"
    yield Figure("CPU time of `--self-test` against the four imports", both, ours_s / theirs_s, 3)
