"""`releasecheck run`."""

from typing import Annotated, Any

import typer

from releasecheck.cli.options import takes
from releasecheck.cli.self_test import run_self_test
from releasecheck.config.kinds import api_key
from releasecheck.config.settings import gather
from releasecheck.config.table import OPTIONS
from releasecheck.errors import UsageError

Operand = Annotated[str | None, typer.Argument(metavar="RECORD", hidden=True)]


@takes(OPTIONS)
def run(operand: Operand = None, **given: Any) -> None:
    """Gate this board. The API key, if the server needs one, comes from LEMONADE_API_KEY."""
    settings = gather(with_record(given, operand))
    if given["self_test"]:
        raise typer.Exit(run_self_test(settings))
    from releasecheck.cli.on_console import gate_on_console
    from releasecheck.engine.surroundings import Site

    raise typer.Exit(gate_on_console(settings, Site(api_key())))


def with_record(given: dict[str, Any], operand: str | None) -> dict[str, Any]:
    """Both `--resume PATH` and `--record PATH --resume` name the record."""
    if operand is None:
        return given
    if not given["resume"]:
        raise UsageError(
            f"unexpected argument {operand!r}; a command such as `judge` comes before any option"
        )
    if given["record"] not in (None, operand):
        raise UsageError("--resume goes on in the record that it is given; leave --record out")
    return given | {"record": operand}
