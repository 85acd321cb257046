"""What `trend` prints: for each board a table of its runs, and then what changed."""

from collections.abc import Iterator, Sequence

from releasecheck.evidence.result import Status
from releasecheck.report.safe_text import printable
from releasecheck.text.wording import first_few
from releasecheck.trend.history import History, Trend, when

_INDENT = " " * 6
_REMARKED = {Status.FAIL: "failed", Status.UNKNOWN: "undecided", Status.WAIVED: "waived"}


def lines(trend: Trend) -> Iterator[str]:
    for history in trend.histories:
        yield printable(f"board: {history.board}")
        yield from _aligned(list(_table(history)))
        yield ""
        for event in history.events:
            yield printable(f"changed {event.title}:")
            yield from (_INDENT + printable(str(each)) for each in (*event.moves, *event.version_lines))
        if history.events:
            yield ""
    yield from (printable(f"note: {note}") for note in trend.notes)
    yield f"trend: {trend.summary}"


def _table(history: History) -> Iterator[list[str]]:
    models = [series.model for series in history.series]
    if models:
        yield ["", "", "", *(model if models.index(model) == n else "" for n, model in enumerate(models)), ""]
    units = [
        "first token, s" if series.measure.is_a_wait else series.measure.unit for series in history.series
    ]
    yield ["started (UTC)", "build", "result", *units, "remarks"]
    new_versions = history.new_versions()
    for run in history.runs:
        figures = [
            each.measure.shown(each.values[run]) if run in each.values else "-" for each in history.series
        ]
        remarks = []
        for status, word in _REMARKED.items():
            if names := [cell.name for cell in run.cells.values() if cell.status is status]:
                remarks.append(f"{word}: {first_few(names, 3)}")
        if new_versions.get(run):
            remarks.append(first_few(new_versions[run], 2))
        yield [when(run.started), run.name, run.status, *figures, "; ".join(remarks)]


def _aligned(table: Sequence[Sequence[str]]) -> Iterator[str]:
    table = [[printable(cell) for cell in line] for line in table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
