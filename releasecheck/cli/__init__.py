"""The command line. Each command loads what it needs when it is called."""

import io
import sys
from typing import Annotated

import typer

from releasecheck import __version__
from releasecheck.cli.compare import compare
from releasecheck.cli.demo import demo
from releasecheck.cli.fleet import fleet
from releasecheck.cli.judge import judge
from releasecheck.cli.log import log
from releasecheck.cli.rows import rows
from releasecheck.cli.run import run
from releasecheck.errors import UsageError
from releasecheck.report.safe_text import printable

_EXIT_USAGE, _EXIT_UNKNOWN = 2, 3

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(run)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(demo)
app.command()(rows)
app.command()(log)
app.command()(judge)
app.command()(compare)
app.command()(fleet)


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def _top(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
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
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments.insert(0, "run")
    try:
        app(arguments, prog_name="releasecheck")
    except UsageError as problem:
        _leave(_EXIT_USAGE, f"releasecheck: {problem}")
    except SystemExit as leaving:
        # typer turns Ctrl-C into 130; for a gate it means "no verdict".
        if leaving.code == 130:
            _leave(_EXIT_UNKNOWN, "releasecheck: interrupted")
        raise
    except KeyboardInterrupt:
        _leave(_EXIT_UNKNOWN, "releasecheck: interrupted")
    except Exception as problem:
        # Python's own exit code for a crash is 1, which would read as a board that failed.
        _leave(_EXIT_UNKNOWN, f"releasecheck: the gate itself broke: {type(problem).__name__}: {problem}")


def _leave(code: int, message: str) -> None:
    typer.echo("\n".join(map(printable, message.split("\n"))), err=True)
    sys.exit(code)
