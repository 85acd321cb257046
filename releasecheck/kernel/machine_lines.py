"""What the kernel prints when it, the hardware under it or a process goes wrong, whatever the NPU."""

from releasecheck.npus.signature import Event, Scope, Signature

_OOPS = ("oops", "kernel oops")
_UNCORRECTED = ("machine-check", "uncorrected hardware error")
_STALL = ("rcu-stall", "CPU stall (RCU)")
_HOT = ("overheating", "shutdown to protect the hardware")
_PROCESS = r"(?P<name>[^][ ]{1,32})\[(?P<pid>\d{1,10})\]"
_MACHINE, _BACKEND = Scope.MACHINE, Scope.BACKEND
_HARDWARE_NEEDLES = ("ardware", "EDAC", "Machine Check")

# fmt: off
EVENTS: tuple[Event, ...] = (
    (
        Signature(*_OOPS, r"BUG: (kernel NULL|unable to handle|scheduling while atomic|Bad page|K[A-Z]+: )"
                          r"|kernel BUG at |Unable to handle kernel ", _MACHINE, ("BUG", "Unable to handle")),
        Signature(*_OOPS, r"\bOops(:| -) |: [0-9a-f]{1,16} \[#\d+\]|general protection fault[,:] ",
                  _MACHINE, ("Oops", " [#", "protection fault")),
        # A frame marked "?" is a leftover on the stack, and a module list has no offsets. An offset of 0 only
        # names a function that is about to be called.
        Signature("npu-trace", "kernel trace through the NPU driver",
                  r"(^|[^?] |^ |:)[A-Za-z_][A-Za-z0-9_.]{0,99}\+0x[1-9a-f]\w*/0x\w+", bursts=True),
        Signature("panic", "kernel panic", r"Kernel panic - not syncing", _MACHINE, ("Kernel panic",),
                  bursts=True),
    ),
    (
        Signature("lockup", "CPU lockup", r"BUG: (soft|workqueue) lockup|detected hard LOCKUP",
                  _MACHINE, ("BUG", "LOCKUP")),
    ),
    (
        Signature(*_STALL, r"INFO: rcu\w* (self-)?detected stall", _MACHINE, ("INFO: ",)),
        Signature(*_STALL, r"rcu\w* kthread starved for", _MACHINE, ("starved",)),
    ),
    (
        # A bank's status that begins with b or f is valid, uncorrected and meant to be signalled.
        Signature(*_UNCORRECTED, r"Machine Check Exception: |Machine Check: \w+ Bank \d+: [bf]\w{15}"
                                 r"|\]: (Uncorrected(, software| error)|System Fatal error|Machine check: )"
                                 r"|\]: event severity: (fatal|recoverable)|Uncorrected hardware memory error"
                                 r"|EDAC \w+: \d+ UE ", _MACHINE, _HARDWARE_NEEDLES, bursts=True),
        Signature(*_UNCORRECTED, r"Memory failure: 0x|MCE: Killing |SError Interrupt on CPU",
                  _MACHINE, ("Memory failure", "ardware", "SError"), bursts=True),
    ),
    (
        Signature("corrected-error", "hardware error that did no harm yet",
                  r"Machine check events logged|Machine Check: \w+ Bank|\]: (Corrected|Deferred) error"
                  r"|\]: event severity: corrected|EDAC \w+: \d+ CE ",
                  _MACHINE, _HARDWARE_NEEDLES, fatal=False, bursts=True),
    ),
    (
        Signature("iommu-stopped", "stopped IOMMU",
                  r"Completion-Wait loop timed out|AMD-Vi: Command buffer timeout"
                  r"|\[(ILLEGAL_COMMAND|COMMAND_HARDWARE)_ERROR |VT-d detected Invalidation"
                  r"|smmu.{0,60}(CMD_SYNC timeout|CMDQ (timeout|error)|TLB sync timed out)",
                  _MACHINE, ("AMD-Vi", "DMAR:", "smmu"), bursts=True),
    ),
    (
        Signature(*_HOT, r"[Cc]ritical temperature reached", _MACHINE, ("ritical temp",), bursts=True),
        Signature(*_HOT, r"HARDWARE PROTECTION (shutdown|reboot)|is going to shutdown due to .{0,8}[SH]W CTF",
                  _MACHINE, ("PROTECTION", "W CTF")),
    ),
    (
        Signature("hung-task", "hang",
                  r"INFO: task (?P<name>.{1,32}):(?P<pid>\d{1,10}) blocked (in I/O wait )?for more than",
                  _BACKEND, ("INFO: ",)),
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
    (Signature("reboot", "reboot", r"(^|\] )Linux version \d+\.\d+", Scope.RUN, ("Linux version",)),),
)
# fmt: on
