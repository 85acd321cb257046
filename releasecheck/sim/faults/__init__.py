"""The faults that can be planted, by name."""

from difflib import get_close_matches

from releasecheck.errors import UsageError
from releasecheck.sim.fault import Fault
from releasecheck.sim.faults import device, lasting, protocol, speed, text, traffic

FAULTS: dict[str, Fault] = {
    fault.name: fault
    for module in (device, text, protocol, traffic, lasting, speed)
    for fault in module.FAULTS
}


def find_fault(name: str) -> Fault:
    if name not in FAULTS:
        hint = "".join(f"Did you mean {close!r}? " for close in get_close_matches(name, FAULTS, n=1))
        raise UsageError(f"there is no fault named {name!r}. {hint}`releasecheck demo --list` names them.")
    return FAULTS[name]
