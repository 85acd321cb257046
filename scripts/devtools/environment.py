"""`ENVIRONMENT PROGRAM [ARGS]`: set up .venv/ENVIRONMENT if need be, then become its PROGRAM."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from .packages import PYPROJECT, wanted_by_lock
from .steps import CHECKOUT, SetupError, digest, lock_file, locked, run, say

ENVIRONMENTS = CHECKOUT / ".venv"
# The environment that writes the locks cannot depend on them.
LOCKING = "uv"


def pip_install(folder: Path, *arguments: str | Path) -> None:
    run(folder / "bin" / "python", "-I", "-m", "pip", "install", "--no-input", "--no-user", *arguments)


def create(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if find_spec("ensurepip"):
        run(sys.executable, "-I", "-m", "venv", folder)
    elif find_spec("pip"):  # Debian ships the two apart
        run(sys.executable, "-I", "-m", "venv", "--without-pip", folder)
        run(sys.executable, "-I", "-m", "pip", "--python", folder / "bin" / "python", "install", "pip")
    else:
        raise SetupError(f"{sys.executable} has neither ensurepip nor pip; on Debian, install python3-venv")


def install_packages(name: str, folder: Path) -> None:
    create(folder)
    if name == LOCKING:
        pip_install(folder, "uv")
    else:
        # Compiling takes most of an installation's time, and the tests import little of what they install.
        bytecode = "--compile" if name == "run" else "--no-compile"
        pip_install(folder, bytecode, "--require-hashes", "--no-deps", "-r", lock_file(name))


def install_project(name: str, folder: Path) -> None:
    """With no index to turn to, pip also proves that the lock holds all that pyproject.toml asks for."""
    wanted = wanted_by_lock()[name]
    from_what_is_here = ["--isolated", "--no-index", "--no-build-isolation"]
    try:
        pip_install(folder, *from_what_is_here, "-e", CHECKOUT, *wanted)
    except SetupError as error:
        raise SetupError(
            f"{error}\nIf the dependencies in pyproject.toml changed, run scripts/lock."
        ) from error


def set_up(name: str) -> Path:
    folder = ENVIRONMENTS / name
    # Each step leaves a stamp of what it was made from. An environment breaks when it is moved.
    if name == LOCKING:
        steps = [(install_packages, str(folder))]
    else:
        steps = [
            (install_packages, f"{folder} {digest(lock_file(name))}"),
            (install_project, digest(PYPROJECT)),
        ]

    def is_done(step_name: str, inputs: str) -> bool:
        stamp = folder / f"{step_name}.stamp"
        return (
            (folder / "bin" / "python").exists()
            and stamp.exists()
            and stamp.read_bytes() == os.fsencode(inputs)
        )

    if all(is_done(step.__name__, inputs) for step, inputs in steps):
        return folder
    # One lock for all environments: each writes the project's metadata into the checkout.
    with locked(ENVIRONMENTS / "setup.lock"):
        if sys.stderr.isatty():
            say(f"Setting up {folder}")
        for step, inputs in steps:
            if not is_done(step.__name__, inputs):
                stamp = folder / f"{step.__name__}.stamp"
                stamp.unlink(missing_ok=True)
                step(name, folder)
                stamp.write_bytes(os.fsencode(inputs))
    return folder


def keep_bytecode() -> None:
    """Container images often forbid it, and then each start of Python compiles all that it imports."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


def main() -> NoReturn:
    name, program, *arguments = sys.argv[1:]
    if name != "run":
        keep_bytecode()
    path = set_up(name) / "bin" / program
    os.execv(path, [str(path), *arguments])
