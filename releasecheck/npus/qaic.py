"""Qualcomm's Cloud AI cards, with the driver qaic."""

from releasecheck.npus.signature import (
    CORRECTED,
    HARDWARE,
    PROBE,
    PROBE_FAILED,
    RECOVERY,
    START,
    Scope,
    Signature,
    driver_load,
)
from releasecheck.npus.vendor import Vendor

# fmt: off
_EVENTS = (
    (Signature(*RECOVERY, r"Fatal error received from device"),),
    (
        # The report has several lines, and most sources print each by itself.
        Signature(*HARDWARE, r"Class:Fatal", Scope.NPU_OR_UNNAMED, ("Class:",)),
        Signature(*CORRECTED, r"RAS event\.", fatal=False),
    ),
    (
        Signature(*START, r"mhi_(async_power_up|prepare_for_power_up|register_controller) failed"
                          r"|pci_enable_device failed on resume"),
        Signature(*PROBE, r"Control protocol version .{0,12} not supported"),
        PROBE_FAILED,
    ),
    driver_load(r"Initialized qaic \d"),
)
# fmt: on

VENDOR = Vendor(
    drivers=("qaic",),
    any_chip="Qualcomm Cloud AI",
    pci_vendor=0x17CB,
    chips={0xA080: "Qualcomm Cloud AI 80", 0xA100: "Qualcomm Cloud AI 100", 0xA110: "Qualcomm Cloud AI 200"},
    logs_timeouts=False,
    needles=("qaic",),
    mention=r"\bqaic(\b|_)",
    events=_EVENTS,
    harmless=(r"Found device in SBL at MHI init|MSIs failed, operating in|Dropping .{0,10}RAS message",),
    interrupt_names=("qaic_dbc",),
)
