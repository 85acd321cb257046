"""The faults that can be planted, by name."""

from difflib import get_close_matches

from releasecheck.errors import UsageError
from releasecheck.sim.fault import Fault
from releasecheck.sim.faults import (
    arithmetic,
    clients,
    contention,
    device,
    driver,
    engine,
    image,
    lasting,
    ollama,
    pictures,
    protocol,
    requests,
    restarts,
    speech,
    text,
    thinking,
    traffic,
    vectors,
)

FAULTS: dict[str, Fault] = {
    fault.name: fault
    for module in (
        device,
        restarts,
        driver,
        image,
        text,
        arithmetic,
        protocol,
        traffic,
        lasting,
        contention,
        ollama,
        pictures,
        engine,
        requests,
        clients,
        thinking,
        vectors,
        speech,
    )
    for fault in vars(module).values()
    if isinstance(fault, Fault)
}


def find_fault(name: str) -> Fault:
    if name not in FAULTS:
        hint = "".join(f"Did you mean {close!r}? " for close in get_close_matches(name, FAULTS, n=1))
        raise UsageError(f"there is no fault named {name!r}. {hint}`releasecheck demo --list` names them.")
    return FAULTS[name]
