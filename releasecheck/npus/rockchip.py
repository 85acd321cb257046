"""Rockchip's NPU with the vendor's own driver, RKNPU. It is built either on DRM or on a DMA heap."""

from releasecheck.npus.signature import (
    IOMMU,
    JOB_FAILED,
    JOB_TIMEOUT,
    MEMORY,
    PROBE_FAILED,
    START,
    SUSPEND,
    Scope,
    Signature,
    driver_load,
)
from releasecheck.npus.vendor import Vendor

# The NPU has IOMMUs of its own, which only their addresses tell from those of the video units.
# These are the RK3588's, the RK3576's and the RK3568's.
_OWN_IOMMU = r"(fda[bcd][9a]|2770[2a]|fde4b)000\.iommu"

# fmt: off
_EVENTS = (
    (
        Signature(*JOB_FAILED, r"invalid irq status", bursts=True),
        Signature(*JOB_FAILED, r"job commit failed|failed to switch iommu domain|iommu domain time ?out",
                  bursts=True),
        Signature(*JOB_FAILED, r"job abort, flags: \w+, ret: -"),
    ),
    (
        Signature(*JOB_TIMEOUT, r"failed to wait job.{0,80}ret = (0|-110)\b"),
        Signature(*JOB_TIMEOUT, r"RKNPU.{0,40}job timeout", Scope.NPU_OR_UNNAMED),
    ),
    (
        Signature(*IOMMU, r"Page fault at |BUS_ERROR occurred"),
        Signature(*IOMMU, r"(stall|paging) request timed out|Error during raw reset|FORCE_RESET command timed",
                  bursts=True),
    ),
    (
        Signature(*START, r"failed to (enable \w+( reg)?|get pm runtime|soft reset) for (rk)?npu"
                          r"|failed to (de)?assert rknpu reset|rknpu core invalid|failed to find cma heap",
                  bursts=True),
        PROBE_FAILED,
    ),
    (Signature(*SUSPEND, r"iommu still enabled"),),
    (Signature(*MEMORY, r"RKNPU: .{0,40}(failed to (alloc|get pages|map)|dma map \w+ fail)", bursts=True),),
    driver_load(r"Initialized (rknpu \d|RKNPU driver)"),
)
# fmt: on

VENDOR = Vendor(
    drivers=("RKNPU",),
    any_chip="Rockchip NPU",
    compatible=r"rockchip,\w+-rknpu",
    own_nodes=("/dev/rknpu",),
    passed_in_as="/dev/dri or /dev/rknpu",
    # The client sets it for each job. This is the time in public logs.
    default_timeout_ms=6000,
    needles=("NPU", "rknpu", "rk_iommu"),
    mention=rf"RKNPU|\brknpu[_ ]|{_OWN_IOMMU}",
    events=_EVENTS,
    harmless=(
        # Working boards print these when the driver loads.
        r"can.t request region|power.model|dynamic-coefficient|Looking up .{0,99} failed|IRQ \w+ not found",
        r"[Ff]ailed to get \w{0,12}(leakage|pvtm|specification_serial_number)|no regulator|debugfs|[Oo][Pp][Pp]",
        # A job waits behind another, or its client was ended. If it fails, a line of its own says so.
        r"continue wait: |job abort, ",
    ),
    interrupts_each_job=True,
)
