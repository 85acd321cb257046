"""Whether the config's waivers cover a failure, and which of them did nothing."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase

from releasecheck.backends.catalogue import model_matches
from releasecheck.evidence.policy import Waiver
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Result, Status
from releasecheck.policy import fault_names
from releasecheck.rowkit.plan import check_matches
from releasecheck.text.renamed import wordings
from releasecheck.text.wording import counted, quote

# A board without a battery or a network starts in the past, where no waiver would ever expire.
EARLIEST_BELIEVABLE = date(2026, 1, 1)
KEYS_LEAD = "a waiver can name: "
_MOST_SHOWN = 4
# A scenario's repeats and a search's tries are numbered, and next time the fault comes at another number.
_ITS_NUMBER = re.compile(r"(, time \d+| \(\d+\))$")


@dataclass(frozen=True)
class Failure:
    """One of the separate things that are wrong in a check."""

    text: str
    model: str | None = None
    shown: tuple[str, ...] = ()
    """What the check's line and its kernel lines say of it."""
    undecided: bool = False
    """Evidence that was lost, and would have made the check UNKNOWN."""
    step: str = ""
    """The name of the step that it came in, if it came in one."""
    label: str = ""
    """That step's label in the record, which a waiver may name as well."""
    fault: str = ""
    """One of policy/fault_names.py. A failure that was not taken apart that far has none."""
    also_fails: Check | None = None
    """Of a fault in the whole log: the check that answers for it too."""


@dataclass(frozen=True)
class Cover:
    waivers: tuple[Waiver, ...] = ()
    """Together they cover every failure. None do, if the check has no waiver or there is a refusal."""
    refusal: str | None = None
    undecided: str | None = None

    @property
    def terms(self) -> str:
        return "; ".join(
            dict.fromkeys(f"waived until {each.expires} ({each.reason})" for each in self.waivers)
        )


def cover(
    record: Record, check: Check, line: Result, failures: Iterable[Failure], causes: Sequence[Failure] = ()
) -> Cover:
    """`causes` are the `failures` again, taken apart. They count only where a waiver names a step or a fault."""
    named = [
        waiver
        for waiver in record.options.policy.waivers
        if check_matches(check, [waiver.row]) or any(_follows(waiver, cause) for cause in causes)
    ]
    if not named:
        return Cover()
    valid = [waiver for waiver in named if not _why_invalid(waiver, record)]
    if not valid:
        return Cover(refusal=_why_invalid(named[0], record))
    found = list(failures)
    lost = [failure for failure in found if failure.undecided]
    # The line itself is the failure where no round tells of it, as when the run died in a request.
    if len(lost) == len(found) or record.unanswered_request(check):
        found.append(Failure(line.in_full, line.model, line.kernel_lines))
        causes = [*causes, found[-1]]
    covered = _cover_each(found, valid, check, line)
    if covered.refusal and causes and any(waiver.names_a_cause for waiver in valid):
        return _cover_each([*causes, *lost], valid, check, line)
    return covered


def _cover_each(failures: Sequence[Failure], waivers: Sequence[Waiver], check: Check, line: Result) -> Cover:
    used: dict[Waiver, None] = {}
    for failure in (each for each in failures if not each.undecided):
        refusals = {waiver: _why_uncovered(waiver, failure, check, line) for waiver in waivers}
        if all(refusals.values()):
            return Cover(refusal=refusals[waivers[0]])
        used |= {waiver: None for waiver, refusal in refusals.items() if not refusal}
    return Cover(tuple(used), undecided=next((each.text for each in failures if each.undecided), None))


def keys_to_waive(causes: Iterable[Failure]) -> list[str]:
    """For below a failure's line: the `step` and `fault` that a waiver would name, as they are written in TOML."""
    steps_of: dict[str, dict[str, None]] = {}
    for cause in causes:
        says_more_than_the_row = cause.step or cause.fault not in ("", fault_names.WRONG)
        if says_more_than_the_row and not cause.also_fails:
            steps_of.setdefault(cause.fault, {})[_ITS_NUMBER.sub("", cause.step)] = None
    lines = []
    for fault, steps in list(steps_of.items())[:_MOST_SHOWN]:
        shown = [] if "" in steps else list(steps)[:_MOST_SHOWN]
        more = (
            f" (and {counted(len(steps) - len(shown), 'more step')})" if 0 < len(shown) < len(steps) else ""
        )
        lines.append(f"{KEYS_LEAD}{_keys(shown, fault)}{more}")
    return lines


