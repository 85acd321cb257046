"""Reading the kernel log: around a request, and a whole saved file against grep."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median

from releasecheck.board.kernel_log import KernelWatch
from releasecheck.kernel import Rules
from releasecheck.kernel.signatures import SIGNATURES
from releasecheck.rowkit.made import TDR

from .measure import Bench, Figure

# The chatter of a busy board. Each {} becomes a number, and {word} a name that no other line has.
LINES = (
    "usb 1-{}: new high-speed USB device number {} using xhci_hcd",
    "[UFW BLOCK] IN=eth0 OUT= SRC=192.0.2.{} DST=192.0.2.{} LEN={} TTL={} PROTO=UDP SPT={} DPT={}",
    'audit: type=1400 audit({}.{}:{}): apparmor="ALLOWED" operation="open" name="/var/lib/{word}" pid={}',
    "amdxdna 0000:c6:00.1: [drm] *ERROR* aie2_hwctx_cfg_debug_bo: Get bo {} failed",
    "docker0: port {}(veth{}) entered forwarding state",
    "wlan0: Limiting TX power to {} ({} - {}) dBm as advertised",
    "EXT4-fs (nvme0n1p{}): mounted filesystem with ordered data mode. Quota mode: none.",
    "amdgpu 0000:c5:00.0: amdgpu: SMU is resumed successfully!",
)


def grep_pattern() -> str:
    """Every signature as one pattern for GNU `grep -E`."""
    joined = "|".join(dict.fromkeys(signature.pattern for signature in SIGNATURES))
    return re.sub(r"\?P<\w+>", "", joined).replace(r"\d", "[0-9]")


def write_log(path: Path, megabytes: int) -> Path:
    random = Random(1)
    with path.open("w") as file:
        written, uptime_s = 0, 0.0
        while written < megabytes * 10**6:
            uptime_s += random.random()
            numbers = (random.randrange(10 ** random.randint(1, 5)) for _ in range(6))
            word = "".join(random.choices("ghijklmnopqrstuvwxyz", k=8))
            line = TDR if random.random() < 0.0005 else random.choice(LINES).format(*numbers, word=word)
            written += file.write(f"[{uptime_s:12.6f}] {line}\n")
    return path


def figures(bench: Bench) -> Iterator[Figure]:
    small, large = (write_log(bench.folder / f"{size}.log", size) for size in (10, 100))
    rounds = [
        (
            bench.cost(bench.gate, "log", large, exit_code=1),
            bench.cost("env", "LC_ALL=C", "grep", "-cE", grep_pattern(), large),
        )
        for _ in range(6)
    ][1:]
    ours, grep = (median(cost.wall_s for cost in column) for column in zip(*rounds, strict=True))
    yield Figure("`log` on 100 MB against `grep -cE`", f"{ours:.2f} s against {grep:.2f} s", ours / grep, 10)
    peak_mb, least_mb = rounds[0][0].peak_mb, bench.cost(bench.gate, "log", small, exit_code=1).peak_mb
    figures = f"{peak_mb:.1f} MB against {least_mb:.1f} MB"
    yield Figure("Peak memory of `log`, 100 MB against 10 MB", figures, peak_mb / least_mb, 1.05)
    long_us, short_us = (reading_us(path) for path in (large, write_log(bench.folder / "1.log", 1)))
    figures = f"{long_us:.0f} µs against {short_us:.0f} µs"
    yield Figure("Reading 10 new records, after 100 MB against after 1 MB", figures, long_us / short_us, 1.15)


def reading_us(path: Path) -> float:
    times = []
    with closing(KernelWatch(str(path), Rules())) as watch, path.open("a", buffering=1) as file:
        for number in range(500):
            file.write(f"[{10**7 + number}.000000] {LINES[-1]}\n" * 10)
            began = time.perf_counter()
            window = watch.take()
            times.append(time.perf_counter() - began)
            assert len(window.records) == 10, window
    return median(times) * 1e6
