"""The plain text of a fleet run: the matrix, the failures, and the result."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from releasecheck import __version__
from releasecheck.evidence.result import Status
from releasecheck.fleet.grouping import failures
from releasecheck.fleet.matrix import Board, Fleet
from releasecheck.judge.verdict import counted
from releasecheck.report.lines import full_message
from releasecheck.report.safe_text import printable

MARKS = {Status.PASS: ".", Status.FAIL: "F", Status.UNKNOWN: "?", Status.SKIP: "s", Status.WAIVED: "w"}
_ABSENT = "-"
_BLOCK = 5
_WIDTH = 100
_WIDEST_NAME = 32
_MOST_NAMES = 8
_MOST_NOTES = 20
_INDENT = " " * 6


def render(fleet: Fleet) -> Iterator[str]:
    yield f"releasecheck {__version__}: {counted(len(fleet.boards), 'board')}, seed {fleet.seed}"
    yield from _legend(fleet.rows)
    yield from _matrix(fleet)
    yield ""
    yield from _failures(fleet)
    for board in fleet.boards:
        if board.outcome.status is not Status.PASS:
            yield from _undecided(board)
    notes = list(fleet.notes.items())
    for note, names in notes[:_MOST_NOTES]:
        yield printable(
            f"note: {note} ({'all boards' if len(names) == len(fleet.boards) > 1 else _some(names)})"
        )
    if len(notes) > _MOST_NOTES:
        yield f"note: {len(notes) - _MOST_NOTES} more notes and warnings are in the records"
    yield printable(f"records: {fleet.records}")
    yield f"RESULT: {fleet.status} ({printable(fleet.summary)})"


def _legend(rows: Sequence[str]) -> Iterator[str]:
    if not rows:
        return
    items = [f"{number:>3} {printable(row)}" for number, row in enumerate(rows, 1)]
    width = max(map(len, items)) + 1
    height = -(-len(items) // max(1, _WIDTH // width))
    yield ""
    for line in zip_longest(
        *(items[top : top + height] for top in range(0, len(items), height)), fillvalue=""
    ):
        yield "".join(item.ljust(width) for item in line).rstrip()
    yield "  " + "   ".join(
        [*(f"{mark} {status.lower()}" for status, mark in MARKS.items()), f"{_ABSENT} no result"]
    )


def _matrix(fleet: Fleet) -> Iterator[str]:
    """A line a board, as they are many. Rows go in blocks of five, to be counted at a glance."""
    names = [printable(board.name) for board in fleet.boards]
    width = min(_WIDEST_NAME, max(map(len, names), default=0))
    starts = range(0, len(fleet.rows), _BLOCK)
    yield ""
    if fleet.rows:
        yield " " * (width + 11) + " ".join(f"{start + 1:<{_BLOCK}}" for start in starts).rstrip()
    for board, name in zip(fleet.boards, names, strict=True):
        marks = "".join(
            MARKS[board.cells[row].status] if row in board.cells else _ABSENT for row in fleet.rows
        )
        blocks = " ".join(marks[start : start + _BLOCK] for start in starts)
        yield f"{board.outcome.status:7}  {name:{width}}  {blocks}".rstrip()


def _failures(fleet: Fleet) -> Iterator[str]:
    for failure in failures(fleet):
        yield printable(f"row {failure.row} {failure.finding}")
        for group in failure.groups:
            if group.failing:
                count = f"{len(group.failing)} of {len(group.failing) + len(group.passing)}"
                yield _INDENT + printable(
                    f"{group.traits}: {count} ({_some([b.name for b in group.failing])})"
                )
        first = failure.failing[0]
        yield _INDENT + printable(f"on {first.name}: {full_message(first.cells[failure.row])}")
        for line in first.cells[failure.row].kernel_lines:
            yield f"{_INDENT}kernel: {printable(line)}"


def _undecided(board: Board) -> Iterator[str]:
    outcome = board.outcome
    if outcome.status is Status.FAIL and any(result.status is Status.FAIL for result in outcome.results):
        return
    yield printable(f"board {board.name} is {outcome.status.lower()}: {outcome.summary}")
    for result in outcome.results:
        # Rows that were never reached have nothing to add.
        if result.status is Status.UNKNOWN and not result.message.startswith(("not run", "not finished")):
            yield _INDENT + printable(f"{result.name}: {full_message(result)}")
            break


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
