"""What a fleet run costs the controller: python -m tests.fleet.measure BUNDLE BOARDS [FLEET OPTIONS]

The simulated boards run on this machine too, so the wall time is mostly theirs. The controller's CPU time
and memory are those of `releasecheck fleet` and all below it: Ansible, its workers and ssh.
"""

import os
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.fleet.lab import QUICK, Lab, descendants, read_proc


def memory_mb(pid):
    """Proportional set size: a page that forked workers share counts once."""
    rollups = (read_proc(each, "smaps_rollup") for each in (pid, *descendants(pid)))
    return sum(int(kb) for text in rollups for kb in re.findall(rb"^Pss: +(\d+)", text, re.MULTILINE)) / 1024


def busy_s():
    user, nice, system, _idle, _iowait, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def main(bundle, boards, *options):
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        for number in range(int(boards)):
            lab.add(f"board{number}")
        reports = ["--json", "fleet.json", "--junit", "fleet.xml", "--html", "fleet.html"]
        load, busy_before_s, started_at, peak_mb = os.getloadavg()[0], busy_s(), time.monotonic(), 0
        # Fifty boards that unpack on a few cores keep a simulated server waiting.
        patient = [*QUICK, "--ready-wait", "120"]
        process = lab.start(
            *("--bundle", Path(bundle).absolute(), *reports, *options, "--", *patient),
            stdout=None,
            stderr=None,
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak_mb = max(peak_mb, memory_mb(process.pid))
            time.sleep(1)
        usage = ended[2]
        print(f"results: {dict(Counter(board['result'] for board in lab.report().values()))}")
        print(f"wall time: {time.monotonic() - started_at:.0f} s")
        print(f"controller: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, at most {peak_mb:.0f} MB")
        print(
            f"machine: {busy_s() - busy_before_s:.0f} s of CPU on {os.cpu_count()} cores, load {load:.1f} before"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
