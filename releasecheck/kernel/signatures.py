"""What the kernel prints when something goes wrong, as data.

Patterns match the message and not the function that printed it, because function names move between
driver versions. They keep to the syntax that `grep_pattern` can translate: no look-around.
"""

import re
from enum import Enum, auto
from typing import NamedTuple


class Scope(Enum):
    """Whose trouble a line must be for its signature to apply."""

    NPU = auto()
    """The line names an NPU's driver or address. For wording that other drivers use too."""
    NPU_OR_UNNAMED = auto()
    """Also a line that names no device at all, as in a paste that was trimmed by hand."""
    BACKEND = auto()
    """The groups `name`, `pid` or `binary` are the backend's. Another process gives a warning."""
    MACHINE = auto()
    RUN = auto()
    """Normal in a boot log, and so of interest only while the gate is running."""


class Signature(NamedTuple):
    kind: str
    summary: str
    pattern: str
    scope: Scope = Scope.NPU
    needles: tuple[str, ...] = ()
    """A line that names no NPU is tried only if it holds one of these. They are what makes a scan quick."""
    fatal: bool = True
    repeats: bool = False
    """It may come many times in an event that an earlier line began."""
    bursts: bool = False
    """It may come many times in an event that it began itself."""


NPU_NEEDLES = ("xdna", "aie", "vpu", "NPU", "qaic")
NPU_DRIVERS = ("amdxdna", "intel_vpu", "RKNPU", "rocket", "qaic")
NPU_MENTION = r"xdna|\baie\d?_\w+:|intel_vpu|\bivpu_|RKNPU|\bqaic\b"

BACKEND_NAMES = frozenset(
    {
        "flm",
        "flm-real",
        "lemonade",
        "lemonade-router",
        "lemonade-server",
        "lemond",
        "llama-server",
        "ollama",
        "ollama-runner",
        "ollama_llama_server",
        "ovms",
        "rkllm_server",
        "ryzenai-server",
    }
)

_TDR = ("tdr", "NPU timeout (TDR)")
_POWER_CYCLE = ("power-cycle", "NPU power cycle")
_REFUSED = ("context-refused", "NPU context refused")
_COMMAND = ("firmware-command", "NPU firmware command failure")
_SILENT = ("firmware-silent", "unresponsive NPU firmware")
_DEAD = ("npu-start", "NPU start or resume failure")
_PROBE = ("probe", "NPU driver probe failure")
_RECOVERY = ("npu-recovery", "NPU recovery")
_JOB = ("job-timeout", "NPU job timeout")
_IOMMU = ("iommu", "IOMMU fault of the NPU")
_OOPS = ("oops", "kernel oops")
_GPU = ("gpu-reset", "GPU hang or reset")
_PROCESS = r"(?P<name>[^][ ]{1,32})\[(?P<pid>\d{1,10})\]"
_UNNAMED, _MACHINE, _BACKEND = Scope.NPU_OR_UNNAMED, Scope.MACHINE, Scope.BACKEND

