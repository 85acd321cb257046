"""Peak memory of a soak, and of one ten times as long."""

from collections.abc import Iterator

from releasecheck.sim import SimulatedBoard

from .measure import MOST_MEMORY_MB, Bench, Figure

SHORT, LONG = 200, 2000


def figures(bench: Bench) -> Iterator[Figure]:
    short_mb, long_mb = peak_mb(bench, SHORT), peak_mb(bench, LONG)
    yield Figure("Peak memory of a soak", f"{LONG:,} requests", long_mb, MOST_MEMORY_MB, " MB")
    both = f"{long_mb:.1f} MB against {short_mb:.1f} MB"
    yield Figure(f"The same against a soak of {SHORT}", both, long_mb / short_mb, 1.05)


def peak_mb(bench: Bench, requests: int) -> float:
    # Simulated, since a real model would need hours for as many requests.
    with SimulatedBoard("fastflowlm") as board:
        place = ("--url", board.url, "--kernel-log", str(board.kernel_log), "--hardware", "require")
        soak = ("--row", "chat-npu-wear", "--row", "kernel-log", "--soak", str(requests), "--settle", "0")
        return bench.cost(
            bench.gate, *place, *soak, "--record", bench.folder / f"soak-{requests}.jsonl"
        ).peak_mb
