"""Fetch what the tests can use, then run every linter and pytest. One failure does not hide the next."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from . import downloads
from .steps import CHECKOUT, SetupError, say

TOOLS = Path(sys.executable).parent
TESTS = CHECKOUT / "tests"


def fetch_what_can_be_had() -> None:
    wanted = [download for program, download in downloads.PROGRAMS.items() if not shutil.which(program)]
    wanted += [
        downloads.MODELS,
        downloads.wheels("run"),
        downloads.BUNDLE_RUNTIME,
        downloads.bundled_wheels(),
    ]
    if shutil.which("qemu-system-x86_64"):
        wanted.append(downloads.DEBIAN_KERNEL)
    for download in wanted:
        try:
            download.fetch()
        except SetupError as error:
            say(f"The tests that need {download.name} will skip: {error}")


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


def pytest_command(arguments: list[str]) -> list[str]:
    command = [
        "pytest",
        "-c",
        str(CHECKOUT / "pyproject.toml"),
        "--dist=loadgroup",
        "--maxprocesses=4",
        "-nauto",
    ]
    # pytest stays in the caller's folder for the sake of relative paths, and would look for tests there.
    names_tests = any(Path(word.partition("::")[0]).resolve().is_relative_to(TESTS) for word in arguments)
    if not names_tests and not Path.cwd().is_relative_to(TESTS):
        command.append(str(TESTS))
    return command + arguments


def main() -> int:
    os.environ["PATH"] = os.pathsep.join([str(TOOLS), *os.get_exec_path()])
    fetch_what_can_be_had()
    failed = [" ".join(command[:2]) for command in linters() if not passes(command)]

    with subprocess.Popen(pytest_command(sys.argv[1:])) as tests:
        while tests.returncode is None:
            # Ctrl-C reaches pytest too. It must be left to stop the servers that it started.
            with suppress(KeyboardInterrupt):
                tests.wait()
    if failed:
        say(f"These failed, further up: {', '.join(failed)}")
    return tests.returncode or int(bool(failed))
