"""Measure what the gate costs, each figure beside its yardstick. Run it on an otherwise idle machine."""

import argparse
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from .. import downloads, servers
from . import chunks, first_fail, fleet, logs, memory, standard, start_up
from .measure import Bench

PARTS = {
    "standard": standard.figures,
    "chunks": chunks.figures,
    "self-test": start_up.figures,
    "memory": memory.figures,
    "first-fail": first_fail.figures,
    "logs": logs.figures,
    "fleet": fleet.figures,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="releasecheck-bench-")))

        @cache
        def llama() -> servers.Server:
            found = shutil.which("llama-server")
            program = (
                Path(found) if found else downloads.PROGRAMS["llama-server"].fetch() / "bin/llama-server"
            )
            return stack.enter_context(servers.llama(program, downloads.MODELS.fetch() / "smol.gguf", folder))

        bench = Bench(folder, llama)
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}\n")
        print("| Measure | Figures | Result | Goal | |\n|---|---|---|---|---|", flush=True)
        for part in parts:
            for figure in PARTS[part](bench):
                print(figure, flush=True)
    return 0
