"""What the board is made of, in the words of a bug report. Only what was seen is named."""

from releasecheck.evidence.machine import Machine, Server
from releasecheck.evidence.record import Record

_MOST_BACKENDS = 20


def board_versions(machine: Machine, server: Server | None) -> dict[str, str]:
    found = {"kernel": machine.kernel or None}
    if npu := machine.npu:
        driver = " ".join(filter(None, (npu.driver, npu.driver_version)))
        found |= {"chip": npu.chip, "driver": driver, "firmware": npu.firmware}
    if server and (server.usable or server.version):
        found |= {"server": f"{server.kind} {server.version or ''}".strip(), "power mode": server.power_mode}
        backends = sorted(server.backend_versions.items())[:_MOST_BACKENDS]
        found |= {f"backend {name}": version for name, version in backends}
    return {name: value for name, value in found.items() if value}


def versions(record: Record) -> dict[str, str]:
    found = board_versions(record.machine, record.server)
    for name, on_npu in (("NPU models", True), ("other models", False)):
        found[name] = ", ".join(sorted(model.id for model in record.models if model.on_npu is on_npu))
    found["releasecheck"] = record.started.tool_version
    return {name[:60]: value[:300] for name, value in found.items() if value}
