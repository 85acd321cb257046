"""A run against a baseline: rows that changed or no longer run, speed, and the versions that differ."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice

from releasecheck import workloads
from releasecheck.backends.catalogue import find_model
from releasecheck.errors import UsageError
from releasecheck.evidence.baseline import Baseline, EasyReply, Standing
from releasecheck.evidence.exchange import Exchange
from releasecheck.evidence.kept_replies import (
    DRIFT_ROW,
    MOST_MODELS,
    STORY_ROW,
    KeptReplies,
    keep_replies,
    keep_story,
)
from releasecheck.evidence.machine import Model
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Result, Status
from releasecheck.evidence.verdict import Verdict
from releasecheck.policy.baseline_speed import SpeedChange, speed_changes, timings
from releasecheck.policy.versions import versions
from releasecheck.policy.waivers import Failure
from releasecheck.rowkit.plan import is_chosen
from releasecheck.rowkit.row import Row
from releasecheck.text.wording import counted, first_few

CHECK = Check.of("baseline")
_FAILED = (Status.FAIL, Status.WAIVED)


class Change(StrEnum):
    WORSE = "worse"
    UNDECIDED = "undecided"
    UNPROVEN = "no longer checked"
    """It did not pass before either, or had nothing to compare with."""
    WAIVED = "now waived"
    BETTER = "better"
    NEW = "new"
    OTHER = "changed"
    LEFT_OUT = "left out by the options"
    NONE = "the same"


@dataclass(frozen=True)
class RowChange:
    name: str
    old: Status | None
    new: Status | None
    """None where that run has no such line."""
    change: Change

    def __str__(self) -> str:
        return f"{self.name} {self.old or 'absent'} -> {self.new or 'absent'}"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    rows: tuple[RowChange, ...]
    speeds: tuple[SpeedChange, ...]
    too_slow: tuple[SpeedChange, ...]
    untimed: tuple[str, ...]
    """Which speeds were not compared, and why."""
    versions: tuple[str, ...]
    power_modes: tuple[str | None, str | None]
    trouble: str | None
    same_seed: bool

    def rows_that_are(self, change: Change) -> list[RowChange]:
        return [row for row in self.rows if row.change is change]


def summarise(record: Record, results: Sequence[Result], path: str = "") -> Baseline:
    statuses, machine = {result.name: result.status for result in results}, record.machine
    return Baseline(
        path=path,
        started=record.started.at,
        seed=record.options.seed,
        hostname=machine.hostname,
        boot_id=machine.boot_id,
        chip=machine.npu.chip if machine.npu else None,
        standings=tuple(
            Standing(name=c.name, row=c.row, status=statuses[c.name], model=c.key.model, npu=c.npu)
            for c in record.checks
        ),
        timings=timings(record),
        versions=versions(record),
    )


def as_baseline(record: Record, results: Sequence[Result], path: str, *, simulated: bool) -> Baseline:
    """`results` are today's verdicts on the record; `simulated` is said of the run that it will be set against."""
    if trouble := record.trouble:
        raise UsageError(f"{path} cannot be a baseline: {trouble}")
    if (record.options.simulated is not None) is not simulated:
        one, other = ("a real", "a simulated") if simulated else ("a simulated", "a real")
        raise UsageError(f"{path} is a run of {one} board, and cannot be the baseline of {other} one")
    # A row that is no longer installed, or has other steps by now, keeps the status that it got at the time.
    results = [record.results.get(r.name, r) if r.status is Status.UNKNOWN else r for r in results]
    if not any(result.status is Status.PASS for result in results):
        raise UsageError(f"{path} cannot be a baseline: no check passed in it")
    summary = summarise(record, results, path)
    return replace(
        summary,
        replies=tuple(islice(_replies(record, summary, DRIFT_ROW, keep_replies), MOST_MODELS)),
        stories=tuple(islice(_replies(record, summary, STORY_ROW, keep_story), MOST_MODELS)),
        easy_replies=tuple(islice(_easy_replies(record), MOST_MODELS)),
    )


