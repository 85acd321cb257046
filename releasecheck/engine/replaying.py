"""What `replay` runs: a scenario file, or each failure of a record as a scenario."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from releasecheck.config.settings import Settings
from releasecheck.engine.registry import rows_for
from releasecheck.engine.reproducing import Failures, failures_in, on_models, settings_for
from releasecheck.engine.scenario_files import read_scenarios
from releasecheck.errors import UsageError
from releasecheck.evidence.kept_replies import DRIFT_ROW
from releasecheck.evidence.options import Options
from releasecheck.evidence.result import Check, Result, Status
from releasecheck.evidence.verdict import unknown
from releasecheck.judge import leaving
from releasecheck.policy import baseline
from releasecheck.rowkit.board import Board
from releasecheck.rowkit.row import Row
from releasecheck.scenario.recorded import FailingPart
from releasecheck.scenario.sending import scenario_row
from releasecheck.scenario.steps import Scenario
from releasecheck.scenario.verdict import NOT_NEEDED, name_for

# A part that passes is sent again, for a fault that comes only at times: for about so long, within these bounds.
_AGAIN_FOR_S = 30
_LEAST_TIMES, _MOST_TIMES = 3, 12
_MOST_REPEATED_REQUESTS = 200


@dataclass
class Replay:
    settings: Settings
    rows: list[Row] = field(default_factory=list)
    """Those that it adds to the installed ones."""
    recorded: Options | None = None
    has_failed: bool = False

    def add(self, row: Row, part: FailingPart) -> None:
        """It runs on the model that failed, or on the user's if that one is not under test."""
        order = row.order + len(self.rows)
        self.rows.append(replace(row, order=order, applies=lambda model, _: model.id == part.model.id))

    def judged(self, result: Result) -> None:
        self.has_failed |= result.status is Status.FAIL and result.model is not None


def replay_of(path: str, given: Mapping[str, Any]) -> Replay:
    if is_a_record(path):
        return _of_a_record(failures_in(path, given))
    settings = settings_for(path, given)
    rows = rows_for(settings.options)
    own = [scenario_row(name, scenario, rows) for name, scenario in read_scenarios([path]).items()]
    names = (*(row.name for row in own), *_always(rows))
    options = replace(settings.options, rows=names, skips=tuple(given["skip"] or ()))
    return Replay(replace(settings, options=options), own)


def is_a_record(path: str) -> bool:
    if Path(path).is_dir():
        return False
    if Path(path).exists() and not Path(path).is_file():
        raise UsageError(f"{path} is read more than once, so it must be a plain file")
    try:
        with Path(path).open("rb") as file:
            head = file.read(100)
    except OSError as problem:
        raise UsageError(f"cannot read {path}: {problem.strerror}") from None
    return head.startswith(b"\x1f\x8b") or b'"releasecheck-record"' in head


def _always(rows: Mapping[str, Row]) -> list[str]:
    """The rows that see a server that is down, and a fault that is logged late."""
    return [row.name for row in rows.values() if row.phase in ("discover", "settle")]


def _of_a_record(failures: Failures) -> Replay:
    rows, parts = failures.rows, failures.parts
    replay = Replay(failures.settings, recorded=failures.recorded)
    for part in parts:
        # A scenario's name gets the prefix a second time, since its file may be named after another row that failed.
        row = scenario_row(name_for(part.name), _by_itself(part, rows), rows)
        replay.add(row, part)
    # One way through a model's rows leads past each of its failures, so it is taken once, to the last.
    for part in {part.model.id: part for part in parts if part.earlier}.values():
        replay.add(_after_earlier_rows(replay, part, rows), part)

    again = {check: _rows_that_show(check, failures) for check in failures.others}
    replay.rows += (_stand_in(check) for check, names in again.items() if not names)
    names = (*(row.name for row in replay.rows), *chain(*again.values()), *_always(rows))
    options = replace(failures.settings.options, rows=tuple(dict.fromkeys(names)))
    if not (baseline.CHECK in again or any(part.scenario.row == DRIFT_ROW for part in parts)):
        options = replace(options, baseline=None)
    models = failures.recorded.models if again else tuple(dict.fromkeys(part.model.id for part in parts))
    replay.settings = on_models(replace(failures.settings, options=options), models)
    return replay


def _by_itself(part: FailingPart, rows: Mapping[str, Row]) -> Scenario:
    scenario = part.scenario
    if scenario.row in rows and part.symptoms is None:
        # With its seed, the row sends these very requests.
        return replace(scenario, requests=(), watch_s=0.0)
    took_s = sum(each.duration_s for each in part.evidence.exchanges if each.ending != "timeout")
    times = max(_LEAST_TIMES, min(_MOST_TIMES, int(_AGAIN_FOR_S / max(took_s + scenario.watch_s, 1))))
    return replace(scenario, repeat=max(1, min(times, _MOST_REPEATED_REQUESTS // len(scenario.requests))))


def _after_earlier_rows(replay: Replay, part: FailingPart, rows: Mapping[str, Row]) -> Row:
    """A fault may need a request of an earlier row. Without this, the replay of such a fault would pass."""
    alone = _by_itself(part, rows)
    scenario = replace(alone, requests=(*part.earlier, *alone.requests), repeat=1)
    row = scenario_row(name_for(f"{part.name}-after-earlier-rows"), scenario, rows)

    async def probe(board: Board) -> None:
        if replay.has_failed:
            board.note(NOT_NEEDED, "not needed, as the fault came without the earlier rows")
        elif row.probe:
            await row.probe(board)

    return replace(row, probe=probe)


def _rows_that_show(check: Check, failures: Failures) -> list[str]:
    """For a failure that is no request's: its row, or all that were run if it looks at the whole run."""
    row = failures.rows.get(check.row)
    if row and row.scope != "run":
        return [check.key.name]
    if row or check in (baseline.CHECK, leaving.CHECK):
        return [each.key.name for each in failures.planned if each.row in failures.rows]
    return []


def _stand_in(check: Check) -> Row:
    reason = f"{check.name} cannot be run again without the --config or --rows that it came from"
    return Row(
        name=re.sub(r"[^\w.-]+", "-", f"replay-{check.name}"),
        catches=reason,
        verdict=lambda _: unknown(reason),
        cases=tuple,
        scope="machine",
    )
