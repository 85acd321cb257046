"""The kernel log over the whole run: loads, requests, the gaps between them, and the wait after the last."""

from collections.abc import Iterator
from dataclasses import replace

from releasecheck.api import (
    Case,
    Evidence,
    Exchange,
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
    unknown,
)
from releasecheck.evidence.kernel import KernelRecord, KernelWindow
from releasecheck.judge.findings import examine, kernel_words
from releasecheck.kernel import Fault, Scanner, find_faults

MOST_WARNINGS = 3


def verdict(evidence: Evidence) -> Verdict:
    machine, scanner = evidence.machine, Scanner(evidence.rules)
    faults: list[Fault] = []
    oddities: dict[str, None] = {}
    blamed: dict[int, None] = {}
    first_place, lost, previous, tdrs_before = "", None, "the start of the run", None
    for exchange in evidence.exchanges:
        waiting = exchange.request.kind == "wait" and exchange.label == "settle"
        during = f"after {previous}" if waiting else f"during {name_of(exchange)}"
        for window, place in ((exchange.gap, f"after {previous}"), (exchange.kernel, during)):
            tdrs_before = window.tdrs_before if tdrs_before is None else tdrs_before
            lost = lost or window.unknown
            for fault in filter(None, map(scanner.feed, window.records)):
                if fault.fatal:
                    first_place = first_place or place
                    faults.append(fault)
                    blamed[exchange.request.number] = None
                elif len(oddities) < MOST_WARNINGS:
                    oddities[f"{fault.summary} {place}: {fault.record.text[:160]}"] = None
        previous = previous if waiting else name_of(exchange)

    warnings = [*oddities, *earlier_faults(evidence)]
    if faults:
        words = kernel_words(faults, tdrs_before or 0, (tdrs_before or 0) + scanner.tdr_count)
        return Verdict(Status.FAIL, f"{first_place}, {words}", tuple(warnings), tuple(blamed)[:10])
    # Only a resumed run has more than one.
    *_, settle = evidence.step("settle"), *evidence.steps("settle")
    # A backend that aborts leaves no line in the log, and no later request would notice.
    for late in examine([settle], None, evidence.rules).problems.values():
        return failed(f"after {previous}, {late.message}", settle)
    if evidence.options.kernel_log == "none":
        return skipped("--kernel-log none")
    if lost:
        optional = not machine.npus and machine.log_unreadable and evidence.options.hardware != "require"
        if optional and (not machine.remote or evidence.options.hardware == "skip"):
            return skipped(f"there is no NPU here, and the TDR count is unknown: {lost}")
        return replace(unknown(f"the TDR count is unknown: {lost}"), warnings=tuple(warnings))
    watched = f"{counted(len(evidence.exchanges) - 1, 'request')} and {settle.duration_s:g} s after the last"
    return passed(
        f"no new fault in {machine.log_source} over {watched}{blind_spot(machine)}", warnings=warnings
    )


def name_of(exchange: Exchange) -> str:
    return f"{exchange.request.row} {exchange.label} (request {exchange.request.number})".strip()


def earlier_faults(evidence: Evidence) -> Iterator[str]:
    earlier = [
        fault for fault in find_faults(evidence.machine.log_history.records, evidence.rules) if fault.fatal
    ]
    if earlier:
        kinds = ", ".join(dict.fromkeys(fault.summary for fault in earlier))
        yield f"{counted(len(earlier), 'fault')} from before the run: {kinds}"


def blind_spot(machine: Machine) -> str:
    if machine.npu and machine.npu.tdr_timeout_ms == 0:
        return "; note: the driver's timeout is switched off, so it logs no TDRs"
    if machine.npu and not machine.npu.has_tdr_parameter:
        return "; note: this driver generation logs no TDRs, or only some, so a clean log proves little"
    return ""


def cases() -> Iterator[Case]:
    def run(
        *lines: str, late: tuple[str, ...] = (), machine: Machine = made.BOARD, lost: str = ""
    ) -> Evidence:
        question = made.chat("question", "Paris.", kernel=lines, log_unknown=lost or None)
        return made.evidence(question, made.wait("settle", 6, kernel=late), machine=machine)

    yield Case("a quiet log", run(), Status.PASS, "no new fault")
    yield Case("a TDR in a request", run(made.TDR), Status.FAIL, "during question")
    yield Case("a late TDR", run(late=(made.TDR,)), Status.FAIL, "after question")
    iommu = "{} AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0001 address=0x1000 flags=0x0007]"
    yield Case("the NPU's page fault", run(iommu.format("amdxdna 0000:c6:00.1:")), Status.FAIL)
    yield Case("a disk's page fault", run(iommu.format("nvme 0000:01:00.0:")), Status.PASS)
    error = "amdxdna 0000:c6:00.1: [drm] *ERROR* {}"
    yield Case("a benign error", run(error.format("aie2_hwctx_cfg_debug_bo: Get bo 4 failed")), Status.PASS)
    yield Case(
        "an unknown error", run(error.format("aie2_new: a new complaint")), Status.PASS, "new complaint"
    )
    old = replace(made.BOARD, log_history=KernelWindow((KernelRecord(made.TDR),)))
    yield Case("a TDR before the run", run(machine=old), Status.PASS, "before the run")
    silent = replace(made.BOARD, npus=(replace(made.BOARD.npus[0], has_tdr_parameter=False),))
    yield Case("a driver that logs none", run(machine=silent), Status.PASS, "logs no TDRs")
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
    verdict=verdict,
    cases=cases,
)
