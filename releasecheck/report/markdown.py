"""--markdown: for a pull request, a job summary or a driver bug report.

Outside text stands only in code spans and fences: nowhere else do links, HTML, @-mentions and #numbers stay text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum

from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Status
from releasecheck.report import curl
from releasecheck.report.facts import caveat, facts, failures, unpassed
from releasecheck.report.kernel_events import KernelEvents
from releasecheck.report.lines import KernelLinesOnce, lines_below, message_line, speed_line, waiver_lines
from releasecheck.report.safe_text import one_line

# GitHub takes 65,536 characters in a comment. Bytes are the stricter count, and the rest is for a job's own words.
_MOST_BYTES = 64_000
_LONGEST_COMMAND = 24_000
_LONGEST_BACKTICK_RUN = 16
_MARKS = {Status.PASS: "✅", Status.FAIL: "❌", Status.UNKNOWN: "❓", Status.SKIP: "➖", Status.WAIVED: "⚠️"}


class _Rank(IntEnum):
    """What is kept first when not everything fits."""

    FRAME, BOARD, FAILING_ROW, DETAIL, OTHER_ROW, COMMANDS = range(6)


_Part = tuple[_Rank, str]


def render(record: Record, outcome: Outcome) -> str:
    others = [result for result in outcome.results if result.status in (Status.PASS, Status.SKIP)]
    parts = [*_verdict(record, outcome), *_table(unpassed(outcome), _Rank.FAILING_ROW)]
    parts += [*_failures(record, outcome), *_kernel_log(record)]
    if 0 < len(others) < len(outcome.results):
        parts.append((_Rank.FRAME, "\n### The other checks\n"))
    parts += [*_table(others, _Rank.OTHER_ROW), *_board(record, outcome)]
    return _fit(parts)


def _fit(parts: Sequence[_Part]) -> str:
    room, kept = _MOST_BYTES, set()
    for place in sorted(range(len(parts)), key=lambda place: parts[place][0]):
        size = len(parts[place][1].encode()) + 1
        if size <= room:
            room -= size
            kept.add(place)
    text = "".join(f"{part}\n" for place, (_, part) in enumerate(parts) if place in kept)
    if left_out := len(parts) - len(kept):
        text += f"\n**Left out to fit a comment:** {left_out:,} of its rows and sections. `--html` has them all.\n"
    return text


def _verdict(record: Record, outcome: Outcome) -> Iterator[_Part]:
    summary = outcome.summary if re.fullmatch(r"[a-z0-9, ]+", outcome.summary) else code_span(outcome.summary)
    yield _Rank.FRAME, f"## {_MARKS[outcome.status]} releasecheck: {outcome.status} ({summary})\n"
    if warning := caveat(record):
        yield _Rank.FRAME, f"> **{warning}.**\n"
    for note in outcome.notes:
        if note != warning:
            yield _Rank.FAILING_ROW, f"Note: {code_span(note, 2000)}\n"


def _table(results: Sequence[Result], rank: _Rank) -> Iterator[_Part]:
    if results:
        yield _Rank.FRAME, "| Result | Check | What was seen |\n|---|---|---|"
    for result in results:
        status, said = f"{_MARKS[result.status]}&nbsp;{result.status}", [message_line(result)]
        # A failure has a section of its own for the rest.
        if result.status not in (Status.FAIL, Status.WAIVED):
            said += lines_below(result)
        message = table_cell("; ".join(said), 600)
        yield rank, f"| {status} | {table_cell(result.name, 200)} | {message} |"


def _failures(record: Record, outcome: Outcome) -> Iterator[_Part]:
    scripts, shown = curl.scripts(record, outcome, _LONGEST_COMMAND), set()
    once = KernelLinesOnce()
    for result in failures(outcome):
        yield _Rank.DETAIL, _failure(once.of(result))
        script = scripts.get(result.name)
        if script and script not in shown:
            shown.add(script)
            body = f"The requests of {code_span(result.name)}:\n\n{fenced(script.splitlines(), 'sh')}"
            yield _Rank.COMMANDS, f"\n<details><summary>Repeat it with curl</summary>\n\n{body}\n\n</details>"


def _failure(result: Result) -> str:
    seen = [f"{result.status}: {message_line(result)}", *(f"  {line}" for line in lines_below(result))]
    text = (
        f"\n### {result.status} {code_span(result.name)}\n\n{fenced(one_line(line, 3000) for line in seen)}"
    )
    if result.repeat_command:
        text += f"\n\nRepeat it:\n\n{fenced([one_line(result.repeat_command, 10_000)], 'sh')}"
    if result.waiver_to_paste:
        text += f"\n\n{fenced(waiver_lines(result), 'toml')}"
    return text


def _kernel_log(record: Record) -> Iterator[_Part]:
    kernel = KernelEvents(record)
    lines = [*kernel.earlier, *kernel.lines]
    if kernel.earlier:
        lines.insert(0, "-- before the run")
    if kernel.lines_left_out:
        lines.append(f"-- and {kernel.lines_left_out:,} more lines, in the record")
    if lines:
        yield _Rank.BOARD, f"\n### Kernel log\n\n{fenced(one_line(line, 300) for line in lines)}"


def _board(record: Record, outcome: Outcome) -> Iterator[_Part]:
    yield _Rank.FRAME, "\n### Board and run\n\n| Part | Seen |\n|---|---|"
    for name, value in facts(record).items():
        yield (
            _Rank.BOARD,
            f"| {name if re.fullmatch('[A-Za-z ]+', name) else table_cell(name)} | {table_cell(value)} |",
        )
    for speed in outcome.speeds:
        yield _Rank.OTHER_ROW, f"| speed | {table_cell(speed_line(speed))} |"


def code_span(text: str, limit: int = 400) -> str:
    # Parsers give up on a very long delimiter.
    text = re.sub(f"(`{{{_LONGEST_BACKTICK_RUN}}})(?=`)", r"\1 ", one_line(text, limit))
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in text or not text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def table_cell(text: str, limit: int = 400) -> str:
    # Parsers differ on whether a backslash before an escaped bar undoes the escape.
    return code_span(text, limit).replace("\\|", "\\ |").replace("|", "\\|")


def fenced(lines: Iterable[str], language: str = "text") -> str:
    # A line that is indented by four cannot close a fence, however long its backticks.
    body = "\n".join(f"    {line}" if line.lstrip().startswith("`") else line for line in lines)
    return f"```{language}\n{body}\n```"
