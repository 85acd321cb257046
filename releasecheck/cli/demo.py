"""`releasecheck demo`: a real run against the simulated board."""

import shlex
import sys
from dataclasses import replace
from typing import Annotated, Any, Literal

import typer

from releasecheck.cli.options import takes
from releasecheck.cli.run import Operand, with_record
from releasecheck.config.settings import Config, gather, read_configs
from releasecheck.config.table import OPTIONS
from releasecheck.errors import UsageError


@takes(
    OPTIONS, url="Not here: the board is the demo's own.", kernel_log="Not here: the log is the demo's own."
)
def demo(
    operand: Operand = None,
    fault: Annotated[str | None, typer.Option(metavar="NAME", help="Plant a fault in the board.")] = None,
    habit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Give the models a healthy habit, such as markdown. Repeatable."),
    ] = None,
    workload: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Give the board a model of this workload, such as embedding. Repeatable."
        ),
    ] = None,
    dialect: Annotated[
        Literal["lemonade", "lemonade-10.7", "fastflowlm", "llama.cpp"] | None,
        typer.Option(help="The server that the board runs. Default: lemonade, or what the fault needs."),
    ] = None,
    list_faults: Annotated[bool, typer.Option("--list", help="Name the faults.")] = False,
    **given: Any,
) -> None:
    """Gate a simulated board. It takes the options of `run`, with defaults that suit that board."""
    from releasecheck.cli.demo_baseline import baseline_from
    from releasecheck.cli.on_console import gate_on_console
    from releasecheck.cli.self_test import run_self_test
    from releasecheck.engine.surroundings import Site
    from releasecheck.report.console import Console
    from releasecheck.sim import FAULTS, SimulatedBoard, find_fault

    if list_faults:
        width = max(map(len, FAULTS))
        Console(sys.stdout).print(
            f"{name:{width}}  {each.profile:8}  {each.description}" for name, each in FAULTS.items()
        )
        return
    for key in ("url", "kernel_log"):
        if given[key] is not None:
            raise UsageError(f"demo runs on its own simulated board and takes no {OPTIONS[key].flag}")
    if given["self_test"]:
        raise typer.Exit(run_self_test(gather(given)))
    habits = habit or []
    chosen = [("--fault", fault), ("--dialect", dialect), *(("--habit", name) for name in habits)]
    chosen += [("--workload", name) for name in workload or ()]
    arguments = shlex.join(word for flag, value in chosen if value for word in (flag, value))
    with SimulatedBoard(
        dialect, None if fault is None else find_fault(fault), habits=habits, workloads=workload or ()
    ) as board:
        # A fault's config goes with its board, so no repeat command may name it.
        defaults = board.demo_options
        planted = [replace(config, path=None) for config in read_configs(defaults.pop("config", ()))]
        given = with_record(given, operand) | {"url": board.url, "kernel_log": str(board.kernel_log)}
        settings = gather(given, below=[Config(options=defaults), *planted])
        settings = replace(settings, options=replace(settings.options, simulated=arguments))
        if board.fault and board.fault.needs_baseline and "baseline" not in settings.values:
            with SimulatedBoard(board.state.dialect, habits=habits, workloads=board.state.workers) as twin:
                baseline = baseline_from(twin, settings.options, board.fault.row)
            settings = replace(settings, options=replace(settings.options, baseline=baseline))
        raise typer.Exit(gate_on_console(settings, Site(root=board.root)))
