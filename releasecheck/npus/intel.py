"""The NPU of Intel's Core Ultra, with the driver ivpu."""

from releasecheck.npus.signature import (
    COMMAND,
    HARDWARE,
    IOMMU,
    MEMORY,
    PROBE,
    PROBE_FAILED,
    RECOVERY,
    REFUSED,
    RESUME_FAILED,
    SIDE_SERVICE,
    SILENT,
    START,
    SUSPEND,
    SUSPEND_FAILED,
    TDR,
    Scope,
    Signature,
    driver_load,
)
from releasecheck.npus.vendor import Vendor

# fmt: off
_EVENTS = (
    (
        # Under the firmware's scheduler only the engine is reset, and under the driver's the whole NPU.
        Signature(*TDR, r"Job timeout detected"),
        Signature(*TDR, r"Recovery triggered by (TDR|Job timeout)", Scope.NPU_OR_UNNAMED, ("TDR",)),
        Signature(*TDR, r"Engine reset performed"),
        Signature(*RECOVERY, r"Recovery triggered by"),
        Signature(*RECOVERY, r"Recovering the [NV]PU|Recovery not available"),
    ),
    (
        Signature(*SIDE_SERVICE, r"metric streamer|MS (buffer|info) overflow|Invalid sample size|trace capability"
                                 r"|Failed to (set (config|scheduling log|frequency)|send command)"
                                 r"|IPC receive failed: type \w*(METRIC|TRACE|DYNDBG)",
                  fatal=False, bursts=True),
    ),
    (
        Signature(*SILENT, r"IPC (send|receive) failed|not released by firmware|missed IPC IRQ", bursts=True),
        Signature(*SILENT, r"Failed to get heartbeat|WDT (MSS|NCE) timeout"),
        Signature(*COMMAND, r"Failed to (reset|resume|preempt) engine|Failed to (en|dis)able DCT"
                            r"|Failed to (unregister doorbell|release context|destroy command queue)"
                            r"|Invalid JSM|no JSM payload|(IPC|JSM) msg \w+ out of range|IPC RX msg dropped"
                            r"|Failed to (read IPC rx|reserve IPC buffer)", bursts=True),
    ),
    (
        Signature(*REFUSED, r"Failed to (register|create|allocate) (doorbell|command queue|context id)"
                            r"|Failed to .{0,20} preemption buffer", bursts=True),
    ),
    (
        Signature(*SUSPEND, r"not idle before autosuspend|Failed to (prepare for d0i3|enter (D0I3|idle))"
                            r"|Failed to (enable D0i3|(suspend|shutdown) [NV]PU|power down HW)"
                            r"|Forcing cold boot", bursts=True),
        SUSPEND_FAILED,
    ),
    (
        Signature(*PROBE, r"Failed to request firmware|Incompatible FW|Invalid firmware|Firmware file is too"
                          r"|Fuse: invalid"),
        Signature(*START, r"[Tt]imed out waiting for|Wait for \S+ timed out|Invalid [NV]PU ready message"
                          r"|Failed to (sync (before|after)|send workpoint|configure host SS|power up HW)"
                          r"|Failed to (enable|disable) (workpoint|power domain|AXI|TOP NOC|SOC CPU|D0[iI]3|hw sch)"
                          r"|Failed .{0,20}(qreqn|qacceptn|qdeny|QREQN|QACCEPTN|QDENY) check"
                          r"|Failed to (reset ([NV]PU|MMU)|boot SOC CPU)", bursts=True),
        Signature(*START, r"Failed to (boot|start) the firmware"),
        RESUME_FAILED._replace(repeats=True),
        Signature(*START, r"Failed to set RESUME state"),
        PROBE_FAILED,
    ),
    (
        Signature(*IOMMU, r"MMU EVTQ: "),
        Signature(*IOMMU, r"MMU .{0,20}write aborted|Failed to (invalidate TLB|write MMU CMD)", bursts=True),
    ),
    (
        Signature(*HARDWARE, r"\b(ATS|UFI|CFI\d|IMR)_ERR|NOC Firewall irq detected|Survivability IRQ",
                  bursts=True),
    ),
    (Signature(*MEMORY, r"Failed to (map (BO|context pages)|allocate (BO|NPU address))", bursts=True),),
    driver_load(r"Initialized intel_vpu\w* \d"),
)
# fmt: on

VENDOR = Vendor(
    drivers=("intel_vpu",),
    any_chip="Intel NPU",
    pci_vendor=0x8086,
    chips={
        0x7D1D: "Intel Meteor Lake NPU",
        0xAD1D: "Intel Arrow Lake NPU",
        0x643E: "Intel Lunar Lake NPU",
        0xB03E: "Intel Panther Lake NPU",
        0xFD3E: "Intel Wildcat Lake NPU",
        0xD71D: "Intel Nova Lake NPU",
    },
    timeout_parameters={"tdr_timeout_ms": 1},
    job_limit=("inference_timeout_ms", 60_000),
    needles=("vpu",),
    mention=r"intel_vpu|\bivpu_",
    events=_EVENTS,
    # The firmware refused a request, perhaps a profiler's. The line after it says which.
    harmless=(r"IPC resp result error",),
    busy_us_file="npu_busy_time_us",
)
