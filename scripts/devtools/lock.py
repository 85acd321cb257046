"""Write requirements/*.lock: exact versions and hashes for every platform, and no index's address."""

import argparse
import sys
import tempfile
from pathlib import Path

from .environment import project_settings
from .steps import CHECKOUT, lock_file, run


def wanted_by_lock() -> dict[str, list[str]]:
    """Largest first. Each lock is a part of the one before, so the tested versions are the ones that run."""
    settings = project_settings()
    core = settings["project"]["dependencies"]
    extras = [name for extra in settings["project"]["optional-dependencies"].values() for name in extra]
    to_run = [*core, *extras, *settings["build-system"]["requires"]]
    return {"test": [*to_run, *settings["dependency-groups"]["dev"]], "run": to_run, "core": core}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/lock", description=__doc__)
    parser.add_argument("--upgrade", action="store_true", help="also move every pin to its newest version")
    compile_lock: list[str | Path] = [
        Path(sys.executable).with_name("uv"),
        "pip",
        "compile",
        "--system-certs",
    ]
    compile_lock += [
        "--universal",
        "--generate-hashes",
        "--no-annotate",
        "--custom-compile-command=scripts/lock",
    ]
    compile_lock += ["--python-version", project_settings()["project"]["requires-python"].removeprefix(">=")]
    if parser.parse_args().upgrade:
        compile_lock.append("--upgrade")

    constraints: list[str | Path] = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, wanted in wanted_by_lock().items():
            source = Path(scratch, f"{name}.in")
            source.write_text("\n".join(wanted))
            run(*compile_lock, *constraints, source, "--output-file", lock_file(name), cwd=CHECKOUT)
            constraints = ["--constraints", lock_file(name)]
    return 0