def _keys(steps: Sequence[str], fault: str) -> str:
    if not steps:
        return f'fault = "{fault}"'
    # A JSON string is a TOML string too.
    return f'step = {json.dumps(steps if steps[1:] else steps[0], ensure_ascii=False)}, fault = "{fault}"'


def idle_waivers(record: Record, results: Sequence[Result]) -> Iterator[str]:
    """Warnings for the footer."""
    used = {description for result in results for description in result.waivers}
    checks = {result.name: Check.of(result.name) for result in results}
    checks |= {check.name: check for check in record.checks}
    for waiver in record.options.policy.waivers:
        if str(waiver) not in used:
            statuses = {each.status for each in results if check_matches(checks[each.name], [waiver.row])}
            kind = "expired" if waiver.expires < _date_of(record) else "unused"
            yield f"warning: {kind} waiver for {waiver}: {_why_invalid(waiver, record) or _why_idle(statuses)}"


def _why_idle(statuses: set[Status]) -> str:
    if statuses & {Status.FAIL, Status.WAIVED}:
        return "it does not cover that failure"
    if Status.UNKNOWN in statuses:
        return "UNKNOWN cannot be waived"
    return "the row passed" if Status.PASS in statuses else "the row did not run"


def _date_of(record: Record) -> date:
    return max(leg.began for leg in record.legs).date()


def _why_invalid(waiver: Waiver, record: Record) -> str | None:
    today, machine = _date_of(record), record.machine
    if today < EARLIEST_BELIEVABLE:
        return f"the board's clock says {today}, so it cannot tell whether the waiver has expired"
    if waiver.expires < today:
        return f"it expired on {waiver.expires}"
    firmware = machine.npu.firmware if machine.npu else None
    for name, wanted, actual in (
        ("firmware", waiver.firmware, firmware),
        ("kernel", waiver.kernel, machine.kernel),
    ):
        if wanted and not (actual and (actual == wanted or fnmatchcase(actual, wanted))):
            return f"it is for {name} {wanted}, and this board's is {actual or 'unknown'}"
    return None


def _follows(waiver: Waiver, failure: Failure) -> bool:
    """The whole log's row goes by the waiver of the row that a fault came in, if that is exact enough."""
    return bool(
        waiver.names_a_cause and failure.also_fails and check_matches(failure.also_fails, [waiver.row])
    )


def _why_uncovered(waiver: Waiver, failure: Failure, check: Check, line: Result) -> str | None:
    if waiver.model and not (failure.model and model_matches(failure.model, waiver.model)):
        return f"it is for the model {waiver.model}, and this failure is of {failure.model or 'no one model'}"
    texts = [failure.text, *failure.shown]
    if waiver.names_a_cause:
        if not failure.fault:
            return f"it names a step or a fault, and this failure has neither: {quote(failure.text, 300)}"
        if not _names(waiver, failure):
            return f"it does not cover {_keys([failure.step] if failure.step else [], failure.fault)}"
        if _follows(waiver, failure):
            return None  # Its message is held against that row's own line.
        if not check_matches(check, [waiver.row]):
            return f"it is for the row {waiver.row}, and this is not: {quote(failure.text, 300)}"
        texts.append(line.in_full)
    if waiver.message and not any(waiver.message in each for text in texts for each in wordings(text)):
        return f"its message {quote(waiver.message)} is not in the failure {quote(failure.text, 300)}"
    return None


def _names(waiver: Waiver, failure: Failure) -> bool:
    if waiver.fault and failure.fault not in waiver.fault:
        return False
    if not (waiver.step and failure.step):
        return not waiver.step
    names = (failure.step, failure.label or failure.step, _ITS_NUMBER.sub("", failure.step))
    return any(name == step or fnmatchcase(name, step) for name in names for step in waiver.step)
