"""The kernel and the NPU's firmware are no older than the config allows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from releasecheck.evidence.machine import Machine
from releasecheck.evidence.policy import Policy
from releasecheck.evidence.result import Status
from releasecheck.evidence.verdict import Verdict, failed, passed, skipped, unknown
from releasecheck.rowkit import made
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Case, Row
from releasecheck.text.wording import quote

_NUMBERS = r"[0-9]{1,12}(?:\.[0-9]{1,12})*"
_VERSION = re.compile(rf"v?(?P<numbers>{_NUMBERS})(?P<suffix>(?:[-+_~ ]|\.?rc[0-9]|\.[a-z]{{2}}).*)?")
# As in 6.14.0-rc3, Fedora's 6.14.0-0.rc3.29.fc42 and Ubuntu's 6.14.0-061400rc3-generic.
_CANDIDATE = re.compile(r"(?<![a-z])rc\.?([0-9]{1,6})")
_BUILD = re.compile(rf"-({_NUMBERS})")
_FINAL = 10**6


class Version(NamedTuple):
    numbers: tuple[int, ...]
    candidate: int
    build: tuple[int, ...] | None
    """A distribution's own count: the 45 of 6.8.0-45-generic."""


def read_version(text: str) -> Version | None:
    if not (found := _VERSION.fullmatch(text.strip().lower())):
        return None
    suffix = found["suffix"] or ""
    candidate, build = _CANDIDATE.search(suffix), _BUILD.match(suffix)
    return Version(
        _numbers(found["numbers"]),
        int(candidate[1]) if candidate else _FINAL,
        _numbers(build[1]) if build else None,
    )


def _numbers(dotted: str) -> tuple[int, ...]:
    """Without final zeros, so that 6.14 equals 6.14.0."""
    numbers = list(map(int, dotted.split(".")))
    while numbers and not numbers[-1]:
        numbers.pop()
    return tuple(numbers)


def _against(what: str, actual: str | None, least: str | None, machine: Machine) -> Verdict:
    if least is None:
        return skipped(f"the config sets no least {what} version")
    if not actual:
        why = "the server is on another machine" if machine.remote else "this machine does not report it"
        return unknown(f"the {what} must be at least {least}, but its version is unknown: {why}")
    have, need = read_version(actual), read_version(least)
    # A lone number, such as a date or a build count, is not of the same series as a dotted version.
    if have is None or need is None or ("." in least and "." not in actual):
        return unknown(f"the {what} version {quote(actual)} cannot be compared with {least}")
    enough = have[:2] >= need[:2]
    if have[:2] == need[:2] and need.build is not None:
        if have.build is None:
            return unknown(f"{what} {actual} has no build number to compare with that of {least}")
        enough = have.build >= need.build
    if enough:
        return passed(f"{what} {actual} is at least {least}")
    return failed(f"{what} {actual} is older than {least}")


def kernel_verdict(evidence: Evidence) -> Verdict:
    return _against("kernel", evidence.machine.kernel, evidence.options.policy.min_kernel, evidence.machine)


def firmware_verdict(evidence: Evidence) -> Verdict:
    machine = evidence.machine
    firmware = machine.npu.firmware if machine.npu else None
    return _against("firmware", firmware, evidence.options.policy.min_firmware, machine)


def kernel_cases() -> Iterator[Case]:
    for actual, least, status in (
        ("6.14.0-27-generic", "6.14", Status.PASS),
        ("6.9.12", "6.14", Status.FAIL),
        ("6.14.0-rc3", "6.14", Status.FAIL),
        ("6.14.0-rc10", "6.14-rc9", Status.PASS),
        ("6.14.0-arch1-1", "6.14", Status.PASS),
        ("6.8.0-9-generic", "6.8.0-45", Status.FAIL),
        ("6.8.0", "6.8.0-45", Status.UNKNOWN),
        ("", "6.14", Status.UNKNOWN),
    ):
        evidence = made.evidence(machine=Machine(kernel=actual), policy=Policy(min_kernel=least))
        yield Case(f"{actual or 'no version'} against {least}", evidence, status)


def firmware_cases() -> Iterator[Case]:
    for actual, status in (
        ("1.1.2.65", Status.PASS),
        ("1.1.2.100", Status.PASS),
        ("1.1.2.9", Status.FAIL),
        ("0x7f", Status.UNKNOWN),
        (None, Status.UNKNOWN),
    ):
        machine = Machine(npus=(replace(made.BOARD.npus[0], firmware=actual),))
        evidence = made.evidence(machine=machine, policy=Policy(min_firmware="1.1.2.65"))
        yield Case(f"{actual or 'no version'} against 1.1.2.65", evidence, status)


FIRMWARE_ROW = Row(
    name="min-firmware",
    catches="NPU firmware that is older than the config's min_firmware",
    profile="quick",
    scope="machine",
    hardware=True,
    order=3,
    verdict=firmware_verdict,
    cases=firmware_cases,
)
KERNEL_ROW = Row(
    name="min-kernel",
    catches="a kernel that is older than the config's min_kernel",
    profile="quick",
    scope="machine",
    order=4,
    verdict=kernel_verdict,
    cases=kernel_cases,
)
