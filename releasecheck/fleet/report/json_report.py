"""fleet --json. Keys may be added in later releases; none is removed or changed."""

import json
import os
from dataclasses import asdict
from pathlib import Path

from releasecheck import __version__
from releasecheck.fleet.grouping import failures
from releasecheck.fleet.matrix import Fleet

FORMAT_VERSION = 1


def render(fleet: Fleet, folder: Path) -> str:
    document = {
        "format_version": FORMAT_VERSION,
        "result": fleet.status,
        "exit_code": fleet.exit_code,
        "summary": fleet.summary,
        "tool_version": __version__,
        "started": fleet.started.isoformat(),
        "seed": fleet.seed,
        "rows": fleet.rows,
        "boards": [
            {
                "name": board.name,
                "result": board.outcome.status,
                "summary": board.outcome.summary,
                **board.traits._asdict(),
                "record": board.record and os.path.relpath(board.record, folder),
                "notes": board.outcome.notes,
                "results": [asdict(result) for result in board.outcome.results],
                "speeds": [asdict(speed) for speed in board.outcome.speeds],
            }
            for board in fleet.boards
        ],
        "failures": [
            {
                "row": failure.row,
                "finding": failure.finding,
                "only_on": failure.only_on,
                "groups": [
                    {
                        **group.traits._asdict(),
                        "failing": [board.name for board in group.failing],
                        "passing": [board.name for board in group.passing],
                    }
                    for group in failure.groups
                ],
            }
            for failure in failures(fleet)
        ],
    }
    return json.dumps(document, indent=2) + "\n"
