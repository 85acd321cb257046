"""Write requirements/*.lock: exact versions and hashes for every platform, and no index's address."""

import argparse
import sys
import tempfile
from pathlib import Path

from .packages import project_settings, wanted_by_lock
from .steps import CHECKOUT, lock_file, run


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/lock", description=__doc__)
    parser.add_argument("--upgrade", action="store_true", help="also move every pin to its newest version")
    compile_lock: list[str | Path] = [
        Path(sys.executable).with_name("uv"),
        "pip",
        "compile",
        "--system-certs",
    ]
    compile_lock += ["--universal", "--generate-hashes", "--no-annotate"]
    compile_lock += ["--custom-compile-command=scripts/lock"]
    compile_lock += ["--python-version", project_settings()["project"]["requires-python"].removeprefix(">=")]
    if parser.parse_args().upgrade:
        compile_lock.append("--upgrade")

    constraints: list[str | Path] = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, wanted in wanted_by_lock().items():
            source = Path(scratch, f"{name}.in")
            source.write_text("\n".join(wanted))
            run(*compile_lock, *constraints, source, "--output-file", lock_file(name), cwd=CHECKOUT)
            # The others are parts of the first, so the versions that are tested are the ones that run.
            constraints = ["--constraints", lock_file("test")]
    return 0
