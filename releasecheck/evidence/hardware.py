"""Whether a run is expected to test an NPU."""

from releasecheck.evidence.machine import Machine
from releasecheck.evidence.options import Options


def hardware_skip(machine: Machine, options: Options) -> str | None:
    """Why the hardware rows do not apply here, if they do not."""
    if options.hardware == "skip":
        return "--hardware skip"
    if options.hardware == "auto" and machine.virtual and not machine.npus:
        return f"no NPU in this VM or container ({machine.virtual})"
    return None
