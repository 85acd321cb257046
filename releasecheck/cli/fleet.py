"""`releasecheck fleet`."""

from typing import Annotated

import typer

from releasecheck.cli.outputs import HtmlPath, JsonPath, JunitPath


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
    ] = 50,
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
    json: JsonPath = None,
    junit: JunitPath = None,
    html: HtmlPath = None,
) -> None:
    """Gate every board of an Ansible inventory. Boards need only sshd and sh."""
    from releasecheck.cli import values
    from releasecheck.cli.fleet_gate import gate_fleet
    from releasecheck.fleet.playbooks import Ansible, require_ansible

    require_ansible()
    ansible = Ansible(
        inventories=[str(values.text("-i", source)) for source in inventory],
        limit=values.text("--limit", limit),
        forks=forks,
    )
    reports = {"json": json, "junit": junit, "html": html}
    code = gate_fleet(
        ansible,
        tuple(run_options or ()),
        {name: values.text(f"--{name}", path) for name, path in reports.items()},
        bundle=values.text("--bundle", bundle),
        records=values.text("--records", records),
        time_limit_s=None
        if time_limit is None
        else values.seconds("--time-limit", time_limit, zero_ok=False),
    )
    raise typer.Exit(code)
