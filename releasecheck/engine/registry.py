"""Finds the rows: the built-in ones, those of other packages, of loose files, and of a config."""

import pkgutil
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import get_args

from releasecheck.engine.scenario_files import read_scenarios
from releasecheck.errors import ReleasecheckError, UsageError
from releasecheck.evidence.options import Options
from releasecheck.evidence.policy import Policy
from releasecheck.evidence.verdict import unknown
from releasecheck.policy import baseline, site_checks
from releasecheck.policy.rows import RULE_ROWS, rule_rows
from releasecheck.rowkit.plan import names_of, require_match
from releasecheck.rowkit.row import Phase, Row
from releasecheck.scenario.sending import scenario_row

GROUP = "releasecheck.rows"
_BUILT_IN = "releasecheck_rows"
_STAGES = {"machine": 0, "model": 1, "npu-model": 1, "run": 2}
_OTHER_LINES = {baseline.CHECK.name, "whole-run"}


class BrokenRow(Row):
    """Stands in for a plugin that would not load. It is in every profile, so it cannot go unnoticed."""


def rows_for(options: Options) -> dict[str, Row]:
    """Every row that these options bring. They must be the user's own: those of a record could name any file to run."""
    return rows_under(options.policy, row_files=options.row_files, scenarios=options.scenarios)


def load_rows(row_files: Sequence[str] = ()) -> dict[str, Row]:
    rows = {row.name: row for row in _built_in_rows()}
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        # The metadata of release 1.0 lists the built-in rows too, and may still lie around.
        if point.value.startswith(f"{_BUILT_IN}."):
            continue
        try:
            found = _rows_at(point, rows.values())
        except (Exception, SystemExit) as problem:
            found = [_broken(point, f"{type(problem).__name__}: {problem}", rows)]
        rows |= {row.name: row for row in found}
    if row_files:
        rows |= _rows_in_files(row_files, rows)
    return _in_order(rows)


def rows_under(
    policy: Policy, recorded: Iterable[str] = (), row_files: Sequence[str] = (), scenarios: Sequence[str] = ()
) -> dict[str, Row]:
    """The installed rows, those of the files and those of a config, whose waivers must each name one.

    `recorded` names the rows of a saved run, which may not be installed here.
    """
    rows = load_rows(row_files) | {row.name: row for row in rule_rows(policy)}
    for name, scenario in read_scenarios(scenarios).items():
        if name in rows:
            raise UsageError(f"--scenario: there already is a row named {name}")
        rows[name] = scenario_row(name, scenario, rows)
    names = {name for row in (*rows.values(), *RULE_ROWS) for name in names_of(row)} | _OTHER_LINES
    for number, check in enumerate(policy.checks, 1):
        # The self-test has no use for this module, which brings the HTTP client along.
        from releasecheck.board.site_checks import probe

        if check.name in names or check.name in rows:
            raise UsageError(f"--config: [[check]] {number}: there already is a row named {check.name}")
        rows[check.name] = replace(site_checks.row(check), probe=partial(probe, check), order=99 + number)
    names |= {*(check.name for check in policy.checks), *recorded}
    for waiver in policy.waivers:
        require_match(names, waiver.row, "--config: the waiver for")
    return _in_order(rows)


def _built_in_rows() -> list[Row]:
    """A module has a ROW, or ROWS. They need no package metadata, which an image's builder may strip."""
    modules = pkgutil.iter_modules(import_module(_BUILT_IN).__path__, f"{_BUILT_IN}.")
    rows: list[Row] = []
    for module in (import_module(each.name) for each in modules):
        rows += [module.ROW] if hasattr(module, "ROW") else getattr(module, "ROWS", [])
    if {row.phase for row in rows} != {None, *get_args(Phase)}:
        raise ReleasecheckError(
            "built-in rows are missing from this installation; install releasecheck again"
        )
    return rows


def _in_order(rows: dict[str, Row]) -> dict[str, Row]:
    ordered = sorted(rows.values(), key=lambda row: (_STAGES[row.scope], row.order, row.name))
    return {row.name: row for row in ordered}


def _rows_at(point: EntryPoint, others: Iterable[Row]) -> list[Row]:
    value = point.load()
    found = list(value) if isinstance(value, list | tuple) else [value]
    if not found or not all(isinstance(row, Row) for row in found):
        raise TypeError(f"it is a {type(value).__name__}, not a Row or a list of rows")
    _refuse_clashes(found, others)
    return found


def _rows_in_files(paths: Sequence[str], installed: dict[str, Row]) -> dict[str, Row]:
    from releasecheck.engine.row_files import read_row_files

    rows: dict[str, Row] = {}
    for file, found in read_row_files(paths).rows.items():
        try:
            _refuse_clashes(found, (*installed.values(), *RULE_ROWS, *rows.values()))
        except ValueError as problem:
            raise UsageError(f"--rows: {file}: {problem}") from None
        rows |= {row.name: row for row in found}
    return rows


def _refuse_clashes(found: Iterable[Row], others: Iterable[Row]) -> None:
    taken = {name for row in others for name in (row.name, row.npu_name)} | _OTHER_LINES
    for row in found:
        if {row.name, row.npu_name} & taken:
            raise ValueError(f"there already is a row named {row.name}")
        if row.phase:
            raise ValueError(f"{row.name} sets a phase, which only a built-in row may")
        taken |= {row.name, row.npu_name}


def _broken(point: EntryPoint, cause: str, rows: dict[str, Row]) -> Row:
    package = f" of the package {point.dist.name}" if point.dist else ""
    message = f"the plugin {point.name} ({point.value}){package} would not load: {cause}"
    name = re.sub(r"[^A-Za-z0-9._-]", "_", point.name)
    while name in rows or not name[:1].isalnum():
        name = f"plugin-{name}"
    return BrokenRow(
        name=name,
        catches=message,
        verdict=lambda _: unknown(message),
        cases=tuple,
        profile="quick",
        scope="machine",
    )
