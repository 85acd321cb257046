"""Another config's rules, laid over a saved run. Nothing runs, so its site checks stay as they were."""

from collections.abc import Iterator
from dataclasses import replace

from releasecheck.evidence.entries import RowEnded, RowStarted
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.kernel import MAX_ORDINARY_RECORDS
from releasecheck.evidence.options import Policy
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check
from releasecheck.judge.plan import is_chosen, plan
from releasecheck.judge.site import rule_rows, speed_floor
from releasecheck.judge.speed import is_timed


def apply_policy(record: Record, policy: Policy) -> list[str]:
    """Changes the record in memory. Gives notes for the footer."""
    old = record.options.policy
    record.options = replace(record.options, policy=replace(policy, checks=old.checks, folder=old.folder))
    stricter = set(policy.kernel_fail) - set(old.kernel_fail) or set(old.kernel_ignore) - set(
        policy.kernel_ignore
    )
    windows = (window for exchange in record.exchanges for window in (exchange.gap, exchange.kernel))
    if stricter and any(len(window.records) >= MAX_ORDINARY_RECORDS for window in windows):
        record.damage = record.damage or (
            f"the record keeps {MAX_ORDINARY_RECORDS} kernel lines for each request and the log had more, "
            "so other patterns cannot be tried on all of it"
        )
    _add_rule_rows(record)
    unrun = ", ".join(check.name for check in policy.checks if check not in old.checks)
    return [f"site checks not run, as `judge` runs nothing: {unrun}"] if unrun else []


def _add_rule_rows(record: Record) -> None:
    options, recorded = record.options, {check.name for check in record.checks}
    # The run's --row could not name these rows, so it did not leave them out.
    wide = replace(options, rows=(), skips=())
    for check in plan(rule_rows(options.policy), record.models, wide, listed=True):
        is_speed = check.row == speed_floor.ROW.name
        if check.name not in recorded:
            untested = is_speed and not any(
                other.model == check.model for other in record.checks if other.model
            )
            if untested or not is_chosen(check, "quick", replace(options, rows=())):
                continue
            record.checks = (*record.checks, check)
            for number in range(options.repeat if is_speed else 1):
                record.add(RowStarted(row=check.name, round=number), 0)
                record.add(RowEnded(row=check.name, round=number), 0)
        for number, one in record.rounds.get(check.name, {}).items():
            if is_speed and not one.exchanges:
                one.notes[speed_floor.BORROWED] = speed_floor.timings(_plain_replies(record, check, number))


def _plain_replies(record: Record, check: Check, number: int) -> Iterator[Exchange]:
    for other in record.checks:
        if other.model == check.model and (one := record.rounds.get(other.name, {}).get(number)):
            yield from (each for each in one.exchanges if each.request.kind == "chat" and is_timed(each))
