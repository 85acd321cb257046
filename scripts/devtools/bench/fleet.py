"""What `fleet` costs the controller, on simulated boards behind sshd. BENCH_BOARDS sets their number."""

import os
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from releasecheck.fleet.bundle import bundle_of_checkout

from ..steps import CHECKOUT
from .measure import Bench, Figure

_GOAL_BOARDS, _GOAL_MB = 100, 600


def figures(bench: Bench) -> Iterator[Figure]:
    sys.path.append(str(CHECKOUT))
    labs = import_module("tests.fleet.lab")
    boards = int(os.environ.get("BENCH_BOARDS", _GOAL_BOARDS))
    bundle = Path(os.environ.get("RELEASECHECK_BUNDLE") or bundle_of_checkout()).absolute()
    folder = bench.folder / "fleet"
    folder.mkdir()
    with labs.Lab(folder) as lab, (folder / "output").open("w") as output:
        for number in range(boards):
            lab.add(f"board{number}")
        reports = ["--json", "fleet.json", "--junit", "fleet.xml", "--html", "fleet.html"]
        # Forty boards that unpack on a few cores keep a simulated server waiting.
        options = [*labs.QUICK, "--ready-wait", "120"]
        before = os.times()
        process = lab.start("--bundle", bundle, *reports, "--", *options, stdout=output, stderr=output)
        peak: Counter[str] = Counter()
        while process.poll() is None:
            peak = max(peak, _memory_kb(labs, process.pid), key=Counter.total)
            time.sleep(0.5)
        after = os.times()
    if process.returncode:
        raise RuntimeError(f"not every board passed:\n{(folder / 'output').read_text()}")
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    parts = ", ".join(f"{kb / 1024:.0f} MB in {name}" for name, kb in peak.most_common())
    yield Figure(
        f"Peak memory of `fleet` on {boards} boards",
        f"{parts}; {cpu_s:.0f} s of CPU",
        peak.total() / 1024,
        _GOAL_MB if boards == _GOAL_BOARDS else None,
        " MB",
    )


def _memory_kb(labs: ModuleType, command: int) -> Counter[str]:
    """Proportional set size of the command and all below it: a page that forked workers share counts once."""
    sizes: Counter[str] = Counter()
    for pid in (command, *labs.descendants(command)):
        if pid == command:
            name = "the command"
        elif b"ansible.cli.playbook" in labs.read_proc(pid, "cmdline"):
            name = "Ansible and its workers"
        else:
            name = "ssh and its wrapper"
        for kb in re.findall(rb"^Pss: +(\d+)", labs.read_proc(pid, "smaps_rollup"), re.MULTILINE):
            sizes[name] += int(kb)
    return sizes