# Each row is one event: the lines that it may print, in their order. Any of them may be absent, so the
# first that is seen counts, and those after it belong to it. A line takes the first signature that fits.
# fmt: off
EVENTS: tuple[tuple[Signature, ...], ...] = (
    (
        Signature(*_TDR, r"TDR timeout detected|Device isn.{1,6}t making progress.{0,4} Count",
                  _UNNAMED, ("TDR", "making progress")),
        Signature(*_TDR, r"Device isn.{1,6}t making progress", _UNNAMED, ("making progress",)),
        Signature(*_TDR, r"Firmware timeout state capture", _UNNAMED, ("state capture",), repeats=True),
    ),
    (
        Signature(*_POWER_CYCLE, r"( -|,) power-cycling NPU", _UNNAMED),
        Signature(*_POWER_CYCLE, r": power-cycling NPU|NPU reset skipped: last reset", _UNNAMED),
    ),
    (
        Signature(*_REFUSED, r"command opcode 0x2 failed"),
        Signature(*_REFUSED, r"[Cc]reate context failed"),
        Signature(*_REFUSED, r"Allocate AIE resource failed"),
        Signature(*_REFUSED, r"Alloc hw resource failed"),
        Signature(*_REFUSED, r"Init hwctx failed"),
    ),
    (
        Signature(*_SILENT, r"Wait for completion timeout"),
        Signature(*_COMMAND, r"command opcode \w+ failed"),
        Signature(*_COMMAND, r"Destroy context failed|Create hwctx failed|NPU context restart rejected"),
    ),
    (
        Signature("mailbox", "NPU mailbox failure", r"Message callback ret -?\d"),
        Signature("mailbox", "NPU mailbox failure", r"Unexpected ret -?\d+, disable irq"),
        Signature("mailbox", "NPU mailbox failure", r"Channel in bad state", bursts=True),
    ),
    (
        Signature(*_DEAD, r"smu cmd \d+ failed"),
        Signature(*_DEAD, r"Invalid mbox magic"),
        Signature(*_DEAD, r"firmware is not alive|Failed to boot the firmware"),
        Signature(*_PROBE, r"failed to request_firmware|Incompatible firmware protocol"
                           r"|Running (under hypervisor|without IOMMU) not supported"),
        Signature(*_DEAD, r"Start hardware failed|NPU power-cycle start failed"),
        Signature(*_DEAD, r"[Rr]esume failed|Failed to resume"),
        Signature(*_PROBE, r"Hardware init failed"),
        Signature(*_PROBE, r"probe (with driver|of) \S+ failed with error"),
    ),
    (Signature("npu-open", "NPU open failure", r"SVA bind device failed"),),
    (
        Signature("array-error", "NPU array error",
                  r"AIE error:|Row: \d+, Col: \d+, module \d+, event ID|Context \d+ encountered error"),
    ),
    (Signature(*_IOMMU, r"AMD-Vi: Event logged|IO_PAGE_FAULT|DMAR: .{0,40}Request device",
               needles=("AMD-Vi", "DMAR:")),),
    (Signature(*_IOMMU, r"MMU EVTQ: "),),
    (
        Signature(*_TDR, r"Recovery triggered by TDR", _UNNAMED, ("TDR",)),
        Signature(*_RECOVERY, r"Recovery triggered by|Fatal error received from device"),
        Signature(*_RECOVERY, r"Recovering the [NV]PU"),
    ),
    (
        # With -512 the wait was only interrupted by a signal.
        Signature(*_JOB, r"failed to wait job.{0,80}ret = (0|-110)\b"),
        Signature(*_JOB, r"RKNPU.{0,40}job timeout|NPU job timed out", _UNNAMED),
    ),
    (
        Signature(*_OOPS, r"BUG: (kernel NULL|unable to handle|scheduling while atomic|Bad page|K[A-Z]+: )"
                          r"|kernel BUG at |Unable to handle kernel ", _MACHINE, ("BUG", "Unable to handle")),
        Signature(*_OOPS, r"\bOops(:| -) |: [0-9a-f]{1,16} \[#\d+\]|general protection fault[,:] ",
                  _MACHINE, ("Oops", " [#", "protection fault")),
        # A frame marked "?" is a leftover on the stack, and a module list has no offsets.
        Signature("npu-trace", "kernel trace through the NPU driver",
                  r"(^|[^?] |^ |:)[A-Za-z_][A-Za-z0-9_.]{0,99}\+0x\w+/0x\w+"
                  r" \[(amdxdna|intel_vpu|qaic)\w*[] ]", bursts=True),
        Signature("panic", "kernel panic", r"Kernel panic - not syncing", _MACHINE, ("Kernel panic",),
                  bursts=True),
    ),
    (Signature("lockup", "CPU lockup", r"BUG: soft lockup|detected hard LOCKUP",
               _MACHINE, ("BUG", "LOCKUP")),),
    (
        Signature("hung-task", "hang",
                  r"INFO: task (?P<name>.{1,32}):(?P<pid>\d{1,10}) blocked for more than",
                  _BACKEND, ("blocked for more",)),
    ),
    (
        Signature("oom", "out-of-memory kill",
                  r"[Oo]ut of memory[^:]{0,40}: Kill(ed)? process (?P<pid>\d{1,10}) \((?P<name>[^)]{0,32})\)",
                  _BACKEND, ("ut of memory",)),
    ),
    (
        Signature("segfault", "segfault", _PROCESS + r": segfault at (.{0,99} in (?P<binary>[^[ ]{1,64})\[)?",
                  _BACKEND, ("segfault at",)),
    ),
    (
        Signature("crash", "crash",
                  _PROCESS + r"( general protection| trap |: unhandled (exception|level|signal))",
                  _BACKEND, ("traps: ", "]: unhandled ")),
    ),
    (
        Signature(*_GPU, r"ring \S+ timeout, (signaled|but soft)|GPU HANG: |gpu sched timeout",
                  _MACHINE, (" timeout", "GPU ")),
        Signature(*_GPU, r"Starting \S+ ring reset", _MACHINE, (" reset",)),
        Signature(*_GPU, r"Ring \S+ reset (succeeded|fail)", _MACHINE, (" reset",)),
        Signature(*_GPU, r"GPU reset begin", _MACHINE, ("GPU ",)),
        Signature(*_GPU, r"GPU reset\(\d+\) (succeeded|failed)", _MACHINE, ("GPU ",)),
        Signature(*_GPU, r"device wedged, ", _MACHINE, ("device wedged",)),
    ),
    (
        Signature("gpu-page-fault", "GPU page fault", r"\[(gfx|mm)hub\d*\] ((no-)?retry )?page fault",
                  _MACHINE, ("page fault",), bursts=True),
    ),
    (
        Signature("gpu-firmware", "unresponsive GPU firmware", r"MES(\(\d+\))? failed to respond",
                  _MACHINE, ("failed to respond",), fatal=False, bursts=True),
    ),
    (Signature("reboot", "reboot", r"(^|\] )Linux version \d+\.\d+", Scope.RUN, ("Linux version",)),),
    (
        Signature("driver-load", "load of the NPU driver", r"Initialized (amdxdna|intel_vpu)\w* \d",
                  Scope.RUN, fatal=False),
    ),
)
# fmt: on

# Error lines of an NPU driver that deserve no warning.
HARMLESS = (
    # Working boards print these.
    r"Get bo \d+ failed",
    r"Not supported request parameter",
    r"PMF get npu data failed",
    r"(ret|ret =) -512\b",
    r"Direct firmware load for",
    r"module verification failed",
    # These are the details of an event that is reported by its own line.
    r"\s(Version|Report size|Context ID|DPU PC|TXN OP ID|Context PC|Timed out sub command ID): ",
    r"\sFatal error [a-zA-Z ]{1,20}: (0x|\d)",
    r"aie2_dump_ctx: |Dumping ctx |JOB\[\d+\]:",
)

SIGNATURES = tuple(signature for event in EVENTS for signature in event)
NEEDLES = tuple(dict.fromkeys((*NPU_NEEDLES, *(needle for each in SIGNATURES for needle in each.needles))))


def grep_pattern() -> str:
    """Every signature as one pattern for GNU `grep -E`, which the benchmark compares a scan with."""
    joined = "|".join(signature.pattern for signature in SIGNATURES)
    return re.sub(r"\?P<\w+>", "", joined).replace(r"\d", "[0-9]")
