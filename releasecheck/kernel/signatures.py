"""All the lines that the gate knows: each vendor's from npus/, the GPU's, the machine's, and those of any device."""

from releasecheck.kernel import gpu_lines, machine_lines
from releasecheck.npus import VENDORS
from releasecheck.npus.signature import (
    CORRECTED,
    IOMMU,
    LOST,
    PROBE_FAILED,
    RESUME_FAILED,
    SUSPEND_FAILED,
    Event,
    Signature,
)

IOMMU_FAULT = Signature(
    *IOMMU,
    r"AMD-Vi: Event logged|IO_PAGE_FAULT|DMAR: .{0,40}Request device|event: [FC]_\w+ client: ",
    needles=("AMD-Vi", "DMAR:", "smmu"),
)

# The kernel prints these for any device. They count where the device is an NPU.
# fmt: off
_DEVICE_EVENTS: tuple[Event, ...] = (
    (RESUME_FAILED, PROBE_FAILED),
    (SUSPEND_FAILED,),
    (IOMMU_FAULT,),
    (
        Signature(*LOST, r"AER: .{0,12}Uncorrect\w+ .{0,20}rror .{0,12}received|ERR_(NON)?FATAL received from",
                  needles=("received",)),
        Signature(*LOST, r"Bus Error: severity=Uncorrect", needles=("Bus Error",)),
        Signature(*LOST, r"device inaccessible|config space inaccessible|not ready \d+ms after .{0,40}giving up"
                         r"|AER: can.t recover", needles=("inaccessible", "giving up"), bursts=True),
    ),
    (Signature(*CORRECTED, r"Bus Error: severity=Correct", fatal=False, bursts=True),),
)
# fmt: on

COMMON_EVENTS = (*_DEVICE_EVENTS, *machine_lines.EVENTS, *gpu_lines.EVENTS)
EVENTS = (*(event for vendor in VENDORS for event in vendor.events), *COMMON_EVENTS)
"""A line takes the first signature that fits. One that names a vendor is not tried on those of another."""
SIGNATURES = tuple(signature for event in EVENTS for signature in event)

HARMLESS = (
    # A driver tries several names for its firmware, and says so itself if none is there.
    r"Direct firmware load for|firmware: failed to load|firmware_class",
    r"module verification failed",
    # A report indents its details, and the one on a PCIe error goes on under other prefixes.
    r": (\t|  )|error status/mask=|AER: |: \[ ?\d+\] \w+",
)
"""Error lines under an NPU's name that are none of its faults, whoever the vendor is."""
INTERRUPTED = r"[ =]-(4|512)($|[ ,)])"
"""EINTR and ERESTARTSYS: a signal ended a client's wait, as it does whenever a backend is stopped."""

NPU_NEEDLES = tuple(dict.fromkeys(needle for vendor in VENDORS for needle in vendor.needles))
NEEDLES = tuple(dict.fromkeys((*NPU_NEEDLES, *(needle for each in SIGNATURES for needle in each.needles))))
