"""The plain text of a fleet run: the matrix, the failures, and the result."""

from collections.abc import Iterator, Sequence
from math import ceil

from releasecheck import __version__
from releasecheck.evidence.result import Result, Status
from releasecheck.fleet.grouping import failures
from releasecheck.fleet.matrix import Board, Fleet
from releasecheck.report.lines import lines_below, message_line
from releasecheck.report.safe_text import printable
from releasecheck.text.wording import counted, first_few

_MARKS = {Status.PASS: ".", Status.FAIL: "F", Status.UNKNOWN: "?", Status.SKIP: "s", Status.WAIVED: "w"}
_KEY = "  . pass   F fail   ? unknown   s skip   w waived   - no result"
_BLOCK = 5
_WIDTH = 100
_WIDEST_NAME = 32
_MOST_NOTES = 20


def render(fleet: Fleet) -> Iterator[str]:
    yield f"releasecheck {__version__}: {counted(len(fleet.boards), 'board')}, seed {fleet.seed}"
    yield from ("", *_legend(fleet.rows), *_matrix(fleet), "", *_failures(fleet))
    for board in fleet.boards:
        yield from _undecided(board)
    yield from map(printable, _notes(fleet))
    yield printable(f"records: {fleet.records}")
    yield f"RESULT: {fleet.status} ({printable(fleet.summary)})"


def _legend(rows: Sequence[str]) -> Iterator[str]:
    """The rows by number, running down as many columns as fit."""
    if not rows:
        return
    items = [f"{number:>3} {printable(row)}" for number, row in enumerate(rows, 1)]
    width = max(map(len, items)) + 1
    columns = max(1, _WIDTH // width)
    height = ceil(len(items) / columns)
    for line in range(height):
        yield "".join(item.ljust(width) for item in items[line::height]).rstrip()
    yield from (_KEY, "")


def _matrix(fleet: Fleet) -> Iterator[str]:
    """A line a board, as they are many. Rows go in blocks of five, to be counted at a glance."""
    longest_name = max((len(printable(board.name)) for board in fleet.boards), default=0)
    width = min(longest_name, _WIDEST_NAME)
    starts = range(0, len(fleet.rows), _BLOCK)

    def line(result: str, name: str, blocks: list[str]) -> str:
        return f"{result:7}  {printable(name):{width}}  {' '.join(blocks)}".rstrip()

    if fleet.rows:
        yield line("", "", [f"{start + 1:<{_BLOCK}}" for start in starts])
    for board in fleet.boards:
        marks = "".join(_MARKS[board.cells[row].status] if row in board.cells else "-" for row in fleet.rows)
        yield line(board.outcome.status, board.name, [marks[start : start + _BLOCK] for start in starts])


def _failures(fleet: Fleet) -> Iterator[str]:
    for failure in failures(fleet):
        yield printable(f"row {failure.row} {failure.finding}")
        for group in failure.groups:
            if names := [board.name for board in group.failing]:
                count = f"{len(names)} of {len(names) + len(group.passing)}"
                yield _detail(f"{group.traits}: {count} ({first_few(names)})")
        example = failure.failing[0]
        yield from _said(f"on {example.name}", example.cells[failure.row])


def _undecided(board: Board) -> Iterator[str]:
    """Why a board is no pass, unless a failed row has said so."""
    outcome = board.outcome
    has_failed_row = any(result.status is Status.FAIL for result in outcome.results)
    if outcome.status is Status.PASS or (outcome.status is Status.FAIL and has_failed_row):
        return
    yield printable(f"board {board.name} is {outcome.status.lower()}: {outcome.summary}")
    for result in outcome.results:
        if result.status is Status.UNKNOWN and result.name not in board.unreached:
            yield from _said(result.name, result)
            break


def _notes(fleet: Fleet) -> Iterator[str]:
    notes = list(fleet.notes.items())
    for note, names in notes[:_MOST_NOTES]:
        is_common = len(names) > 1 and len(names) == len(fleet.boards)
        yield f"note: {note} ({'all boards' if is_common else first_few(names)})"
    if len(notes) > _MOST_NOTES:
        yield f"note: {len(notes) - _MOST_NOTES} more notes and warnings are in the records"


def _said(lead: str, result: Result) -> Iterator[str]:
    yield _detail(f"{lead}: {message_line(result)}")
    yield from map(_detail, lines_below(result))


def _detail(text: str) -> str:
    return " " * 6 + printable(text)
