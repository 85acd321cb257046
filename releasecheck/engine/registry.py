"""Finds the rows. The built-in ones come through the same entry points as anyone's."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from importlib.metadata import EntryPoint, entry_points

from releasecheck.errors import UsageError
from releasecheck.evidence.options import Policy
from releasecheck.judge import compare, site
from releasecheck.judge.plan import names_of, rows_matching
from releasecheck.judge.row import Row
from releasecheck.judge.verdict import unknown

GROUP = "releasecheck.rows"


class BrokenRow(Row):
    """Stands in for a plugin that would not load. It is in every profile, so it cannot go unnoticed."""


def load_rows() -> dict[str, Row]:
    rows: dict[str, Row] = {}
    # Ours first, so that a plugin cannot take a built-in row's name.
    points = sorted(
        entry_points(group=GROUP), key=lambda p: (not p.value.startswith("releasecheck_rows."), p.name)
    )
    for point in points:
        try:
            found = _rows_at(point)
            taken = {name for row in rows.values() for name in (row.name, row.npu_name)}
            if clash := next((row.name for row in found if {row.name, row.npu_name} & taken), None):
                raise ValueError(f"there already is a row named {clash}")
        except (Exception, SystemExit) as problem:
            found = [_broken(point, f"{type(problem).__name__}: {problem}", rows)]
        rows |= {row.name: row for row in found}
    return _in_order(rows)


def with_site_rows(rows: dict[str, Row], policy: Policy) -> dict[str, Row]:
    """The installed rows, and those of a config."""
    rows = rows | {row.name: row for row in site.rule_rows(policy)}
    taken = {name for row in (*rows.values(), *site.RULE_ROWS) for name in names_of(row)} | _OTHER_LINES
    for number, check in enumerate(policy.checks):
        from releasecheck.board.site_checks import probe

        if check.name in taken or check.name in rows:
            raise UsageError(f"--config: [[check]] {number + 1}: there already is a row named {check.name}")
        rows[check.name] = replace(site.checks.row(check), probe=partial(probe, check), order=100 + number)
    return _in_order(rows)


def check_waivers(rows: dict[str, Row], policy: Policy, recorded: Iterable[str] = ()) -> None:
    """A waiver must name a row. `recorded` names the lines of a saved run, whose rows may be absent here."""
    names = {compare.NAME, *(name.split("[", 1)[0] for name in recorded)}
    known = [
        *rows.values(),
        *site.RULE_ROWS,
        *(replace(site.RULE_ROWS[0], name=name) for name in sorted(names)),
    ]
    for waiver in policy.waivers:
        rows_matching(known, waiver.row, "--config: the waiver for")


def _in_order(rows: dict[str, Row]) -> dict[str, Row]:
    return dict(sorted(rows.items(), key=lambda item: (_STAGES[item[1].scope], item[1].order, item[0])))


_STAGES = {"machine": 0, "model": 1, "npu-model": 1, "run": 2}
_OTHER_LINES = {compare.NAME, "whole-run"}


def _rows_at(point: EntryPoint) -> list[Row]:
    value = point.load()
    found = list(value) if isinstance(value, list | tuple) else [value]
    if not found or not all(isinstance(row, Row) for row in found):
        raise TypeError(f"it is a {type(value).__name__}, not a Row or a list of rows")
    return found


def _broken(point: EntryPoint, cause: str, rows: dict[str, Row]) -> Row:
    package = f" of the package {point.dist.name}" if point.dist else ""
    message = f"the plugin {point.name} ({point.value}){package} would not load: {cause}"
    name = "".join(c if c.isascii() and (c.isalnum() or c in "-_.") else "_" for c in point.name)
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