def _easy_replies(record: Record) -> Iterator[EasyReply]:
    """A right reply is a standard also where its row failed, since the row may have failed on an older baseline."""
    for check in record.checks:
        rounds = record.rounds_of(check)
        if check.model and rounds and check.row == workloads.of_model(check.model).row:
            yield from workloads.kept_of(check.model, rounds[-1].exchanges)


def _replies(
    record: Record, summary: Baseline, row: str, keep: Callable[[Model, Sequence[Exchange]], KeptReplies]
) -> Iterator[KeptReplies]:
    """Replies that failed their row are no standard. The last round is of the board as the run left it."""
    for check, standing in zip(record.checks, summary.standings, strict=True):
        rounds = record.rounds_of(check)
        if check.row == row and check.model and rounds and standing.status not in _FAILED:
            kept = keep(rounds[-1].leg.model(check.model.id) or check.model, rounds[-1].exchanges)
            if kept.replies:
                yield kept


def drop_old_default_ratio(record: Record) -> None:
    """Release 1.0 wrote its default into every record. It stands only where that run was held to it."""
    options = record.options
    was_chosen = options.speed_ratio != 0.5 or "speed_ratio" in options.policy.option_keys
    if record.started.tool_version == "1.0.0" and not (was_chosen or options.baseline):
        record.change_options(speed_ratio=None)


def compare(old: Baseline, record: Record, results: Sequence[Result], rows: Mapping[str, Row]) -> Comparison:
    new = summarise(record, results)
    speeds: list[SpeedChange] = []
    untimed: list[str] = []
    for model in dict.fromkeys(timing.model for timing in new.timings):
        if reason := _why_not_timed(old, new, model):
            untimed.append(f"the speed of {model} was not compared: {reason}")
            continue
        found = list(speed_changes(old.timings, new.timings, model, record.options.speed_ratio))
        speeds += found
        if missing := [m for m in ("decoding", "first token") if all(m != each.measure for each in found)]:
            untimed.append(f"{model}: too few like replies to compare {' or '.join(missing)}")
    before, now = old.versions, new.versions
    return Comparison(
        rows=tuple(_row_changes(old, new, record, rows)),
        speeds=tuple(speeds),
        too_slow=tuple(speed for speed in speeds if speed.is_too_slow),
        untimed=tuple(untimed),
        versions=tuple(
            f"{name} {before.get(name, 'not seen')} -> {now.get(name, 'not seen')}"
            for name in before | now
            if before.get(name) != now.get(name)
        ),
        power_modes=(before.get("power mode"), now.get("power mode")),
        trouble=record.trouble,
        same_seed=old.seed == new.seed,
    )


def change_of(old: Status | None, new: Status | None) -> Change:
    if old is new:
        return Change.NONE
    if new is Status.WAIVED:
        return Change.WAIVED
    if new is Status.FAIL or old is Status.PASS:
        return Change.WORSE
    if new is Status.UNKNOWN:
        return Change.UNDECIDED
    if old is None:
        return Change.NEW
    if new is Status.PASS:
        return Change.BETTER
    return Change.OTHER if old is Status.SKIP else Change.UNPROVEN


def failures_in(comparison: Comparison) -> Iterator[Failure]:
    yield from (Failure(f"got worse: {row}") for row in comparison.rows_that_are(Change.WORSE))
    yield from (Failure(f"too slow: {speed}", speed.model) for speed in comparison.too_slow)


