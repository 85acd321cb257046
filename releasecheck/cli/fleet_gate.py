"""Joins a fleet run to the console and the report files."""

import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from releasecheck.cli.fleet_options import check_patterns, rehearse
from releasecheck.config.kinds import api_key
from releasecheck.config.table import REPORTS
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
from releasecheck.report.files import STDOUT, ReportFiles
from releasecheck.report.safe_text import printable


def gate_fleet(
    ansible: Ansible,
    words: tuple[str, ...],
    reports: Mapping[str, str],
    *,
    bundle: str | None,
    records: str | None,
    time_limit_s: float | None,
) -> int:
    key, common = api_key(), rehearse(words)
    inputs = {f"inventory {name}": name for name in ansible.inventories}
    inputs |= {f"{name.partition('/')[0]} {name}": path for name, path in common.copies.items()}
    if bundle:
        bundle = inputs["bundle"] = checked_bundle(bundle, "--bundle")
    files = ReportFiles(reports, inputs)
    hosts = list_hosts(ansible)
    jobs = _jobs(hosts, words, bundle)
    started = datetime.now(UTC)
    in_use = [
        *inputs.values(),
        *reports.values(),
        *(path for job in jobs.values() for path in job.copies.values()),
    ]
    kept = Records(records, started, with_pages="html" in reports)
    for notice in kept.clear(jobs, in_use):
        Console(sys.stderr).print([printable(notice)])

    with closing(Progress.on(sys.stderr, len(jobs))) as progress:
        boards = collect(ansible, jobs, kept, progress, key=key, time_limit_s=time_limit_s)
    fleet = Fleet(boards=boards, started=started, seed=common.options.seed, records=kept.folder)

    def render(key: str, fleet: Fleet) -> str:
        # Links and paths in a report start from where it lies.
        folder = Path.cwd() if reports[key] == STDOUT else Path(reports[key]).parent
        return str(import_module(f"releasecheck.fleet.report.{REPORTS[key].module}").render(fleet, folder))

    fleet = files.write_all(
        fleet, render, lambda fleet, problem: replace(fleet, trouble=fleet.trouble or problem)
    )
    Console.on(files.console_stream).print(lines.render(fleet))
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
        check_patterns(words, own_bundle)
        with _blaming(host):
            check_patterns(arguments, own_bundle)
        # With one seed all boards get the same requests, so that they differ only in what they are.
        seed = () if own.chooses_seed else ("--seed", str(rehearse(words).options.seed))
        jobs[host.name] = Job(
            bundle=own_bundle,
            arguments=[*seed, *own.arguments],
            copies=own.copies,
            file_options=own.file_options,
            tmpdir=host.tmpdir,
            run_id=secrets.token_hex(6),
        )
    return jobs


@contextmanager
def _blaming(host: Host) -> Iterator[None]:
    try:
        yield
    except UsageError as problem:
        raise UsageError(f"releasecheck_options of {host.name}: {problem}") from None
