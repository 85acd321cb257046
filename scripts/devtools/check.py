"""Run pytest, and in a full run every linter before it. One failure does not hide the next."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from .environment import keep_bytecode, set_up
from .packages import PYPROJECT
from .steps import CHECKOUT, say

TESTS = CHECKOUT / "tests"
MOST_WORKERS = 4


def shell_scripts() -> list[str]:
    folders = [CHECKOUT / name for name in (".ci", "releasecheck", "scripts", "tests")]
    files = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [
        str(path.relative_to(CHECKOUT))
        for path in files
        if path.suffix == ".sh" or (not path.suffix and path.read_bytes().partition(b"\n")[0].endswith(b"sh"))
    ]


def linters() -> list[list[str]]:
    commands = [["ruff", "check"], ["ruff", "format", "--check"], ["mypy", "--strict"], ["lint-imports"]]
    if shutil.which("shellcheck"):
        commands.append(["shellcheck", "--external-sources", *shell_scripts()])
    else:
        say("shellcheck is not on PATH: the shell scripts go unchecked")
    return commands


def passes(command: list[str]) -> bool:
    print(f"$ {shlex.join(command)}", flush=True)
    return subprocess.run(command, cwd=CHECKOUT).returncode == 0


def names_tests(arguments: list[str]) -> bool:
    paths = [Path(word.partition("::")[0]).resolve() for word in arguments]
    return any(path.is_relative_to(TESTS) for path in [Path.cwd(), *paths])


def pytest_command(arguments: list[str]) -> list[str]:
    workers = len(os.sched_getaffinity(0))
    if "--fast" not in arguments:
        # The other tests spend much of their time waiting for a simulated board.
        workers += 2
    command = ["pytest", "-c", str(PYPROJECT), "--dist=loadgroup", f"-n{min(workers, MOST_WORKERS)}"]
    # pytest stays in the caller's folder for the sake of relative paths, and would look for tests there.
    if not names_tests(arguments):
        command.append(str(TESTS))
    return command + arguments


def main() -> int:
    arguments = sys.argv[1:]
    is_full_run = "--fast" not in arguments and not names_tests(arguments)
    environment = set_up("test" if is_full_run else "small")
    os.environ["PATH"] = os.pathsep.join([str(environment / "bin"), *os.get_exec_path()])
    keep_bytecode()
    failed = []
    if is_full_run:
        failed = [" ".join(command[:2]) for command in linters() if not passes(command)]

    with subprocess.Popen(pytest_command(arguments)) as tests:
        while tests.returncode is None:
            # Ctrl-C reaches pytest too. It must be left to stop the servers that it started.
            with suppress(KeyboardInterrupt):
                tests.wait()
    if failed:
        say(f"These failed, further up: {', '.join(failed)}")
    return tests.returncode or int(bool(failed))
