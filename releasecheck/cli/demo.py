"""`releasecheck demo`: a real run against the simulated board."""

import shlex
import sys
from typing import Annotated, Literal

import typer

from releasecheck.cli.run import Stage, run
from releasecheck.errors import UsageError


def demo(
    context: typer.Context,
    fault: Annotated[str | None, typer.Option(metavar="NAME", help="Plant a fault in the board.")] = None,
    dialect: Annotated[
        Literal["lemonade", "lemonade-10.7", "fastflowlm", "llama.cpp"] | None,
        typer.Option(help="The server that the board runs. Default: lemonade, or what the fault needs."),
    ] = None,
    list_faults: Annotated[bool, typer.Option("--list", help="Name the faults.")] = False,
) -> None:
    """Gate a simulated board. It takes the options of `run` too."""
    from releasecheck.report.console import Console
    from releasecheck.sim import FAULTS, SimulatedBoard, find_fault

    if list_faults:
        width = max(map(len, FAULTS))
        lines = (f"{name:{width}}  {each.profile:8}  {each.story}" for name, each in FAULTS.items())
        Console(sys.stdout).print(lines)
        return
    for word in context.args:
        if word.partition("=")[0] in ("--url", "--kernel-log"):
            raise UsageError(f"demo runs on its own simulated board and takes no {word.partition('=')[0]}")
    planted = None if fault is None else find_fault(fault)
    chosen = [
        word for pair in (("--fault", fault), ("--dialect", dialect)) if pair[1] for word in pair if word
    ]
    gate = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    gate.command()(run)
    with SimulatedBoard(dialect, planted) as board:
        # As defaults, which a config overrules; the board's own two come last, and so beat everything.
        words = board.demo_options
        defaults = {
            flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)
        }
        arguments = [*context.args, "--url", board.url, "--kernel-log", str(board.kernel_log)]
        stage = Stage(board.root, shlex.join(chosen))
        gate(arguments, prog_name="releasecheck demo", obj=stage, default_map=defaults)
