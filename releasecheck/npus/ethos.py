"""Arm's Ethos-U, with the driver ethosu."""

from releasecheck.npus.signature import (
    JOB_FAILED,
    JOB_TIMEOUT,
    PROBE_FAILED,
    START,
    Signature,
    driver_load,
)
from releasecheck.npus.vendor import Vendor

VENDOR = Vendor(
    drivers=("ethosu",),
    any_chip="Arm Ethos-U",
    compatible=r"arm,ethos-u\d+",
    default_timeout_ms=500,
    needles=("ethosu",),
    mention=r"\bethosu",
    events=(
        (Signature(*JOB_TIMEOUT, r"NPU sched timed out"),),
        (Signature(*JOB_FAILED, r"Error IRQ"),),
        (Signature(*START, r"Could not reset to non-secure|failed to allocate from SRAM"), PROBE_FAILED),
        driver_load(r"Initialized ethosu \d"),
    ),
    interrupt_names=("ethosu",),
    interrupts_each_job=True,
)