def verdict_on(comparison: Comparison) -> Verdict:
    worse, undecided = map(comparison.rows_that_are, (Change.WORSE, Change.UNDECIDED))
    shared = [row for row in comparison.rows if row.old and row.new not in (None, Status.SKIP)]
    said = [f"{counted(len(worse), 'row')} got worse: {first_few(worse)}"] if worse else []
    said += [f"too slow: {speed}" for speed in comparison.too_slow]
    if said:
        status = Status.FAIL
    elif comparison.trouble:
        status, said = Status.UNKNOWN, [f"not compared in full: {comparison.trouble}"]
    elif undecided:
        status, said = Status.UNKNOWN, [f"could not be decided: {first_few(undecided)}"]
    elif not shared:
        status, said = Status.UNKNOWN, ["no row that ran is in the baseline"]
    else:
        status, said = Status.PASS, [f"no worse in {counted(len(shared), 'row')}"]
    said += [f"versions: {first_few(comparison.versions)}"] if comparison.versions else []
    for change in (Change.BETTER, Change.WAIVED, Change.NEW, Change.OTHER):
        if changed := comparison.rows_that_are(change):
            said.append(f"{change}: {first_few([row.name for row in changed])}")
    said += [str(speed) for speed in comparison.speeds if speed not in comparison.too_slow]
    return Verdict(status, "; ".join(said), tuple(_warnings(comparison)))


def _warnings(comparison: Comparison) -> Iterator[str]:
    for change in (Change.LEFT_OUT, Change.UNPROVEN):
        if changed := comparison.rows_that_are(change):
            yield f"{change}: {first_few([row.name for row in changed])}"
    yield from comparison.untimed
    old_mode, new_mode = comparison.power_modes
    if old_mode and new_mode and old_mode != new_mode:
        yield f"the NPU's power mode is {new_mode}, and was {old_mode} in the baseline"
    if any(speed.is_in_doubt for speed in comparison.speeds):
        yield "a loss of speed is within the noise of these runs; repeat them on an idle board"
    if not comparison.same_seed and any(r.new is Status.SKIP for r in comparison.rows_that_are(Change.WORSE)):
        yield "the seeds differ, and a weak model may manage a row under one seed and not under another"


def _row_changes(
    old: Baseline, new: Baseline, record: Record, rows: Mapping[str, Row]
) -> Iterator[RowChange]:
    unmatched = {standing.name: standing for standing in new.standings}
    # By model first: which model gets the name without `[MODEL]` depends on what else is tested.
    by_model = {(s.row, s.npu, s.model): s.name for s in new.standings}
    same = {s.name: unmatched.pop(by_model.get((s.row, s.npu, s.model), ""), None) for s in old.standings}
    for before in old.standings:
        now = same[before.name] or unmatched.pop(before.name, None)
        status = now.status if now else None
        change = change_of(before.status, status)
        if now is None and _is_left_out(before, record, rows.get(before.row)):
            change = Change.LEFT_OUT
        elif before.row == DRIFT_ROW and change is Change.WORSE and status is Status.SKIP:
            change = Change.UNPROVEN  # It only recorded replies then, and is too noisy to compare them now.
        elif record.trouble and change is Change.WORSE and status in (None, Status.UNKNOWN):
            change = Change.UNDECIDED  # The run did not get that far.
        yield RowChange((now or before).name, before.status, status, change)
    for now in unmatched.values():
        yield RowChange(now.name, None, now.status, change_of(None, now.status))


def _is_left_out(before: Standing, record: Record, row: Row | None) -> bool:
    """Whether the run's own options are the reason that it lacks this line."""
    model = Model(id=before.model) if before.model else None
    check = Check(name=before.name, row=before.row, model=model, npu=before.npu)
    if not is_chosen(check, row.profile if row else "quick", record.options):
        return True
    if model is None:
        return False
    if tested := record.leg.model(model.id):
        return tested.stand_in is not None
    # A model that is gone from the server is a loss; one that was not picked this time is none.
    still_there = find_model(record.server.models, model.id) if record.server else None
    return bool(record.options.models or (still_there and still_there.downloaded))


def _why_not_timed(old: Baseline, new: Baseline, model: str) -> str | None:
    if all(timing.model != model for timing in old.timings):
        return "the baseline did not time it"
    if old.chip != new.chip:
        return f"the chip differs ({old.chip or 'no NPU'} -> {new.chip or 'no NPU'})"
    # Without an NPU the record names no chip, and only the same machine is known to have the same one.
    if not new.chip and old.hostname != new.hostname and not (new.boot_id and old.boot_id == new.boot_id):
        return f"the machine differs ({old.hostname} -> {new.hostname})"
    return None
