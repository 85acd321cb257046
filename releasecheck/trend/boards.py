"""Which runs are of one board. Runs of different boards are never set against each other."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from releasecheck.trend.runs import Run

_LEAST_RUNS_OF_A_NAMELESS_BOARD = 3


class Board(NamedTuple):
    host: str | None
    """None where each run had another."""
    chip: str | None
    simulated: bool

    def __str__(self) -> str:
        host = "a new host name in each run" if self.host is None else self.host or "an unknown host"
        return f"{host}, {self.chip or 'no NPU'}{', SIMULATED' if self.simulated else ''}"


def by_board(runs: Sequence[Run]) -> dict[Board, list[Run]]:
    boards = {run: _board_of(run, runs) for run in runs}
    alike = defaultdict(list)
    for run, board in boards.items():
        alike[board._replace(host=None)].append(run)
    for nameless, its_runs in alike.items():
        if _gets_a_new_name_each_time(its_runs):
            boards |= dict.fromkeys(its_runs, nameless)
    grouped = defaultdict(list)
    for run, board in boards.items():
        grouped[board].append(run)
    return dict(grouped)


def _board_of(run: Run, runs: Sequence[Run]) -> Board:
    """A board that has lost its NPU is still that board, and that loss is what a trend must show."""
    if run.chip:
        return Board(run.host, run.chip, run.simulated)
    chips = {
        each.chip for each in runs if each.chip and (each.host, each.simulated) == (run.host, run.simulated)
    }
    return Board(run.host, chips.pop() if len(chips) == 1 else None, run.simulated)


def _gets_a_new_name_each_time(runs: Sequence[Run]) -> bool:
    """As in a container, or on a freshly flashed image. The boards of one fleet share their label or their seed."""
    hosts, builds = {run.host for run in runs}, {run.label or run.seed for run in runs}
    return len(hosts) == len(builds) == len(runs) >= _LEAST_RUNS_OF_A_NAMELESS_BOARD
