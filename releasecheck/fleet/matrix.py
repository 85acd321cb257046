"""Boards by rows, and the fleet's result. No I/O."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from releasecheck.evidence.machine import Machine
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.judge.verdict import counted


class Traits(NamedTuple):
    """What failures are grouped by. None is "not known"."""

    chip: str | None = None
    firmware: str | None = None
    kernel: str | None = None

    @classmethod
    def of(cls, machine: Machine) -> Self:
        npu = machine.npu
        return cls(npu.chip if npu else None, npu.firmware if npu else None, machine.kernel or None)

    def __str__(self) -> str:
        return ", ".join(f"{name} {value or 'unknown'}" for name, value in self._asdict().items())


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    outcome: Outcome
    traits: Traits = field(default_factory=Traits)
    record: Path | None = None
    page: Path | None = None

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

    @cached_property
    def counts(self) -> Counter[Status]:
        return Counter(board.outcome.status for board in self.boards)

    @property
    def status(self) -> Status:
        if self.counts[Status.FAIL]:
            return Status.FAIL
        all_passed = self.boards and self.counts[Status.PASS] == len(self.boards)
        return Status.PASS if all_passed and not self.trouble else Status.UNKNOWN

    @property
    def summary(self) -> str:
        boards, failed, unknown = (
            counted(len(self.boards), "board"),
            self.counts[Status.FAIL],
            self.counts[Status.UNKNOWN],
        )
        if failed:
            summary = f"{failed} of {boards} failed" + (f", {unknown} unknown" if unknown else "")
        else:
            summary = f"{unknown} of {boards} could not be decided" if unknown else f"{boards}, no failures"
        return f"{summary}; {self.trouble}" if self.trouble else summary

    @property
    def exit_code(self) -> int:
        return Outcome(status=self.status, summary="", results=()).exit_code

    @property
    def notes(self) -> dict[str, list[str]]:
        """What the boards' runs did not look at or warned of, with the boards that each holds for."""
        notes: dict[str, list[str]] = {}
        for board in self.boards:
            warnings = (
                f"{r.name}: warning: {warning}" for r in board.outcome.results for warning in r.warnings
            )
            for note in dict.fromkeys((*board.outcome.notes, *warnings)):
                notes.setdefault(note, []).append(board.name)
        return notes
