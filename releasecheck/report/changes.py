"""What `compare` prints: every change, one to a line."""

from collections.abc import Iterator

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Status
from releasecheck.judge.compare import Change, Comparison
from releasecheck.report.lines import full_message
from releasecheck.report.safe_text import printable


def lines(path: str, record: Record, own: Outcome, comparison: Comparison, outcome: Outcome) -> Iterator[str]:
    """`own` is the new run's result by itself; `outcome` holds the one `baseline` line."""
    old, (result,) = record.options.baseline, outcome.results
    assert old
    messages = {each.name: each.message[:300] for each in own.results}
    said = [
        f"old: {old.path}, {old.started:%Y-%m-%d %H:%M %Z}",
        f"new: {path}, {record.started.at:%Y-%m-%d %H:%M %Z}",
    ]
    for change in Change:
        for row in comparison.rows_that_are(change) if change is not Change.NONE else ():
            why = f": {messages[row.name]}" if row.new not in (None, Status.PASS) else ""
            said.append(f"{change}: {row}{why}")
    said += [
        f"{'too slow' if each in comparison.too_slow else 'speed'}: {each}" for each in comparison.speeds
    ]
    said += [f"version: {each}" for each in comparison.versions]
    if record.options.simulated is not None:
        said.append("note: SIMULATED boards: this says nothing about any real one")
    if own.status is not Status.PASS:
        said.append(f"note: by itself the new run is {own.status} ({own.summary})")
    yield from map(printable, said)
    yield f"{result.status}  {result.name} : {full_message(result)}"
    summary = {Status.PASS: "no worse than the baseline", Status.FAIL: "worse than the baseline"}
    summary |= {Status.PASS: "worse than the baseline, and waived"} if result.status is Status.WAIVED else {}
    yield f"RESULT: {outcome.status} ({printable(summary.get(outcome.status, outcome.summary))})"
