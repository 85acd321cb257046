"""The NPU is there, has its driver, and has a device node."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from releasecheck.api import (
    Case,
    Evidence,
    Machine,
    Npu,
    Row,
    Status,
    Verdict,
    failed,
    made,
    passed,
    skipped,
    unknown,
)


def verdict(evidence: Evidence) -> Verdict:
    machine = evidence.machine
    if machine.remote:
        return from_afar(evidence)
    npu = machine.npu
    if npu is None:
        if machine.virtual:
            why = "--hardware require is set, or the run began with one"
            return failed(f"no NPU in this VM or container ({machine.virtual}), and {why}")
        return failed("no NPU found on the bus: it is absent, or switched off in the firmware set-up")
    if trouble := trouble_of(npu, evidence):
        return failed(trouble)
    warnings = [trouble for other in machine.npus if (trouble := trouble_of(other, evidence))]
    if not npu.node_usable:
        warnings.append(f"this user has no permission to open {npu.node}; only the server needs it")
    return passed(
        f"{npu.chip} at {npu.address}, driver {driver_of(npu)}, "
        f"firmware {npu.firmware or 'not reported'}, node {npu.node}",
        warnings=warnings,
    )


def trouble_of(npu: Npu, evidence: Evidence) -> str | None:
    device, faults = f"{npu.chip} at {npu.address}", evidence.timeline.earlier
    said = f"the kernel said: {faults[-1].record.text[:200]}" if faults else None
    if npu.driver is None:
        return f"{device} has no driver bound; {said or 'is its module installed?'}"
    if npu.driver.startswith("vfio") or npu.driver in ("pci-stub", "pciback"):
        return f"{device} is held by {npu.driver}: it is reserved for a VM, and no backend here can use it"
    if npu.stopped:
        return f"{device} is not running: it is {npu.stopped}; {said or 'is its firmware installed?'}"
    if npu.node is None:
        remedy = f"in a container, pass {npu.passed_in_as or 'it'} in"
        return f"{device} is bound to {driver_of(npu)} but has no device node; {remedy}"
    return None


def driver_of(npu: Npu) -> str:
    return " ".join(filter(None, (npu.driver, npu.driver_version)))


def from_afar(evidence: Evidence) -> Verdict:
    if evidence.options.kernel_log in ("auto", "kmsg", "journal", "dmesg"):
        return unknown(
            "the server is on another machine, so the devices here are no evidence; "
            "run releasecheck there, or give --kernel-log PATH or none"
        )
    reported = evidence.server.reports_npu if evidence.server else None
    if reported is None:
        return skipped("the server is on another machine, and does not say whether that has an NPU")
    if reported:
        return passed("the server, on another machine, reports an NPU; its driver and firmware were not seen")
    return failed(
        "the server, on another machine, reports no NPU; if it should have none, give --hardware skip"
    )


def cases() -> Iterator[Case]:
    def board(**changes: Any) -> Evidence:
        npu = replace(made.BOARD.npus[0], **changes)
        return made.evidence(model=None, machine=replace(made.BOARD, npus=(npu,)))

    yield Case("a working NPU", board(), Status.PASS, "firmware 1.1.2.65")
    yield Case("no permission", board(node_usable=False), Status.PASS, "no permission")
    yield Case("unbound", board(driver=None, node=None), Status.FAIL, "no driver")
    yield Case("held by vfio", board(driver="vfio-pci", node=None), Status.FAIL, "reserved for a VM")
    yield Case("no node", board(node=None), Status.FAIL, "no device node")
    yield Case("not started", board(stopped="offline"), Status.FAIL, "is offline")
    working = made.BOARD.npus[0]
    two = replace(made.BOARD, npus=(replace(working, address="second", driver=None, node=None), working))
    yield Case("one of two unbound", made.evidence(machine=two), Status.PASS, "second has no driver")
    yield Case("bare metal without one", made.evidence(machine=Machine()), Status.FAIL, "no NPU found")
    in_vm = made.evidence(machine=Machine(virtual="kvm"), hardware="require")
    yield Case("required in a VM", in_vm, Status.FAIL, "--hardware require")
    yield Case("another machine", made.evidence(machine=Machine(remote=True)), Status.UNKNOWN)
    for reported, status in ((True, Status.PASS), (False, Status.FAIL), (None, Status.SKIP)):
        server = replace(made.LEMONADE, reports_npu=reported)
        afar = made.evidence(machine=Machine(remote=True), server=server, kernel_log="none")
        yield Case(f"another machine that reports {reported}", afar, status)


ROW = Row(
    name="npu",
    catches="an NPU that is absent, has no driver, is held for a VM, or has no device node",
    profile="quick",
    scope="machine",
    hardware=True,
    order=2,
    verdict=verdict,
    cases=cases,
)
