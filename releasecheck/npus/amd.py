"""AMD's Ryzen AI, with the driver amdxdna: the mainline one and AMD's own."""

import struct
from itertools import takewhile

from releasecheck.npus.counters import Context, ContextQuery
from releasecheck.npus.signature import (
    COMMAND,
    JOB_FAILED,
    MEMORY,
    OPEN,
    PROBE,
    PROBE_FAILED,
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

_POWER_CYCLE = ("power-cycle", "NPU power cycle")
_MAILBOX = ("mailbox", "NPU mailbox failure")
_ARRAY = ("array-error", "NPU array error")
_SMU = ("npu-start", "NPU start or resume failure (power controller)")
_PSP = ("npu-start", "NPU start or resume failure (security processor)")
_UNNAMED = Scope.NPU_OR_UNNAMED

# fmt: off
_EVENTS = (
    (
        Signature(*TDR, r"TDR timeout detected|Device isn.{1,6}t making progress.{0,4} Count",
                  _UNNAMED, ("TDR", "making progress")),
        Signature(*TDR, r"Device isn.{1,6}t making progress", _UNNAMED, ("making progress",)),
        Signature(*TDR, r"Firmware timeout state capture", _UNNAMED, ("state capture",), repeats=True),
    ),
    (
        Signature(*_POWER_CYCLE, r"( -|,) power-cycling NPU", _UNNAMED),
        Signature(*_POWER_CYCLE, r": power-cycling NPU|NPU reset skipped: last reset", _UNNAMED),
    ),
    (
        # The commands that make a context, and give it its memory.
        Signature(*REFUSED, r"command opcode 0x(2|106) failed"),
        Signature(*REFUSED, r"[Cc]reate (context|ctx) failed|Alloc IRQ failed|Not able to create channel"),
        Signature(*REFUSED, r"Allocate AIE resource failed"),
        Signature(*REFUSED, r"Alloc hw resource failed|Map host buffer failed"),
        Signature(*REFUSED, r"Init hwctx failed"),
    ),
    (
        # A monitor asks for telemetry (0x4) and the columns' state (0xd), which not every firmware gives.
        Signature(*SIDE_SERVICE, r"command opcode 0x[4d] failed", fatal=False),
        Signature(*SIDE_SERVICE, r"[Tt]elemetry failed|Error during NPU query|Failed to get AIE status"
                                 r"|Get app health failed|Invalid fw ctx id|Unknown device revision"
                                 r"|(FW|fw|firmware)[ _](log|trac).{0,40}[Ff]ail|DPT.{0,40}[Ff]ail"
                                 r"|[Ff]ailed to .{0,20}(hwmon|debugfs|DPT|(FW|fw|firmware)[ _](log|trac))",
                  fatal=False, bursts=True),
    ),
    (
        Signature(*SILENT, r"Wait for completion timeout"),
        Signature(*COMMAND, r"command opcode \w+ failed"),
        Signature(*COMMAND, r"Destroy (context|ctx) failed|Create hwctx failed|NPU context restart rejected"
                            r"|Failed to [gs]et runtime config|update property failed"),
        Signature(*COMMAND, r"destroy context failed|Config (cu|CU to firmware) failed|Map host buf failed"
                            r"|Add heap .{0,20}failed|Release AIE resource failed|Set type \d+ value \d+ failed"
                            r"|Unable to register async event|fw ctx \d+ addr|partition (init|fini) failed"),
    ),
    (
        Signature(*_MAILBOX, r"Message callback ret -?\d|Bad message ID|Cannot find msg|Tomb ?stone"
                             r"|Invalid (tail 0x|total size|message size)"),
        Signature(*_MAILBOX, r"Unexpected ret -?\d+, disable irq"),
        Signature(*_MAILBOX, r"Channel in bad state|Send message failed|mailbox_acquire_msgid failed",
                  bursts=True),
    ),
    (
        Signature(*SUSPEND, r"Failed to suspend fw|[Ss]uspend(_fw| firmware| NPU firmware) failed", bursts=True),
        SUSPEND_FAILED,
    ),
    (
        Signature(*PROBE, r"Incompatible firmware protocol|mailbox major.minor .{0,12} is not supported"),
        Signature(*_PSP, r"PSP is not ready|fw return error|fw waitmode reg error"),
        Signature(*_PSP, r"failed to (validate|start) fw|release tmr failed"),
        Signature(*_SMU, r"(smu|SMU) cmd \d+ (failed|timed out)|(Access power|[Pp]ower o(n|ff)) failed"
                         r"|Set .{0,20}(dpm level|clock).{0,20} failed", bursts=True),
        Signature(*START, r"Invalid mbox magic|fw_is_valid=0 after"),
        Signature(*START, r"firmware is not alive|failed to (init (smu|pm)|start psp|query fw|enable device)"
                          r"|failed to (alloc irq|start management mailbox|create mailbox)"
                          r"|initial mgmt firmware failed|(Runtime config|Allocate async events) failed"
                          r"|[Qq]uery (firmware|AIE) \w+ failed|Can not assign PASID|Failed to attach work buffer"
                          r"|([Rr]esume|Reset) (NPU )?firmware failed", bursts=True),
        Signature(*PROBE, r"failed to request_firmware|start npu failed"
                          r"|Running (under hypervisor|without IOMMU) not supported"),
        Signature(*START, r"Start hardware failed|NPU power-cycle start failed|reset failed: -|service offline"
                          r"|notification POWER_ERROR"),
        RESUME_FAILED._replace(repeats=True),
        Signature(*PROBE, r"Hardware init failed|DRM register failed"),
        PROBE_FAILED,
    ),
    (
        Signature(*OPEN, r"SVA (bind device|get pasid) failed"),
        Signature(*OPEN, r"PASID unavailable and carveout not configured"),
    ),
    (
        Signature(*_ARRAY, r"AIE error:|Row: \d+, Col: \d+, module \d+, event ID|Context \d+ encountered error"
                           r"|notification (CONTEXT_ERROR|REPORT_DROPPED)|Did not get error column"),
        Signature(*_ARRAY, r"Context health report|Reset hw_ctx_id=\d+ ctx failed|Invalid index after retry"),
    ),
    # The first is logged only while DRM's debugging is on.
    (Signature(*JOB_FAILED, r"Failed cmd idx|Failed to wait for bo|Manual TDR recovery", bursts=True),),
    (
        Signature(*MEMORY, r"Failed to (pin pages|insert pages|dma_map)|Partially pinned pages"
                           r"|(Alloc iova|iommu_map_sgtable|Dev heap pin|Pin BO \d+|Vmap bo) failed",
                  bursts=True),
    ),
    driver_load(r"Initialized amdxdna\w* \d"),
)
# fmt: on

_GET_INFO, _QUERY_HW_CONTEXTS = 0xC0106447, 5
# Of struct amdxdna_drm_query_hwctx: the context's id, the pid and the completed jobs.
_CONTEXT = struct.Struct("=I12xq8xQ24x")


def _parse_contexts(buffer: bytes) -> list[Context]:
    # The size that comes back is what was used in some versions and what is left in others, so pid 0 ends the list.
    contexts = (Context(pid, number, jobs) for number, pid, jobs in _CONTEXT.iter_unpack(buffer))
    return list(takewhile(lambda context: context.pid, contexts))


_CONTEXT_QUERY = ContextQuery(
    request=_GET_INFO,
    # Far more than a chip holds, because the driver logs an error if the buffer is too small.
    buffer_size=256 * _CONTEXT.size,
    argument=lambda size, address: struct.pack("=IIQ", _QUERY_HW_CONTEXTS, size, address),
    parse=_parse_contexts,
    # There a process can hand its jobs to the firmware itself.
    not_on_chips=("AIE4",),
)

VENDOR = Vendor(
    drivers=("amdxdna",),
    any_chip="AMD NPU",
    pci_vendor=0x1022,
    chips={
        0x1502: "Phoenix or Hawk Point",
        0x17F0: "XDNA2",
        **dict.fromkeys((0x17F1, 0x17F2, 0x17F3, 0x1B0A, 0x1B0B, 0x1B0C), "AIE4"),
    },
    revisions={0x17F0: {0x10: "Strix Point", 0x11: "Strix Halo", 0x20: "Krackan"}},
    timeout_parameters={"tdr_timeout_ms": 1, "timeout_in_sec": 1000},
    zero_timeout_is_off=True,
    # Mainline before 7.2.
    timeout_without_parameter_ms=60_000,
    runtime="XRT",
    runtime_files=(
        "opt/xilinx/xrt/version.json",
        *(
            f"{folder}/libxrt_coreutil.so.*"
            for folder in ("opt/xilinx/xrt/lib*", "usr/lib*", "usr/lib/*-linux-*", "usr/local/lib*")
        ),
    ),
    runtime_version=r'(?:"BUILD_VERSION"\s*:\s*"|\.so\.)(\d+\.[\w.]+)',
    needles=("xdna", "aie", "NPU"),
    mention=r"xdna|\baie\d?_\w+:",
    events=_EVENTS,
    harmless=(
        # Working boards print these.
        r"Get bo \d+ failed|PMF get npu data failed|[Dd]evice is already stopped",
        # The runtime then makes room in its heap, and tries again.
        r"Failed to alloc dev bo memory",
        # These answer a monitor or a tool that asked for too much, or in the wrong way.
        r"Not supported request parameter|(Invalid|Bad) buffer size|Insufficient buffer",
        r"Failed to copy .{0,40}(user|kernel)|Copy header failed|Invalid power mode|Can not set turbo",
        r"Carveout memory has already been set up",
        # These are the details of an event that is reported by its own line.
        r"\s(Version|Report size|Context ID|DPU PC|TXN OP ID|Context PC|Timed out sub command ID): ",
        r"\sFatal error [a-zA-Z ]{1,20}: (0x|\d)",
        r"aie2_dump_ctx: |Dumping ctx |JOB\[\d+\]:",
    ),
    lookalikes=(
        # From this function the open goes on, and a later line tells if it failed.
        r"amdxdna_sva_init: ",
        r"DPT re-arm on resume failed",
    ),
    context_query=_CONTEXT_QUERY,
    interrupt_names=("xdna_mailbox",),
    interrupts_each_job=True,
    polling_parameters=("mailbox_polling", "timeout_in_sec"),
)
