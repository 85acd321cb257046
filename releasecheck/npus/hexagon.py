"""The compute DSP (cDSP) of Qualcomm's Snapdragon chips. remoteproc starts it, and programs call it by fastrpc.

The audio DSP and the modem have the same drivers and print the same lines, so only a name or an address tells.
"""

from releasecheck.npus.signature import OPEN, RECOVERY, START, Signature
from releasecheck.npus.vendor import Vendor

# fmt: off
_EVENTS = (
    (
        Signature(*RECOVERY, r"crash detected in "),
        Signature(*RECOVERY, r"handling crash #\d+ in "),
        Signature(*RECOVERY, r"remoteproc\d+: recovering "),
    ),
    (
        Signature(*START, r"start timed out|failed to authenticate .{0,8}image|Failed to load program segments"),
        Signature(*START, r"can.t (start|prepare|stop) rproc|failed to (prepare|probe) subdevices"),
    ),
    (Signature(*OPEN, r"No session available"),),
)
# fmt: on

VENDOR = Vendor(
    drivers=("fastrpc",),
    any_chip="Qualcomm Hexagon cDSP",
    remote_processor=r"cdsp",
    own_nodes=("/dev/fastrpc-cdsp",),
    passed_in_as="/dev/fastrpc-cdsp",
    logs_timeouts=False,
    needles=("remoteproc",),
    mention=r"remoteproc\d+: .{0,40} cdsp\d?\b",
    events=_EVENTS,
    harmless=(
        # These give the reason for a crash that the next line reports.
        r"(fatal error|watchdog) (received|without message)",
        # Working boards print these.
        r"Handover signaled, but it already happened|dsp information is incorrect|invalid attribute",
        # These follow when a client ends in the middle of a call, or frees a buffer twice.
        r"No context ID matches response|not in list",
        # Another DSP's restart is announced to this one.
        r"timeout waiting for (subsystem event|sysmon ack)|subsystem event rejected",
    ),
)
