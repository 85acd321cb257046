"""What `compare` prints, with every change on a line of its own, and its --json."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from releasecheck import __version__
from releasecheck.evidence.kept_replies import DRIFT_ROW
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Status
from releasecheck.policy.baseline import Change, Comparison
from releasecheck.policy.versions import versions
from releasecheck.report.lines import said_lines
from releasecheck.report.safe_text import printable

FORMAT_VERSION = 1


def lines(path: str, record: Record, own: Outcome, comparison: Comparison, outcome: Outcome) -> Iterator[str]:
    """`own` is the new run's result by itself; `outcome` holds the one `baseline` line."""
    old = record.options.baseline
    (result,) = outcome.results
    assert old
    messages = {each.name: each.message[:300] for each in own.results}
    drift_names = {
        check.name for check in record.checks if check.row == DRIFT_ROW and record.rounds_of(check)
    }
    yield printable(f"old: {old.path}, {old.started:%Y-%m-%d %H:%M %Z}")
    yield printable(f"new: {path}, {record.started.at:%Y-%m-%d %H:%M %Z}")
    for change in (each for each in Change if each is not Change.NONE):
        for row in comparison.rows_that_are(change):
            why = (
                "" if row.new in (None, Status.PASS) or row.name in drift_names else f": {messages[row.name]}"
            )
            yield printable(f"{change}: {row}{why}")
    for each in own.results:
        if each.name in drift_names:
            yield f"drift: {printable(each.name)}: {printable(each.in_full)}"
    for speed in comparison.speeds:
        yield printable(f"too slow: {speed}" if speed in comparison.too_slow else f"speed: {speed}")
    for version in comparison.versions:
        yield printable(f"version: {version}")
    if record.options.simulated is not None:
        yield "note: SIMULATED boards: this says nothing about any real one"
    if own.status is not Status.PASS:
        yield printable(f"note: by itself the new run is {own.status} ({own.summary})")
    yield from said_lines(result)
    yield from (printable(f"note: {note}") for note in outcome.notes if note != record.trouble)
    yield f"RESULT: {outcome.status} ({printable(_summary(outcome))})"


def as_json(path: str, record: Record, own: Outcome, comparison: Comparison, outcome: Outcome) -> str:
    """Keys may be added in later releases; none is removed or changed."""
    old = record.options.baseline
    assert old
    messages, before, now = {each.name: each.message for each in own.results}, old.versions, versions(record)
    document = {
        "format_version": FORMAT_VERSION,
        "result": outcome.status,
        "exit_code": outcome.exit_code,
        "summary": _summary(outcome),
        "notes": outcome.notes,
        "results": [asdict(result) for result in outcome.results],
        "tool_version": __version__,
        "simulated": record.options.simulated is not None,
        "old": {"record": old.path, "started": old.started.isoformat()},
        "new": {"record": path, "started": record.started.at.isoformat(), "result": own.status},
        "rows": [{**asdict(row), "message": messages.get(row.name)} for row in comparison.rows],
        "speeds": [
            {
                "model": speed.model,
                "measure": speed.measure,
                "ratio": round(speed.ratio, 4),
                "limit": round(speed.limit, 4),
                "too_slow": speed.is_too_slow,
                "message": str(speed),
            }
            for speed in comparison.speeds
        ],
        "versions": [
            {"name": name, "old": before.get(name), "new": now.get(name)}
            for name in before | now
            if before.get(name) != now.get(name)
        ],
    }
    return json.dumps(document, indent=2) + "\n"


def _summary(outcome: Outcome) -> str:
    if outcome.status is Status.UNKNOWN:
        return outcome.summary
    if outcome.results[0].status is Status.WAIVED:
        return "worse than the baseline, and waived"
    return "worse than the baseline" if outcome.status is Status.FAIL else "no worse than the baseline"
