"""What every report says of the run and the board."""

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.policy.versions import versions
from releasecheck.report.safe_text import one_line


def caveat(record: Record) -> str | None:
    """Why this report must not be taken for a real board's."""
    if record.options.self_test:
        return "Self-test of the verdicts: no board was looked at"
    if record.options.simulated is not None:
        return "SIMULATED board: this says nothing about any real one"
    return None


def unpassed(outcome: Outcome) -> list[Result]:
    """What a reader must look at, the worst first."""
    worst_first = (Status.FAIL, Status.UNKNOWN, Status.WAIVED)
    return [result for status in worst_first for result in outcome.results if result.status is status]


def failures(outcome: Outcome) -> list[Result]:
    """The waived ones too, after the others."""
    return [result for result in unpassed(outcome) if result.status is not Status.UNKNOWN]


def facts(record: Record) -> dict[str, str]:
    """Each is one line of visible text."""
    machine, options, npu = record.machine, record.options, record.machine.npu
    found: dict[str, object] = {"host": machine.hostname + (" (remote)" if machine.remote else "")}
    log = f"unreadable: {machine.log_unreadable}" if machine.log_unreadable else machine.log_source
    found |= versions(record)
    found["started"] = f"{record.started.at:%Y-%m-%d %H:%M:%S %Z}"
    if not options.self_test:
        found |= {
            "resumed": ", ".join(f"{leg.began:%Y-%m-%d %H:%M:%S %Z}" for leg in record.legs[1:]),
            "took": seconds(duration_s(record)),
            "label": options.label,
            "profile": options.profile,
            "seed": str(options.seed),
            "URL": record.server and record.server.origin,
            "NPU address": npu and npu.address,
            "TDR timeout": npu and npu.tdr_timeout_ms is not None and f"{npu.tdr_timeout_ms} ms",
            "virtual": machine.virtual,
            "kernel log": log,
            "boot id": machine.boot_id,
            "baseline": options.baseline and f"{options.baseline.path}, {options.baseline.started:%Y-%m-%d}",
        }
    return {one_line(name, 60): one_line(str(value), 300) for name, value in found.items() if value}


def duration_s(record: Record) -> float:
    return max(record.last_seen_s, record.ended.duration_s if record.ended else 0.0)


def seconds(value_s: float) -> str:
    if value_s >= 120:
        return f"{value_s / 60:.1f} min"
    if value_s < 0.1:
        return f"{value_s * 1000:.0f} ms"
    return f"{value_s:.1f} s" if value_s >= 10 else f"{value_s:.2f} s"
