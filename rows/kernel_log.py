"""The kernel log over the whole run: loads, requests, the gaps between them, and the wait after the last."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from releasecheck.api import (
    Case,
    Evidence,
    Machine,
    Row,
    Sample,
    Status,
    Verdict,
    counted,
    failed,
    made,
    passed,
    skipped,
)

MOST_WARNINGS, MOST_BLAMED, MOST_PLACES = 3, 10, 3


def verdict(evidence: Evidence) -> Verdict:
    timeline, warnings = evidence.timeline, tuple(remarks(evidence))
    if timeline.faults:
        first = timeline.faults[0]
        blamed = dict.fromkeys(event.place.number for event in timeline.faults if event.place.number)
        message = f"{first.place}, {timeline.in_words(timeline.faults)}"
        failure = Verdict(Status.FAIL, message, warnings, tuple(blamed)[:MOST_BLAMED])
        return failure.headed(first_line(evidence), counts(evidence))

    # Each leg of a resumed run has a last wait of its own.
    waits = [each for each in evidence.steps("settle") if each.request.kind == "wait"] or [
        evidence.step("settle")
    ]
    for wait in waits:
        # A backend that aborts leaves no line in the log, and no later request would notice.
        if death := replace(evidence, exchanges=[wait]).problem(wait):
            return failed(f"after the last request, {death}", wait)
    if evidence.options.kernel_log == "none":
        return skipped("--kernel-log none")
    if timeline.gap and log_is_optional(evidence):
        return skipped(f"there is no NPU here, and the TDR count is unknown: {timeline.gap}")
    if timeline.gap:
        return Verdict(Status.UNKNOWN, f"the TDR count is unknown: {timeline.gap}", warnings)
    machine, requests = evidence.machine, counted(len(evidence.exchanges) - len(waits), "request")
    watched = f"{machine.log_source} over {requests} and {waits[-1].duration_s:g} s after the last"
    return passed(f"no new fault in {watched}{blind_spot(machine)}", warnings=warnings)


def first_line(evidence: Evidence) -> str:
    faults = evidence.timeline.faults
    first = evidence.timeline.most_telling(faults)
    alike = [event for event in faults if event.fault.summary == first.fault.summary]
    request = first.place.request
    where = f"{first.place.when} {request.row}" if request else str(first.place)
    if len({event.place.number for event in alike}) > 1:
        where = f"in this run, first {where}"
    if first.is_tdr:
        tdrs = sum(event.is_tdr for event in faults)
        return f"The NPU timed out {where} ({counted(tdrs, 'TDR')})."
    return f"The kernel logged {counted(len(alike), 'fault')} {where} ({first.fault.summary})."


def counts(evidence: Evidence) -> Iterator[str]:
    """Each place with the faults that came there, and with no others."""
    places = [list(faults) for _, faults in groupby(evidence.timeline.faults, lambda event: event.place)]
    for faults in places[:MOST_PLACES]:
        yield f"{faults[0].place}, {evidence.timeline.in_words(faults)}"
    if rest := places[MOST_PLACES:]:
        yield f"and {counted(sum(map(len, rest)), 'more fault')}, the last {rest[-1][0].place}"


def log_is_optional(evidence: Evidence) -> bool:
    """A machine without an NPU may keep its log closed, as containers do."""
    machine, hardware = evidence.machine, evidence.options.hardware
    if machine.npus or not machine.log_unreadable or hardware == "require":
        return False
    return not machine.remote or hardware == "skip"


def remarks(evidence: Evidence) -> Iterator[str]:
    timeline = evidence.timeline
    oddities = (
        f"{each.fault.summary} {each.place}: {each.fault.record.text[:160]}" for each in timeline.warnings
    )
    yield from list(dict.fromkeys(oddities))[:MOST_WARNINGS]
    if timeline.earlier:
        kinds = ", ".join(dict.fromkeys(fault.summary for fault in timeline.earlier))
        yield f"{counted(len(timeline.earlier), 'fault')} from before the run: {kinds}"


def blind_spot(machine: Machine) -> str:
    if machine.npu is None:
        return ""
    if machine.npu.tdr_timeout_ms == 0:
        return "; note: the driver's timeout is switched off, so it logs no TDRs"
    if machine.npu.tdr_unreadable:
        return "; note: this user cannot read the driver's timeout, so it may be switched off; run as root to see"
    if not machine.npu.has_tdr_parameter:
        return "; note: this driver logs no TDRs, or only some, so a clean log proves little"
    return ""


def cases() -> Iterator[Case]:
    def run(
        *lines: str, late: tuple[str, ...] = (), machine: Machine = made.BOARD, lost: str = ""
    ) -> Evidence:
        question = made.chat("question", "Paris.", kernel=lines, log_unknown=lost or None)
        return made.evidence(question, made.wait("settle", 6, kernel=late), machine=machine)

    def board(**changes: Any) -> Machine:
        return replace(made.BOARD, npus=(replace(npu, **changes),))

    npu = made.BOARD.npus[0]
    of_npu = f"{npu.driver} {npu.address}:"
    yield Case("a quiet log", run(), Status.PASS, "no new fault")
    yield Case("a TDR in a request", run(made.TDR), Status.FAIL, "during question")
    yield Case("a late TDR", run(late=(made.TDR,)), Status.FAIL, "after question")
    iommu = "AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0001 address=0x1000 flags=0x0007]"
    yield Case("the NPU's page fault", run(f"{of_npu} {iommu}"), Status.FAIL)
    by_address = f"iommu ivhd0: AMD-Vi: Event logged [IO_PAGE_FAULT device={npu.address} domain=0x0001]"
    named_later = run(by_address, late=(f"{of_npu} suspended",), machine=Machine(remote=True))
    yield Case("the same, where only the log names the NPU", named_later, Status.FAIL, "IOMMU")
    yield Case("a disk's page fault", run(f"nvme 0000:01:00.0: {iommu}"), Status.PASS)
    yield Case("a wait that a signal ended", run(f"{of_npu} *ERROR* no slot, ret -512"), Status.PASS)
    new = f"{of_npu} *ERROR* a new complaint"
    yield Case("an unknown error", run(new), Status.FAIL, "kernel_ignore = [")
    elsewhere = run(new, machine=board(address="0000:01:00.0"))
    yield Case("the same, of an NPU that is not under test", elsewhere, Status.PASS, "new complaint")
    old = replace(made.BOARD, log_history=made.wait("boot", 0, kernel=[made.TDR]).kernel)
    yield Case("a TDR before the run", run(machine=old), Status.PASS, "before the run")
    yield Case("a driver that logs none", run(machine=board(has_tdr_parameter=False)), Status.PASS, "no TDRs")
    yield Case("a timer that is off", run(machine=board(tdr_timeout_ms=0)), Status.PASS, "is switched off")
    yield Case("a hidden timer", run(machine=board(tdr_unreadable=True)), Status.PASS, "cannot read")
    yield Case("records lost", run(lost="9 records were lost"), Status.UNKNOWN, "the TDR count is unknown")
    closed = Machine(virtual="kvm", log_unreadable="denied")
    yield Case("unreadable in a VM", run(machine=closed, lost="denied"), Status.SKIP)
    died = made.evidence(made.chat("question", "Paris."), made.wait("settle", 6, after=Sample(alive=False)))
    yield Case("a crash after the last request", died, Status.FAIL, "died")


ROW = Row(
    name="kernel-log",
    catches="a TDR or another kernel fault at any time in the run, even where every reply was good",
    profile="quick",
    scope="run",
    order=99,
    phase="settle",
    diagnoses=True,
    verdict=verdict,
    cases=cases,
)
