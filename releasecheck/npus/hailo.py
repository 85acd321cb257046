"""Hailo's cards: Hailo-8 with the driver hailo, and Hailo-10H with hailo1x."""

from releasecheck.npus.signature import (
    COMMAND,
    LOST,
    MEMORY,
    PROBE,
    PROBE_FAILED,
    SILENT,
    START,
    Scope,
    Signature,
    driver_load,
)
from releasecheck.npus.vendor import Vendor

# fmt: off
_EVENTS = (
    (
        Signature(*LOST, r"Device disconnected while|device may be disconnected", bursts=True),
        Signature(*LOST, r"hailo\w* \S+: Remove: ", Scope.RUN, bursts=True),
    ),
    (
        Signature(*SILENT, r"[Tt]imeout waiting for (soc )?control"),
        Signature(*COMMAND, r"Failed (writing|reading) (fw control|firmware notification)"
                            r"|soc_\w+ (has )?failed|Invalid response control code", bursts=True),
    ),
    (
        Signature(*PROBE, r"Firmware file not found|Mismatch Driver version|driver_compatible is false"),
        Signature(*START, r"Timeout waiting for .{0,20}(firmware|boot data)|Failed writing .{0,20}firmware"
                          r"|Failed (hailo pcie soft reset|waking up board|to enable MSI|[Ee]nabling interrupts)"
                          r"|request_irq failed|Set power state failed|Failed setting power state", bursts=True),
        Signature(*START, r"Firmware load failed"),
        Signature(*START, r"Failed activating board"),
        PROBE_FAILED,
    ),
    (Signature(*MEMORY, r"[Ff]ailed (to )?(alloc|map|set sg)|get_user_pages failed", bursts=True),),
    driver_load(r"Probing: Added board \w+-\w+, /dev/h"),
)
# fmt: on

VENDOR = Vendor(
    drivers=("hailo", "hailo1x"),
    any_chip="Hailo NPU",
    pci_vendor=0x1E60,
    chips={0x2864: "Hailo-8", 0x45C4: "Hailo-10H"},
    own_nodes=("/dev/hailo", "/dev/h1x-"),
    passed_in_as="/dev/hailo0 or /dev/h1x-0",
    logs_timeouts=False,
    needles=("hailo",),
    mention=r"\bhailo(1x)?[ :_]",
    events=_EVENTS,
    harmless=(
        # These follow when a client is ended, as a backend is at each unload.
        r"process was interrupted or killed|down_interruptible",
        # When a client closes the node, the firmware has only 5 ms to answer.
        r"timeout waiting for shutdown response|Failed sending FW shutdown event",
        # A tool of another version asked, or the link's power saving is not the driver's to set.
        r"Invalid .{0,12}ioctl code|ASPM",
    ),
    # The runtime then takes scattered memory.
    lookalikes=(r"Failed to allocate continuous buffer",),
    interrupt_names=("hailo",),
)
