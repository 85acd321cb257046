"""Run one step of a set-up: silent when it works, explained when it does not."""

import fcntl
import hashlib
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

CHECKOUT = Path(__file__).resolve().parents[2]

STEP_TIMEOUT_S = 900
LINES_OF_EXPLANATION = 15
# What releasecheck itself exits with when it breaks. Exit 1 would say that the board failed.
EXIT_NOT_SET_UP = 3
EXIT_INTERRUPTED = 130


class SetupError(Exception):
    """A step failed; the message says which and why."""


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """The command's output. It gets no stdin: that belongs to the program being set up."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=STEP_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SetupError(f"{words[0]} could not be run to its end: {error}") from error
    if done.returncode:
        ending = (done.stdout + done.stderr).strip().splitlines()[-LINES_OF_EXPLANATION:]
        raise SetupError("\n".join([f"`{shlex.join(words)}` exited with {done.returncode}:", *ending]))
    return done.stdout


def digest(*files: Path) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:12]


def lock_file(name: str) -> Path:
    return CHECKOUT / "requirements" / f"{name}.lock"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for our turn. The kernel frees the lock of a process that dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def run_script(main: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(main())
    except (SetupError, OSError) as error:
        say(f"error: {error}")
        sys.exit(EXIT_NOT_SET_UP)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
