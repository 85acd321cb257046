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
from . import chunks, logs, memory, start_up, wall_time
from .measure import Bench

PARTS = {
    "wall": wall_time.figures,
    "chunks": chunks.figures,
    "self-test": start_up.figures,
    "memory": memory.figures,
    "logs": logs.figures,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="releasecheck-bench-")))
        # An installed package has its bytecode; a checkout may not.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")

        @cache
        def llama() -> servers.Server:
            found = shutil.which("llama-server")
            program = (
                Path(found) if found else downloads.PROGRAMS["llama-server"].fetch() / "bin/llama-server"
            )
            # One slot and no store of old prompts, so that a replay finds no more in the cache than the gate did.
            plain = ["--parallel", 1, "--cache-ram", 0]
            return stack.enter_context(
                servers.llama(program, downloads.MODELS.fetch() / "smol.gguf", folder, plain)
            )

        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}\n")
        print("| Measure | Figures | Result | Goal | |\n|---|---|---|---|---|", flush=True)
        for part in parts:
            for figure in PARTS[part](Bench(folder, llama)):
                print(figure, flush=True)
    return 0
