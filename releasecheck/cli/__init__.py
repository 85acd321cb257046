"""The command line. Each command loads what it needs when it is called."""

import io
import sys
from itertools import pairwise
from typing import Annotated, NoReturn

import typer

from releasecheck import __version__
from releasecheck.cli.bugreport import bugreport
from releasecheck.cli.demo import demo
from releasecheck.cli.fleet import fleet
from releasecheck.cli.judge import compare, judge
from releasecheck.cli.log import log
from releasecheck.cli.options import new_app
from releasecheck.cli.reproduce import replay, shrink
from releasecheck.cli.rows import rows
from releasecheck.cli.run import run
from releasecheck.cli.self_test import run_self_test
from releasecheck.cli.show import show
from releasecheck.cli.trend import trend
from releasecheck.config.settings import gather
from releasecheck.config.table import REPORTS
from releasecheck.errors import UsageError
from releasecheck.report.files import forget_earlier_reports
from releasecheck.report.safe_text import printable

_EXIT_USAGE, _EXIT_UNKNOWN, _EXIT_CTRL_C = 2, 3, 130
_COMMANDS = {
    command.__name__: command
    for command in (run, demo, rows, log, judge, show, replay, shrink, bugreport, compare, trend, fleet)
}
_HELP = {"-h", "--help"}


def _top(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Gate a board that ships an NPU chat backend.

    Without a command it is `run`, so `releasecheck --profile quick` and `releasecheck --self-test` work.
    Exit codes: 0 pass, 1 fail, 2 usage error, 3 unknown.
    """
    if version:
        typer.echo(f"releasecheck {__version__}")
        raise typer.Exit


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in {*_HELP, "--version"}):
        arguments.insert(0, "run")
    try:
        if arguments == ["run", "--self-test"]:
            # typer would import pydantic and build a validator for each option, which doubles the self-test's time.
            sys.exit(run_self_test(gather({})))
        _forget_earlier_reports(arguments)
        _app(arguments[0])(arguments, prog_name="releasecheck")
    except UsageError as problem:
        _leave(_EXIT_USAGE, str(problem))
    except SystemExit as leaving:
        # typer turns Ctrl-C into an exit code of its own; for a gate it means "no verdict".
        if leaving.code == _EXIT_CTRL_C:
            _leave(_EXIT_UNKNOWN, "interrupted")
        raise
    except KeyboardInterrupt:
        _leave(_EXIT_UNKNOWN, "interrupted")
    except Exception as problem:
        # Python's own exit code for a crash is 1, which would read as a board that failed.
        _leave(_EXIT_UNKNOWN, f"the gate itself broke: {type(problem).__name__}: {problem}")


def _app(wanted: str) -> typer.Typer:
    app = new_app()
    app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})(_top)
    # typer builds every command that it is given, so it gets them all only to list them.
    for command in [_COMMANDS[wanted]] if wanted in _COMMANDS else _COMMANDS.values():
        app.command()(command)
    return app


def _forget_earlier_reports(arguments: list[str]) -> None:
    """The arguments are read loosely here, as the real parser stops at the first mistake."""
    lists_faults = arguments[0] == "demo" and "--list" in arguments
    if (
        arguments[0] in ("log", "rows", "show", "bugreport", "--version")
        or lists_faults
        or _HELP & set(arguments)
    ):
        return
    if "--dry-run" in arguments:
        return
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    reports = [
        value for flag, value in pairwise(words) if flag.removeprefix("--") in REPORTS and flag[:2] == "--"
    ]
    configs = [value for flag, value in pairwise(words) if flag == "--config"]
    writes_configs_reports = (
        arguments[0] not in ("judge", "fleet", "shrink") and "--self-test" not in arguments
    )
    forget_earlier_reports(reports, configs if writes_configs_reports else ())


def _leave(code: int, message: str) -> NoReturn:
    typer.echo("\n".join(map(printable, f"releasecheck: {message}".split("\n"))), err=True)
    sys.exit(code)
