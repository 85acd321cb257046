"""Joins a fleet run to the console and the report files."""

import os
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from releasecheck.cli import values
from releasecheck.cli.fleet_options import check_patterns, rehearse
from releasecheck.cli.outputs import STDOUT, Outputs
from releasecheck.errors import UsageError
from releasecheck.fleet.bundle import bundle_of_checkout, checked_bundle
from releasecheck.fleet.collect import collect
from releasecheck.fleet.inventory import Host, list_hosts
from releasecheck.fleet.job import Job
from releasecheck.fleet.matrix import Fleet
from releasecheck.fleet.playbooks import Ansible
from releasecheck.fleet.records import Records
from releasecheck.fleet.report import lines
from releasecheck.fleet.report.progress import Progress
from releasecheck.report.console import Console

_RENDERERS = {"json": "json_report", "junit": "junit", "html": "html"}


def gate_fleet(
    ansible: Ansible,
    words: tuple[str, ...],
    reports: Mapping[str, str | None],
    *,
    bundle: str | None,
    records: str | None,
    time_limit_s: float | None,
) -> int:
    key, common = values.api_key(), rehearse(words)
    inputs = {
        "bundle": bundle,
        **common.copies,
        **{f"inventory {name}": name for name in ansible.inventories},
    }
    outputs = Outputs(reports, inputs)
    bundle = bundle and checked_bundle(bundle, "--bundle")
    # Now, as an inventory that is broken today must not leave yesterday's PASS in place.
    outputs.clear()
    hosts = list_hosts(ansible)
    jobs = _jobs(hosts, words, bundle)
    started = datetime.now(UTC)
    in_use = [
        *inputs.values(),
        *reports.values(),
        *(path for job in jobs.values() for path in job.copies.values()),
    ]
    kept = Records(records, started, with_pages=reports["html"] is not None)
    kept.clear(jobs, in_use=[path for path in in_use if path])

    with closing(Progress.on(sys.stderr, len(jobs))) as progress:
        boards = collect(ansible, jobs, kept, progress, key=key, time_limit_s=time_limit_s)
    fleet = Fleet(boards=boards, started=started, seed=common.options.seed, records=kept.folder)
    fleet = _write_reports(fleet, outputs, reports)
    Console.on(outputs.console_stream).print(lines.render(fleet))
    return fleet.exit_code


def _jobs(hosts: Sequence[Host], words: tuple[str, ...], bundle: str | None) -> dict[str, Job]:
    jobs = {}
    for host in hosts:
        # A board's own options come last, and so count.
        arguments = (*words, *host.options)
        with _blaming(host):
            own = rehearse(arguments)
        if host.bundle:
            own_bundle = checked_bundle(host.bundle, f"releasecheck_bundle of {host.name}")
        else:
            own_bundle = bundle = bundle or bundle_of_checkout()
        check_patterns(rehearse(words).options, own_bundle)
        with _blaming(host):
            check_patterns(own.options, own_bundle)
        # With one seed all boards get the same requests, so that they differ only in what they are.
        seed = () if own.chooses_seed else ("--seed", str(rehearse(words).options.seed))
        jobs[host.name] = Job(
            bundle=own_bundle,
            arguments=[*seed, *arguments],
            copies=own.copies,
            file_options=own.file_options,
            environment=own.environment,
            tmpdir=host.tmpdir,
            run_id=secrets.token_hex(6),
            controller_pid=os.getpid(),
        )
    return jobs


@contextmanager
def _blaming(host: Host) -> Iterator[None]:
    try:
        yield
    except UsageError as problem:
        raise UsageError(f"releasecheck_options of {host.name}: {problem}") from None


def _write_reports(fleet: Fleet, outputs: Outputs, paths: Mapping[str, str | None]) -> Fleet:
    """The fleet, which no longer passes if a report is missing."""

    def write(name: str, fleet: Fleet) -> str | None:
        path = str(paths[name])
        # Links and paths in a report start from where it lies.
        folder = Path.cwd() if path == STDOUT else Path(path).parent
        render = import_module(f"releasecheck.fleet.report.{_RENDERERS[name]}").render
        return outputs.write_text(name, render(fleet, folder))

    files = [name for name, path in paths.items() if path not in (None, STDOUT)]
    if lost := [problem for name in files if (problem := write(name, fleet))]:
        fleet = replace(fleet, trouble=lost[0])
        for name in files:
            write(name, fleet)
    piped = [name for name, path in paths.items() if path == STDOUT]
    return replace(fleet, trouble=problem) if piped and (problem := write(piped[0], fleet)) else fleet
