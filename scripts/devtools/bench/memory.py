"""Peak memory of a soak, and of one ten times as long."""

from collections.abc import Iterator

from releasecheck.sim import SimulatedBoard

from .measure import GATE, Bench, Figure

SOAKS = (300, 3000)


def figures(bench: Bench) -> Iterator[Figure]:
    peaks = []
    for requests in SOAKS:
        # Simulated, since a real model would need hours for as many requests.
        with SimulatedBoard("fastflowlm") as board:
            options = ["--url", board.url, "--kernel-log", str(board.kernel_log), "--hardware", "require"]
            options += [
                "--row",
                "chat-npu-wear",
                "--row",
                "kernel-log",
                "--soak",
                str(requests),
                "--settle",
                "0",
            ]
            peaks.append(bench.cost(*GATE, *options, "--record", bench.folder / "record").peak_mb)
    figures = f"{peaks[1]:.1f} MB against {peaks[0]:.1f} MB"
    yield Figure(
        f"Peak memory, a soak of {SOAKS[1]:,} against {SOAKS[0]}", figures, peaks[1] / peaks[0], 1.05
    )
