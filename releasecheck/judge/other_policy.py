"""Another config's rules, laid over a saved run. Nothing runs, so its site checks stay as they were."""

from collections.abc import Iterator
from dataclasses import replace

from releasecheck.evidence.entries import RowEnded, RowStarted, RunPlanned
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.kernel import MAX_ORDINARY_RECORDS
from releasecheck.evidence.policy import Policy
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check
from releasecheck.judge.speed import is_timed
from releasecheck.policy import speed_floor
from releasecheck.policy.rows import rule_rows
from releasecheck.rowkit.plan import plan


def apply_policy(record: Record, policy: Policy) -> list[str]:
    """Changes the record in memory. Gives notes for the footer."""
    old = record.options.policy
    for leg in record.legs:
        own = leg.options.policy
        leg.options = replace(leg.options, policy=replace(policy, checks=own.checks, folder=own.folder))
    fails_more = set(policy.kernel_fail) - set(old.kernel_fail)
    ignores_less = set(old.kernel_ignore) - set(policy.kernel_ignore)
    if (fails_more or ignores_less) and _lacks_kernel_lines(record):
        record.damage = record.damage or (
            f"the record keeps {MAX_ORDINARY_RECORDS} kernel lines for each request and the log had more, "
            "so other patterns cannot be tried on all of it"
        )
    _add_rule_rows(record)
    _lend_timings(record)
    unrun = ", ".join(check.name for check in policy.checks if check not in old.checks)
    return [f"site checks not run, as `judge` runs nothing: {unrun}"] if unrun else []


def _lacks_kernel_lines(record: Record) -> bool:
    windows = (window for exchange in record.exchanges for window in (exchange.gap, exchange.kernel))
    return any(len(window.records) >= MAX_ORDINARY_RECORDS for window in windows)


def _add_rule_rows(record: Record) -> None:
    """Each gets rounds in which nothing was sent."""
    options = record.options
    recorded, tested = {check.key for check in record.checks}, {check.model for check in record.checks}
    # The run's --row could not name these rows, so it did not leave them out.
    any_row = replace(options, rows=())
    for check in plan(rule_rows(options.policy), record.models, any_row, listed=True):
        is_speed = check.row == speed_floor.ROW.name
        if check.key in recorded or (is_speed and not (check.model and check.model in tested)):
            continue
        record.add(RunPlanned(checks=(*record.checks, check), models=record.models))
        for number in range(options.repeat if is_speed else 1):
            record.add(RowStarted(row=check.name, round=number))
            record.add(RowEnded(row=check.name, round=number))


def _lend_timings(record: Record) -> None:
    """A speed row that sent nothing is held to the plain replies of the model's other rows."""
    for check in record.checks:
        for number, each in enumerate(record.rounds_of(check)):
            if check.row == speed_floor.ROW.name and not each.exchanges:
                each.notes[speed_floor.BORROWED] = speed_floor.timings(_plain_replies(record, check, number))


def _plain_replies(record: Record, check: Check, number: int) -> Iterator[Exchange]:
    for other in record.checks:
        if other.model == check.model:
            for one in record.rounds_of(other)[number : number + 1]:
                yield from (each for each in one.exchanges if each.request.kind == "chat" and is_timed(each))
