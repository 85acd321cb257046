"""`releasecheck log`: the faults in a saved or the live kernel log."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from releasecheck.cli.options import takes
from releasecheck.config.settings import policy_of
from releasecheck.text.wording import counted

if TYPE_CHECKING:
    from releasecheck.kernel import Fault
    from releasecheck.kernel.tally import Tally

_EXIT_FAULT = 1
_EXIT_UNKNOWN = 3


@takes(["config"], config="Use these configs' kernel patterns. Repeatable.")
def log(
    file: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="A saved log, or - for standard input. Default: the live log."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **given: Any,
) -> None:
    """List the faults in a saved or the live kernel log. Exits with 1 on a fault."""
    from releasecheck.board.kernel_log import KernelWatch
    from releasecheck.board.kernel_log.kmsg import is_kmsg
    from releasecheck.board.kernel_log.saved import scan_saved
    from releasecheck.kernel import Rules

    policy = policy_of(given["config"])
    rules = Rules(fail=policy.kernel_fail, ignore=policy.kernel_ignore)
    if file is None or is_kmsg(file):
        watch = KernelWatch(file or "auto", rules)
        watch.close()
        source, tally, unknown = watch.source, watch.past, watch.unreadable or watch.history.unproven
    else:
        source, tally, unknown = file, scan_saved(file, rules), None
    # A fault that was seen stands, whatever else was missed.
    if not _counts(tally, fatal=True):
        unknown = unknown or tally.gave_up

    typer.echo(_as_json(source, tally, unknown) if as_json else _as_text(source, tally, unknown))
    if unknown:
        raise typer.Exit(_EXIT_UNKNOWN)
    if _counts(tally, fatal=True):
        raise typer.Exit(_EXIT_FAULT)


def _counts(tally: "Tally", fatal: bool) -> dict[str, int]:
    return {kind: count for (kind, is_fatal), count in tally.counts.items() if is_fatal == fatal}


def _as_json(source: str, tally: "Tally", unknown: str | None) -> str:
    def entry(fault: "Fault") -> dict[str, object]:
        record = fault.record
        return {
            "kind": fault.kind,
            "summary": fault.summary,
            "stamp": record.stamp,
            "uptime_s": record.uptime_s,
            "text": record.text,
        }

    report = {
        "source": source,
        "unknown": unknown,
        "tdr_count": None if unknown else tally.scanner.tdr_count,
        "fault_counts": _counts(tally, fatal=True),
        "warning_counts": _counts(tally, fatal=False),
        "faults": [entry(fault) for fault in tally.faults if fault.fatal],
        "warnings": [entry(fault) for fault in tally.faults if not fault.fatal],
    }
    return json.dumps(report, indent=2)


def _as_text(source: str, tally: "Tally", unknown: str | None) -> str:
    from releasecheck.report.safe_text import printable

    if unknown:
        return f"the TDR count is unknown: {printable(unknown)}"
    lines = []
    for fault in tally.faults:
        label = "FAULT" if fault.fatal else "WARN "
        stamp = f"[{fault.record.stamp}] " if fault.record.stamp else ""
        lines.append(f"{label} " + printable(f"{fault.summary} : {stamp}{fault.record.text}"))
    if omitted := tally.omitted(fatal=True) + tally.omitted(fatal=False):
        lines.append(f"... and {omitted} more, counted below")
    faults, warnings = (sum(_counts(tally, fatal).values()) for fatal in (True, False))
    lines.append(
        f"{printable('standard input' if source == '-' else source)}: {counted(faults, 'fault')} "
        f"({counted(tally.scanner.tdr_count, 'TDR')}), {counted(warnings, 'warning')}"
    )
    return "\n".join(lines)
