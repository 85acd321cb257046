"""What the kernel log says about the time between a run's stop and its --resume."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from releasecheck.evidence.kernel import KernelRecord, KernelWindow
from releasecheck.evidence.machine import Machine
from releasecheck.evidence.record import Leg
from releasecheck.kernel.tally import MAX_FAULTS_PER_KIND


def logged_in_between(stopped: Leg, resumed: Leg, on_record: Iterable[KernelRecord]) -> KernelWindow:
    """`on_record` are the faults that the run has seen so far."""
    then, now = stopped.machine, resumed.machine
    assert then and now
    window = now.log_since_stop or _by_comparing_histories(then, now, on_record)
    # Only a capture outlives a restart, and it cannot tell whether a run that died took the board down.
    if then.boot_id != now.boot_id and (stopped.ended is None or now.log_since_stop is None):
        return replace(window, unknown="the board was restarted, so what its kernel said last is lost")
    if window.unknown:
        return replace(window, unknown=f"while the run was stopped, {window.unknown}")
    return window


def _by_comparing_histories(then: Machine, now: Machine, on_record: Iterable[KernelRecord]) -> KernelWindow:
    """For a leg that left no bookmark: it read no log, or release 1.0 ran it."""
    if any(machine.log_unreadable or machine.log_source == "none" for machine in (then, now)):
        return KernelWindow(unknown="the log was not followed")
    # Each source prints the time in its own way, so only the words are compared.
    older = Counter(record.text for record in then.log_history.records)
    still_there = Counter(record.text for record in now.log_history.records)
    known = older + Counter(record.text for record in on_record)
    new = []
    for record in now.log_history.records:
        known[record.text] -= 1
        if known[record.text] < 0:
            new.append(record)
    is_whole = older <= still_there and still_there.total() < MAX_FAULTS_PER_KIND
    return KernelWindow(
        tuple(new), None if is_whole else "the log lost lines, or had too many faults to compare"
    )
