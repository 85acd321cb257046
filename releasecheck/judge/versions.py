"""What the board is made of, in the words of a bug report."""

from releasecheck.evidence.record import Record


def versions(record: Record) -> dict[str, str]:
    """Only what was seen."""
    npu, server = record.machine.npu, record.server
    found = {"kernel": record.machine.kernel or None}
    if npu:
        driver = " ".join(filter(None, (npu.driver, npu.driver_version)))
        found |= {"chip": npu.chip, "driver": driver, "firmware": npu.firmware}
    if server and (server.usable or server.version):
        found |= {"server": f"{server.kind} {server.version or ''}".strip(), "power mode": server.power_mode}
        found |= {
            f"backend {name}": version for name, version in sorted(server.backend_versions.items())[:20]
        }
    for name, on_npu in (("NPU models", True), ("other models", False)):
        found[name] = ", ".join(sorted(model.id for model in record.models if model.on_npu is on_npu))
    found["releasecheck"] = record.started.tool_version
    return {name[:60]: value[:300] for name, value in found.items() if value}
