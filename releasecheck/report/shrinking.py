"""What `shrink` prints as it goes."""

import shlex
from collections.abc import Iterator, Sequence

from releasecheck.evidence.exchange import Exchange
from releasecheck.report.safe_text import printable
from releasecheck.scenario.cuts import size_of
from releasecheck.scenario.recorded import FailingPart
from releasecheck.scenario.search import Try
from releasecheck.scenario.steps import Scenario
from releasecheck.text.wording import counted, first_few


def opening(part: FailingPart, others: Sequence[FailingPart], *, is_simulated: bool) -> Iterator[str]:
    yield printable(f"shrinking {part.scenario.about}")
    if is_simulated:
        yield "note: on a SIMULATED board like the record's, which is started afresh for each try"
    if others:
        yield printable(f"note: --row picks another failure: {first_few([each.name for each in others])}")


def line_for(one: Try, failed_at: int, sent: int) -> str:
    result = "fails" if failed_at else "no such failure"
    if failed_at > 1:
        result += f" at time {failed_at}"
    elif one.scenario.repeat > 1 and not failed_at:
        result += f" in {one.scenario.repeat} times"
    return f"{sent:5} sent  {printable(one.purpose)}: {_size(one.scenario)}: {result}"


def written(path: str, best: Scenario, sent: int, one_in: float, stopped: str | None) -> Iterator[str]:
    yield printable(f"wrote {path}: {_size(best)}, after {counted(sent, 'request')}")
    if stopped:
        yield printable(f"note: it may not be the smallest: {stopped}")
    elif one_in > 1:
        yield f"note: it failed about 1 time in {one_in:.1f}, so it is sent up to {best.repeat} times"
    if best.row:
        yield printable(f"note: only {best.row} can see this fault, so the scenario runs that row too")


def not_written(sent: int, stopped: str | None) -> str:
    why = stopped or f"the fault did not come again in {counted(sent, 'request')}"
    return printable(f"nothing written: {why}")


def _size(scenario: Scenario) -> str:
    steps = scenario.requests
    return f"{counted(len(steps), 'request')} of {counted(size_of(steps), 'character')}"


def keep_it_fixed(gate: Sequence[str], out: str, sent: Sequence[Exchange], timeout_s: float) -> str:
    """`gate` is the command that runs rows on this board."""
    # A reply that came too late for the run's own limit may be in time for the default.
    limit = ["--timeout", f"{timeout_s:g}"] if any(each.ending == "timeout" for each in sent) else []
    return printable(f"keep it fixed: {shlex.join(['releasecheck', *gate, *limit, '--scenario', out])}")
