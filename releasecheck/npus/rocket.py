"""Rockchip's NPU with the mainline driver, rocket. The lines of its IOMMUs are in rockchip.py."""

from releasecheck.npus.signature import (
    JOB_FAILED,
    JOB_TIMEOUT,
    MEMORY,
    PROBE_FAILED,
    START,
    Scope,
    Signature,
    driver_load,
)
from releasecheck.npus.vendor import Vendor

VENDOR = Vendor(
    drivers=("rocket",),
    any_chip="Rockchip NPU",
    compatible=r"rockchip,\w+-rknn-core",
    shared_node_under="rknn",
    default_timeout_ms=500,
    needles=("rocket",),
    mention=r"\brocket( \S+:|_| \d)",
    events=(
        (Signature(*JOB_TIMEOUT, r"NPU job timed out", Scope.NPU_OR_UNNAMED, ("NPU",)),),
        # This is all that a DMA error prints.
        (Signature(*JOB_FAILED, r"WARNING: .{0,120}rocket_job_irq_handler"),),
        (Signature(*START, r"failed to (enable \S+ clocks|initialize rocket device)"), PROBE_FAILED),
        (Signature(*MEMORY, r"failed to map buffer"),),
        driver_load(r"Initialized rocket \d"),
    ),
    interrupts_each_job=True,
)
