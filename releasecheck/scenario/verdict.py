"""The verdict on a scenario, which is the same for every one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.result import SCENARIO_PREFIX, Status
from releasecheck.evidence.verdict import NoVerdict, Verdict, failed, passed, skipped, unknown
from releasecheck.rowkit import made
from releasecheck.rowkit.evidence import Evidence
from releasecheck.rowkit.row import Case, Row
from releasecheck.scenario.answers import misses, said_in
from releasecheck.text.raised import raised
from releasecheck.text.wording import counted, quote

# After the built-in rows that a wedged server would hold up, since a scenario may well wedge it.
_ORDER = 90
NOTE = "scenario"
NOT_NEEDED = "not needed"
"""The note of a replay's further scenario, once another has shown the fault."""


@dataclass(frozen=True, kw_only=True)
class Sent:
    """It goes on record, and is all that the verdict needs of the scenario. So no judge needs the file."""

    requests: int
    times: int = 0
    """How often they were begun."""
    overlaps: bool = False
    hang_ups: bool = False
    row: str | None = None
    seed: str = ""
    needs_kernel_log: bool = False
    refusal: str | None = None
    """Why nothing was sent."""
    last_number: int | None = None
    """Of its own requests, once they have all gone well. Later ones are the row's."""


def name_for(stem: str) -> str:
    return SCENARIO_PREFIX + re.sub(r"[^\w.-]+", "-", stem).strip("-")


def step_label(number: int, time: int) -> str:
    return f"step {number}" if time == 1 else f"step {number}, time {time}"


def judging_row(name: str, installed: Mapping[str, Row]) -> Row:
    """It can judge any scenario's evidence, and sends nothing."""
    return Row(
        name=name,
        catches="a failure of a scenario's requests",
        profile="quick",
        order=_ORDER,
        verdict=partial(verdict, installed),
        cases=cases,
    )


def verdict(installed: Mapping[str, Row], evidence: Evidence) -> Verdict:
    """The shared checks have found nothing by now."""
    if NOT_NEEDED in evidence.notes:
        return skipped(evidence.notes[NOT_NEEDED])
    if NOTE not in evidence.notes:
        return unknown("the scenario was not sent")
    sent = Sent(**evidence.notes[NOTE])
    if sent.refusal:
        return unknown(f"the scenario was not sent, as it would harm this server: {sent.refusal}")
    steps = list(evidence.steps("step "))
    if sent.last_number is not None:
        steps = [each for each in steps if each.request.number <= sent.last_number]
    missed = [each for each in steps if misses(each)]
    if missed and not sent.row:
        return _miss(missed[0])
    if sent.last_number is None:
        return unknown("the scenario was not sent to its end")

    words, warnings = _what_was_sent(sent, steps), list(_what_did_not_happen(sent, steps))
    if sent.row:
        later = [each for each in evidence.exchanges if each.request.number > sent.last_number]
        of_row = by_row(sent.row, installed, replace(evidence, exchanges=later))
        if of_row.status is not Status.PASS:
            return of_row
        words = f"{words}, and {sent.row} passes" if steps else f"{sent.row} passes: {of_row.message}"
        warnings += [*of_row.warnings, *(_miss(each).message for each in missed[:1])]
    if sent.needs_kernel_log and (evidence.options.kernel_log == "none" or evidence.findings.log_unknown):
        return unknown(f"this fault shows only in the kernel log, which was not read. On the wire {words}")
    return passed(words, warnings=warnings)


def _miss(exchange: Exchange) -> Verdict:
    wanted = quote(exchange.request.expected or "", 40)
    if exchange.request.kind == "chat" and exchange.reply.only_thought:
        return unknown(f"{exchange.label}: the model only thought; give it more max_tokens to say {wanted}")
    details = ["max_tokens ended the reply"] if exchange.request.kind == "chat" and exchange.at_cap else []
    cause = f"{exchange.label}: the answer does not hold {wanted}. It is {quote(said_in(exchange))}"
    return failed(cause, exchange, details=details)


def by_row(name: str, installed: Mapping[str, Row], evidence: Evidence) -> Verdict:
    if name not in installed:
        return unknown(f"only the row {name} can see this fault, and it is not among this run's rows")
    own_notes = {label: value for label, value in evidence.notes.items() if label != NOTE}
    try:
        found = installed[name].verdict(replace(evidence, notes=own_notes).of_the_rows_steps())
    except NoVerdict as stop:
        found = stop.verdict
    except Exception as problem:
        return unknown(f"the verdict of {name} broke: {raised(problem)}")
    if found.status == Status.SKIP:
        return skipped(f"only the row {name} can see this fault, and it was skipped: {found.message}")
    return replace(found, status=Status(found.status))


def _what_was_sent(sent: Sent, steps: Sequence[Exchange]) -> str:
    words = f"{counted(sent.requests, 'request')} went well"
    if sent.times > 1:
        words += f" {sent.times} times over"
    if expecting := sum(each.request.expected is not None and not misses(each) for each in steps):
        words += f", with {counted(expecting, 'answer')} as expected"
    return words


def _what_did_not_happen(sent: Sent, steps: Sequence[Exchange]) -> Iterator[str]:
    in_order = sorted(steps, key=lambda each: each.request.sent_at_s)
    overlapped = (
        second.request.sent_at_s < first.request.sent_at_s + first.duration_s
        for first, second in pairwise(in_order)
    )
    if sent.overlaps and not any(overlapped):
        yield "no requests overlapped, as each reply had ended before the next request was due"
    if sent.hang_ups and not any(each.ending == "abandoned" for each in steps):
        yield "there was no hang-up, as each reply had ended before it was due"


def cases() -> Iterator[Case]:
    def run(step: Exchange, kernel_log: str = "auto", **sent: Any) -> Evidence:
        note = asdict(Sent(requests=1, times=1, last_number=1)) | sent
        return made.evidence(step, notes={NOTE: note}, kernel_log=kernel_log)

    right = made.chat("step 1", "It is Paris.", expected="paris")
    wrong = made.chat("step 1", "Lyon.", expected="Paris")
    yield Case("the answer is there", run(right), Status.PASS, "1 answer as expected")
    yield Case("another answer", run(wrong, last_number=None), Status.FAIL, "does not hold 'Paris'")
    yield Case("a TDR", run(made.chat("step 1", "Hi.", kernel=[made.TDR])), Status.FAIL, "TDR")
    yield Case("cut short", run(right, last_number=None), Status.UNKNOWN, "to its end")
    yield Case("its row is missing", run(right, row="chat-gone"), Status.UNKNOWN, "only the row chat-gone")
    yield Case("no log", run(right, "none", needs_kernel_log=True), Status.UNKNOWN, "only in the kernel log")
