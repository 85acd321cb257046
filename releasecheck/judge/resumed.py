"""What the kernel log can say about the time between a run's stop and its resumption."""

from collections import Counter
from dataclasses import replace

from releasecheck.evidence.machine import Machine
from releasecheck.evidence.record import Record, Stop
from releasecheck.evidence.result import Status
from releasecheck.judge.verdict import Verdict, failed, unknown
from releasecheck.kernel import Fault, Rules, find_faults


def across_stops(record: Record, verdict: Verdict, rules: Rules) -> Verdict:
    """The kernel-log row's verdict, which a stop must not wash clean."""
    machines_after = [*(stop.machine for stop in record.stops[1:]), record.machine]
    for stop, after in zip(record.stops, machines_after, strict=False):
        if verdict.status is Status.FAIL:
            break
        if stop.machine.boot_id == after.boot_id:
            if fault := _first_unseen(stop, after, rules):
                message = f"while the run was stopped, the kernel logged: {fault.summary}"
                verdict = failed(f"{message}: {fault.record.text[:300]}")
        elif stop.died and stop.machine.boot_id:
            lost = "the run died and the board was restarted, so what the kernel said last is lost"
            verdict = replace(unknown(lost), warnings=verdict.warnings)
    return verdict


def _first_unseen(stop: Stop, after: Machine, rules: Rules) -> Fault | None:
    if stop.machine.log_unreadable or stop.machine.log_source != after.log_source:
        return None  # There is no telling old records from new ones.
    seen = Counter(stop.machine.log_history.records)
    faults = [fault for fault in find_faults(after.log_history.records, rules) if fault.fatal]
    for fault in faults:
        if not seen[fault.record]:
            return fault
        seen[fault.record] -= 1
    return None
