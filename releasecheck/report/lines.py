"""The plain text of a run: what the console prints and --log keeps."""

from collections.abc import Iterator

from releasecheck.evidence.entries import RunStarted
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome, Result, Speed
from releasecheck.judge.verdict import counted
from releasecheck.report.safe_text import printable

_INDENT = " " * 6
_LONGEST_MESSAGE = 2000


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


def full_message(result: Result) -> str:
    parts = (result.message, *(f"warning: {warning}" for warning in result.warnings))
    return printable("; ".join(part[:_LONGEST_MESSAGE] for part in parts))


def result_lines(result: Result) -> Iterator[str]:
    yield f"{result.status}  {printable(result.name)} : {full_message(result)}"
    for line in result.kernel_lines:
        yield f"{_INDENT}kernel: {printable(line)}"
    if result.repeat_command:
        yield f"{_INDENT}repeat: {printable(result.repeat_command)}"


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
    results = (line for result in outcome.results for line in result_lines(result))
    return "".join(f"{line}\n" for line in (heading(record.started), *results, *closing_lines(outcome)))
