"""--json: the results, for programs. Keys may be added in later releases; none is removed or changed."""

import json
from dataclasses import asdict

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome

FORMAT_VERSION = 1


def render(record: Record, outcome: Outcome) -> str:
    machine, server = record.machine, record.server
    document = {
        "format_version": FORMAT_VERSION,
        "result": outcome.status,
        "exit_code": outcome.exit_code,
        "summary": outcome.summary,
        "notes": outcome.notes,
        "results": [asdict(result) for result in outcome.results],
        "self_test": record.options.self_test,
        "tool_version": record.started.tool_version,
        "started": record.started.at.isoformat(),
        "simulated": record.options.simulated is not None,
        "label": record.options.label,
        "profile": record.options.profile,
        "seed": record.options.seed,
        "machine": {
            "hostname": machine.hostname,
            "kernel": machine.kernel,
            "boot_id": machine.boot_id,
            "virtual": machine.virtual,
            "remote": machine.remote,
            "kernel_log": machine.log_source,
            "npu": machine.npu
            and {
                name: getattr(machine.npu, name)
                for name in ("chip", "address", "driver", "driver_version", "firmware", "node")
            },
        },
        "server": server and {"url": server.origin, "kind": server.kind, "version": server.version},
        "speeds": [asdict(speed) for speed in outcome.speeds],
    }
    return json.dumps(document, indent=2) + "\n"
