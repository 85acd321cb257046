"""The plain text of a run: what the console prints and --log keeps."""

from collections.abc import Iterator
from dataclasses import replace

from releasecheck.evidence.entries import RunStarted
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Speed
from releasecheck.report.safe_text import one_line, printable
from releasecheck.text.wording import counted

_INDENT = " " * 6
_LONGEST_LINE = 2000


class KernelLinesOnce:
    """Results that are printed one after the other quote a kernel line once, at the row that met the fault."""

    def __init__(self) -> None:
        self._quoted: set[str] = set()

    def of(self, result: Result) -> Result:
        # Two models may get the very same line from a log without times, so their rows keep theirs.
        new = tuple(line for line in result.kernel_lines if result.model or line not in self._quoted)
        self._quoted.update(new)
        return replace(result, kernel_lines=new)


def heading(started: RunStarted) -> str:
    options = started.options
    if options.self_test:
        return printable(
            f"releasecheck {started.tool_version}: self-test of the verdicts; no board is looked at"
        )
    label = "SIMULATED board, " if options.simulated is not None else ""
    return printable(
        f"releasecheck {started.tool_version}: {label}profile {options.profile}, seed {options.seed}"
    )


def message_line(result: Result) -> str:
    return _line(result.message)


def lines_below(result: Result) -> list[str]:
    """What every output puts under a message: its details, its warnings and the lines of the logs."""
    warnings = (f"warning: {warning}" for warning in result.warnings)
    return [_line(text) for text in (*result.details, *warnings, *result.log_lines)]


def _line(text: str) -> str:
    return printable(one_line(text, _LONGEST_LINE))


def said_lines(result: Result) -> Iterator[str]:
    yield f"{result.status}  {printable(result.name)} : {message_line(result)}"
    yield from (f"{_INDENT}{line}" for line in lines_below(result))


def result_lines(result: Result) -> Iterator[str]:
    yield from said_lines(result)
    if result.repeat_command:
        yield f"{_INDENT}repeat: {printable(result.repeat_command)}"
    yield from (f"{_INDENT}{line}" for line in waiver_lines(result))


def waiver_lines(result: Result) -> list[str]:
    """They are TOML as they stand, indented or not."""
    if not result.waiver_to_paste:
        return []
    advice = "# To ship with this defect, paste these lines at the end of the file that --config names."
    return [advice, *map(printable, result.waiver_to_paste.split("\n"))]


def speed_line(speed: Speed) -> str:
    timing = [f"first token {speed.first_token_s:.2f} s"] if speed.first_token_s is not None else []
    timing += [f"{speed.tokens_per_s:.1f} tokens/s"] if speed.tokens_per_s is not None else []
    cost = f"{speed.generated_tokens:,} generated and {speed.prompt_tokens:,} prompt tokens"
    return f"{speed.model}: {', '.join(timing) or 'not timed'}; used {cost} in {counted(speed.requests, 'request')}"


def closing_lines(outcome: Outcome) -> Iterator[str]:
    for speed in outcome.speeds:
        yield f"speed: {printable(speed_line(speed))}"
    for note in outcome.notes:
        yield f"note: {printable(note)}"
    yield f"RESULT: {outcome.status} ({printable(outcome.summary)})"


def render(record: Record, outcome: Outcome) -> str:
    once = KernelLinesOnce()
    results = (line for result in outcome.results for line in result_lines(once.of(result)))
    return "".join(f"{line}\n" for line in (heading(record.started), *results, *closing_lines(outcome)))
