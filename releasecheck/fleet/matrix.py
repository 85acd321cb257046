"""Boards by rows, and the fleet's result. No I/O."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from releasecheck.evidence.machine import Machine
from releasecheck.evidence.result import EXIT_CODES, Outcome, Result, Status
from releasecheck.text.wording import counted


class Traits(NamedTuple):
    """What failures are grouped by. None is "not known"."""

    chip: str | None = None
    firmware: str | None = None
    kernel: str | None = None

    @classmethod
    def of(cls, machine: Machine) -> Self:
        if machine.npu is None:
            return cls(kernel=machine.kernel or None)
        return cls(machine.npu.chip, machine.npu.firmware, machine.kernel or None)

    def __str__(self) -> str:
        return ", ".join(f"{name} {value or 'unknown'}" for name, value in self._asdict().items())


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    outcome: Outcome
    traits: Traits = field(default_factory=Traits)
    record: Path | None = None
    page: Path | None = None
    unreached: frozenset[str] = frozenset()
    """The rows that its run did not get through. They have nothing to add to the summary."""

    @cached_property
    def cells(self) -> dict[str, Result]:
        return {result.name: result for result in self.outcome.results}


@dataclass(frozen=True, kw_only=True)
class Fleet:
    boards: tuple[Board, ...]
    started: datetime
    seed: int
    records: Path
    trouble: str | None = None
    """What went wrong on the controller."""

    @cached_property
    def rows(self) -> list[str]:
        """Every board's rows, each after the one that it follows on the first board that has it."""
        rows: list[str] = []
        for names in dict.fromkeys(tuple(board.cells) for board in self.boards):
            place = 0
            for name in names:
                if name not in rows:
                    rows.insert(place, name)
                place = rows.index(name) + 1
        return rows

    def _count(self, status: Status) -> int:
        return sum(board.outcome.status is status for board in self.boards)

    @property
    def status(self) -> Status:
        if self._count(Status.FAIL):
            return Status.FAIL
        all_passed = self.boards and self._count(Status.PASS) == len(self.boards)
        return Status.PASS if all_passed and not self.trouble else Status.UNKNOWN

    @property
    def summary(self) -> str:
        boards = counted(len(self.boards), "board")
        failed, unknown = self._count(Status.FAIL), self._count(Status.UNKNOWN)
        if failed and unknown:
            summary = f"{failed} of {boards} failed, {unknown} unknown"
        elif failed:
            summary = f"{failed} of {boards} failed"
        elif unknown:
            summary = f"{unknown} of {boards} could not be decided"
        else:
            summary = f"{boards}, no failures"
        return f"{summary}; {self.trouble}" if self.trouble else summary

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @property
    def notes(self) -> dict[str, list[str]]:
        """What the boards' runs did not look at or warned of, with the boards that each holds for."""
        notes: dict[str, list[str]] = {}
        for board in self.boards:
            own = list(board.outcome.notes)
            for result in board.outcome.results:
                own += [f"{result.name}: warning: {warning}" for warning in result.warnings]
            for note in dict.fromkeys(own):
                notes.setdefault(note, []).append(board.name)
        return notes
