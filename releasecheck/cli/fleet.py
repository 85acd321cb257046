"""`releasecheck fleet`."""

from typing import Annotated, Any

import typer

from releasecheck.cli.options import takes
from releasecheck.config import kinds
from releasecheck.config.table import REPORTS


@takes([key for key, report in REPORTS.items() if report.of_a_fleet])
def fleet(
    inventory: Annotated[
        list[str],
        typer.Option("--inventory", "-i", metavar="INVENTORY", help="An Ansible inventory, or host1,host2,"),
    ],
    run_options: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- RUN OPTIONS]", help="Options of `run`, for every board."),
    ] = None,
    limit: Annotated[
        str | None, typer.Option("--limit", "-l", metavar="PATTERN", help="Gate only these hosts or groups.")
    ] = None,
    forks: Annotated[
        int, typer.Option("--forks", "-f", metavar="N", min=1, max=1000, help="Boards to gate at a time.")
    ] = 40,
    bundle: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            envvar="RELEASECHECK_BUNDLE",
            help="The one-file build to copy. Default: built from the checkout.",
        ),
    ] = None,
    records: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER", help="Gets each board's record. Default: a new one in releasecheck-records."
        ),
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="S", help="Give up on a board after this long, even if it is still at work."),
    ] = None,
    **given: Any,
) -> None:
    """Gate every board of an Ansible inventory. Boards need only sshd and sh."""
    from releasecheck.cli.fleet_gate import gate_fleet
    from releasecheck.fleet.playbooks import Ansible, require_ansible

    require_ansible()
    texts = {"limit": limit, "bundle": bundle, "records": records, **given}
    texts = {key: kinds.text(f"--{key}", value) for key, value in texts.items() if value is not None}
    ansible = Ansible(
        inventories=[kinds.text("-i", source) for source in inventory], limit=limit, forks=forks
    )
    reports = {key: texts[key] for key in given if key in texts}
    time_limit_s = None if time_limit is None else kinds.time_limit("--time-limit", time_limit)
    words = tuple(run_options or ())
    raise typer.Exit(
        gate_fleet(ansible, words, reports, bundle=bundle, records=records, time_limit_s=time_limit_s)
    )
