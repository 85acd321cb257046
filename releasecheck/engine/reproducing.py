"""What `replay` and `shrink` share: the failures of a record, and the settings under which they are sent again."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from releasecheck.board.reset import run_reset
from releasecheck.config.settings import Config, Settings, gather
from releasecheck.config.table import RECORDED
from releasecheck.engine.registry import rows_for
from releasecheck.engine.surroundings import Site
from releasecheck.errors import UsageError
from releasecheck.evidence.options import Options
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Check, Key, Result, Status
from releasecheck.judge.outcome import judge_record
from releasecheck.kernel.timeline import Timeline
from releasecheck.record.reading import open_record
from releasecheck.rowkit.plan import check_matches
from releasecheck.rowkit.row import Row
from releasecheck.scenario.recorded import FailingPart, failing_part

# These say what the rows send and what they demand. Where the board is, and what may run on it, a record never says.
_TAKEN_FROM_THE_RECORD = (
    "profile",
    "repeat",
    "devices",
    "hardware",
    "timeout_s",
    "settle_s",
    "seed",
    "soak_requests",
    "idle_s",
    "speed_ratio",
)
_RULES = ("expected_models", "min_firmware", "min_kernel", "speed_floors", "kernel_fail", "kernel_ignore")


class Bench:
    """The board that gets the requests, and the user's command that brings it back, if there is one."""

    resets = False

    def __init__(self, site: Site, command: str | None = None) -> None:
        self._site, self._command, self.resets = site, command, command is not None

    def reset(self, is_stopped: Callable[[], bool]) -> str | None:
        """Gives what went wrong, if anything did."""
        return run_reset(self._command, is_stopped) if self._command else None

    def place(self, settings: Settings) -> tuple[Settings, Site]:
        """For a run on this board."""
        return settings, self._site

    def close(self) -> None: ...


@dataclass(frozen=True)
class Failures:
    settings: Settings
    rows: Mapping[str, Row]
    parts: list[FailingPart]
    others: list[Check]
    """The failures that no request to a model led to."""
    recorded: Options
    planned: tuple[Check, ...]


def failures_in(path: str, given: Mapping[str, Any]) -> Failures:
    """Here --row and --skip choose among the failures."""
    own = settings_for(path, given)
    with open_record(path) as saved:
        record = saved.journal.record
        rows = rows_for(own.options)
        results = judge_record(record, rows).results
        failed = _chosen(record, results, given)
        if not failed:
            among = " among those that --row and --skip leave" if given["row"] or given["skip"] else ""
            if waived := [result.name for result in results if result.status is Status.WAIVED]:
                among += f" that is not waived; --row picks a waived one: {', '.join(waived)}"
            raise UsageError(f"{path} holds no failure{among}. `releasecheck judge {path}` shows it")
        # These would only fail again, and say nothing of the failures that were chosen.
        left_out = {result.name for result in results if result.status in (Status.FAIL, Status.WAIVED)}
        left_out -= {result.name for _, result in failed}
        parts: list[FailingPart] = []
        others: list[Check] = []
        told = _requests_of(record, {check.key for check, result in failed if result.model})
        told.update(number for _, result in failed if result.model for number in result.requests)
        for check, result in failed:
            # The kernel log's row tells again of what a model's row has told, and may tell of more.
            untold = tuple(number for number in result.requests if result.model or number not in told)
            if result.requests and not untold:
                continue
            if part := failing_part(record, replace(result, requests=untold), left_out):
                parts.append(part)
            else:
                # Without the site check or the row that a fault came in, the log's silence would prove nothing.
                came_in = (each for each in _checks_with_faults(record, untold) if each.row not in rows)
                others += (each for each in dict.fromkeys((check, *came_in)) if each not in others)
        settings = settings_for(path, given, record.options)
        return Failures(settings, rows_for(settings.options), parts, others, record.options, record.checks)


def _requests_of(record: Record, keys: Collection[Key]) -> set[int]:
    rounds = (one for key in keys for one in record.rounds.get(key, ()))
    return {each.request.number for one in rounds for each in one.exchanges}


def _checks_with_faults(record: Record, numbers: Collection[int]) -> list[Check]:
    """Those that were running when the kernel logged the faults that these requests hold."""
    places = [event.place for event in Timeline.of_run(record).faults if event.place.number in numbers]
    names = {name for place in places for name in place.rows}
    names |= {place.request.row for place in places if place.request and not place.rows}
    return [check for check in record.checks if check.name in names]


def _chosen(
    record: Record, results: tuple[Result, ...], given: Mapping[str, Any]
) -> list[tuple[Check, Result]]:
    planned = {check.name: check for check in record.checks}
    chosen = []
    for result in results:
        check = planned.get(result.name) or Check.of(result.name)
        is_named = check_matches(check, given["row"] or ()) or check.row in (given["row"] or ())
        is_wanted = (is_named or not given["row"]) and not check_matches(check, given["skip"] or ())
        if is_wanted and (result.status is Status.FAIL or (is_named and result.status is Status.WAIVED)):
            chosen.append((check, result))
    return chosen


def settings_for(path: str, given: Mapping[str, Any], recorded: Options | None = None) -> Settings:
    """Whatever a config, a variable or the command line sets beats what is taken from the record."""
    below = [_as_a_config(recorded)] if recorded else []
    settings = gather(given, below=below)
    values = dict(settings.values)
    if settings.record and _is_same_file(settings.record, path):
        if "record" in settings.given:
            raise UsageError(f"--record would overwrite {path}, which is being read")
        # The config of the run that failed names this very record.
        del values["record"]
    baseline = recorded.baseline if recorded else None
    options = replace(settings.options, replayed=path, rows=(), skips=(), baseline=baseline)
    return replace(settings, options=options, values=values)


def _as_a_config(recorded: Options) -> Config:
    values = {RECORDED[name].key: recorded.value_of(name) for name in _TAKEN_FROM_THE_RECORD}
    values["soak"] = str(values["soak"])
    rules = {name: getattr(recorded.policy, name) for name in _RULES}
    return Config(
        options={key: value for key, value in values.items() if value not in (None, ())},
        policy=replace(Options().policy, **rules),
    )


def on_models(settings: Settings, models: tuple[str, ...]) -> Settings:
    """The user may name another model."""
    if settings.given & {"model", "all_models"} or not models:
        return settings
    return replace(settings, options=replace(settings.options, models=models, all_models=False))


def _is_same_file(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)  # noqa: PTH121 (they are no Paths)
    except OSError:
        return False
