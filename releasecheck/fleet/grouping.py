"""Which boards fail a row, and what sets them apart from those that pass it. No I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from releasecheck.evidence.result import Status
from releasecheck.fleet.matrix import Board, Fleet, Traits

# A waived failure is still what the board does.
_FAILING = (Status.FAIL, Status.WAIVED)


@dataclass(frozen=True)
class Group:
    """The boards of one chip, firmware and kernel on which a row was decided."""

    traits: Traits
    failing: list[Board]
    passing: list[Board]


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
        count = f"{failing} of the {failing + passing} boards on which it was decided"
        if failing + passing == 1:
            return "fails on the one board on which it was decided"
        if not passing:
            return f"fails on all {failing} boards on which it was decided"
        if not self.only_on:
            return f"fails on {count}; chip, firmware and kernel do not set them apart"
        caveats = ["these boards cannot tell which matters"] * (len(self.only_on) > 1)
        caveats += ["it may be that board alone"] * (failing == 1)
        return "; ".join([f"fails only on {', and only on '.join(self.only_on)} ({count})", *caveats])


def failures(fleet: Fleet) -> list[Failure]:
    found = []
    for row in fleet.rows:
        statuses = [(board, board.cells[row].status) for board in fleet.boards if row in board.cells]
        if not any(status is Status.FAIL for _, status in statuses):
            continue
        groups: dict[Traits, Group] = {}
        for board, status in statuses:
            if status in (*_FAILING, Status.PASS):
                group = groups.setdefault(board.traits, Group(board.traits, [], []))
                (group.passing if status is Status.PASS else group.failing).append(board)
        failing = [board.traits for board, status in statuses if status in _FAILING]
        passing = [board.traits for board, status in statuses if status is Status.PASS]
        worst_first = sorted(groups.values(), key=lambda group: -len(group.failing))
        found.append(Failure(row=row, groups=worst_first, only_on=separations(failing, passing)))
    return found


def separations(failing: Sequence[Traits], passing: Sequence[Traits]) -> list[str]:
    """The simplest descriptions that fit: by one trait, or else by two together, or else by all three."""
    for size in (1, 2, 3) if failing and passing else ():
        tried = (_separation(names, failing, passing) for names in combinations(Traits._fields, size))
        if found := [description for description in tried if description]:
            return found
    return []


def _separation(names: Sequence[str], failing: Sequence[Traits], passing: Sequence[Traits]) -> str | None:
    kinds = Counter(tuple(getattr(traits, name) for name in names) for traits in failing)
    # Boards that all differ can always be "separated" by listing them. A list counts only if each item recurs.
    if len(kinds) > 1 and (len(names) > 1 or min(kinds.values()) < 2):
        return None
    for kind in kinds:
        # A value that is not known might be the same one.
        if None in kind or any(
            all(getattr(traits, name) in (value, None) for name, value in zip(names, kind, strict=True))
            for traits in passing
        ):
            return None
    return " with ".join(
        f"{name} {' or '.join(sorted(kind[index] for kind in kinds))}" for index, name in enumerate(names)
    )
