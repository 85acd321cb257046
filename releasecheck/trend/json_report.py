"""trend --json. Keys may be added in later releases; none is removed or changed."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from releasecheck import __version__
from releasecheck.trend.history import Event, History, RowMove, SpeedMove, Trend
from releasecheck.trend.runs import Run

FORMAT_VERSION = 1


def render(trend: Trend) -> str:
    runs = [(run, history) for history in trend.histories for run in history.runs]
    runs.sort(key=lambda pair: pair[0].started.timestamp())
    document = {
        "format_version": FORMAT_VERSION,
        "summary": trend.summary,
        "notes": trend.notes,
        "tool_version": __version__,
        "changes": [_event(event, history) for history in trend.histories for event in history.events],
        "runs": [_run(run, history) for run, history in runs],
    }
    return json.dumps(document, indent=2) + "\n"


def _named(run: Run) -> dict[str, Any]:
    return {"build": run.name, "record": run.path, "started": run.started.isoformat()}


def _run(run: Run, history: History) -> dict[str, Any]:
    return {
        **_named(run),
        "label": run.label,
        "board": str(history.board),
        "simulated": run.simulated,
        "result": run.status,
        "summary": run.summary,
        "versions": run.versions,
        "results": [
            {"name": cell.name, "model": key.model, "status": cell.status} for key, cell in run.cells.items()
        ],
        "speeds": [asdict(speed) for speed in run.speeds],
    }


def _event(event: Event, history: History) -> dict[str, Any]:
    return {
        "board": str(history.board),
        "since": _named(event.since),
        "at": _named(event.first),
        "until": _named(event.last),
        "worse": event.is_worse,
        "rows": [
            {
                "name": move.row,
                "old": move.old,
                "new": move.new,
                "change": move.change,
                "message": move.message,
            }
            for move in event.moves
            if isinstance(move, RowMove)
        ],
        "speeds": list(_speeds(event)),
        "versions": [{"name": name, "old": old, "new": new} for name, (old, new) in event.versions.items()],
    }


def _speeds(event: Event) -> Iterator[dict[str, Any]]:
    for move in event.moves:
        if isinstance(move, SpeedMove):
            old, new = move.figures
            yield {
                "model": move.series.model,
                "measure": move.series.measure.name,
                "unit": move.series.measure.unit,
                "old": round(old, 4),
                "new": round(new, 4),
                "ratio": round(move.ratio, 4),
                "change": move.change,
                "kind": move.shift.kind,
            }
