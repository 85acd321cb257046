"""Which boards fail a row, and what sets them apart from those that pass it. No I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from releasecheck.evidence.result import Status
from releasecheck.fleet.matrix import Board, Fleet, Traits


@dataclass(frozen=True)
class Group:
    """The boards of one chip, firmware and kernel on which a row was decided."""

    traits: Traits
    failing: list[Board] = field(default_factory=list)
    passing: list[Board] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Failure:
    row: str
    groups: list[Group]
    only_on: list[str]
    """Each description that fits every failing board and no passing one, such as "firmware 1.1.2.65"."""

    @property
    def failing(self) -> list[Board]:
        return [board for group in self.groups for board in group.failing]

    @property
    def finding(self) -> str:
        failing, passing = len(self.failing), sum(len(group.passing) for group in self.groups)
        decided = failing + passing
        if decided == 1:
            return "fails on the one board on which it was decided"
        if not passing:
            return f"fails on all {failing} boards on which it was decided"
        count = f"{failing} of the {decided} boards on which it was decided"
        if not self.only_on:
            return f"fails on {count}; chip, firmware and kernel do not set them apart"
        finding = f"fails only on {', and only on '.join(self.only_on)} ({count})"
        if len(self.only_on) > 1:
            finding += "; these boards cannot tell which matters"
        if failing == 1:
            finding += "; it may be that board alone"
        return finding


def failures(fleet: Fleet) -> list[Failure]:
    failed = {row for board in fleet.boards for row in board.cells if board.cells[row].status is Status.FAIL}
    return [_failure(fleet, row) for row in fleet.rows if row in failed]


def _failure(fleet: Fleet, row: str) -> Failure:
    groups: dict[Traits, Group] = {}
    for board in fleet.boards:
        status = board.cells[row].status if row in board.cells else None
        if status is Status.PASS:
            groups.setdefault(board.traits, Group(board.traits)).passing.append(board)
        # A waived failure is still what the board does.
        elif status in (Status.FAIL, Status.WAIVED):
            groups.setdefault(board.traits, Group(board.traits)).failing.append(board)
    worst_first = sorted(groups.values(), key=lambda group: -len(group.failing))
    failing = [board.traits for group in worst_first for board in group.failing]
    passing = [group.traits for group in worst_first if group.passing]
    return Failure(row=row, groups=worst_first, only_on=separations(failing, passing))


def separations(failing: Sequence[Traits], passing: Sequence[Traits]) -> list[str]:
    """The simplest descriptions that fit: by one trait, or else by two together, or else by all three."""
    if not (failing and passing):
        return []
    for size in (1, 2, 3):
        tried = [_separation(names, failing, passing) for names in combinations(Traits._fields, size)]
        if any(tried):
            return [description for description in tried if description]
    return []


def _separation(names: Sequence[str], failing: Sequence[Traits], passing: Sequence[Traits]) -> str | None:
    kinds = Counter(tuple(getattr(traits, name) for name in names) for traits in failing)
    # Boards that all differ can always be "separated" by listing them. A list counts only if each item recurs.
    if len(kinds) > 1 and (len(names) > 1 or min(kinds.values()) < 2):
        return None
    if any(None in kind for kind in kinds):
        return None
    blamed = {name: {getattr(traits, name) for traits in failing} for name in names}
    for traits in passing:
        # A value that is not known might be a blamed one.
        if all(getattr(traits, name) in (*values, None) for name, values in blamed.items()):
            return None
    return " with ".join(f"{name} {' or '.join(sorted(values))}" for name, values in blamed.items())
