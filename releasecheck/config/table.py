"""Every option of a run: those that the record keeps, and those that say where its files go."""

from dataclasses import fields
from typing import NamedTuple

from releasecheck.config.kinds import is_repeatable
from releasecheck.evidence.options import Option, Options


class Report(NamedTuple):
    module: str
    """In releasecheck.report, with a function `render(record, outcome)`."""
    what: str
    beginning: bytes
    """A pattern for how such a file starts. Only a file that starts like one of ours is ever replaced."""
    of_a_fleet: bool = False


REPORTS = {
    "json": Report(
        "json_report",
        "the results as JSON",
        rb'\{\s*("format_version": \d+,\s*)?("result": "[A-Z]+"|"summary": "[\d,]+ run)',
        True,
    ),
    "junit": Report("junit", "a JUnit XML report", rb'<\?xml [^>]*>\s*<testsuites name="releasecheck', True),
    "html": Report("html", "a self-contained page", rb"<!doctype html>.*<title>[^<]*releasecheck", True),
    "markdown": Report("markdown", "a Markdown report", rb"## \S+ releasecheck: "),
    "log": Report("lines", "the plain transcript", rb"releasecheck \d[^\s:]*: "),
}

RECORDED: dict[str, Option] = {
    each.name: each.metadata["option"] for each in fields(Options) if each.metadata
}
"""By their fields in Options."""


def _report_option(key: str, report: Report) -> Option:
    instead = "`releasecheck judge` writes that from a board's record"
    if report.of_a_fleet:
        instead = "give it before the `--`, for a report on the whole fleet"
    return Option(
        key, "output", "PATH", f"Write {report.what}; `-` is standard output.", not_for_fleet=instead
    )


_OTHERS = (
    Option(
        "config",
        "texts",
        "FILE",
        "A TOML file of options, floors, waivers and site checks. It can run commands. Several are merged in order.",
    ),
    Option(
        "record",
        "output",
        "PATH",
        "Write all the evidence, as the run goes.",
        not_for_fleet="each board's record goes to the folder that --records names",
    ),
    Option(
        "resume",
        "switch",
        None,
        "Run what is left of a run that was cut short: `--resume RECORD`.",
        not_for_fleet="use --limit to gate some boards again",
    ),
    Option(
        "dry_run",
        "switch",
        None,
        "Print the plan and its cost. It sends no chat, loads nothing, writes no file, and exits 3.",
        not_for_fleet="try it on one board, with --url",
    ),
    *(_report_option(key, report) for key, report in REPORTS.items()),
    Option(
        "self_test",
        "switch",
        None,
        "Check the verdicts, with no board.",
        not_for_fleet="it looks at no board",
    ),
)

OPTIONS = {option.key: option for option in (*RECORDED.values(), *_OTHERS)}
NOT_IN_A_CONFIG = {
    "config": "one config cannot include another",
    "dry_run": "give --dry-run on the command line",
    "resume": "give --resume on the command line",
    "self_test": "give --self-test on the command line; in a config it would pass every board unseen",
}


def help_of(option: Option) -> str:
    """For --help and for the manual."""
    words = [option.help]
    default = next((getattr(Options, name) for name, each in RECORDED.items() if each is option), None)
    if default:
        words.append(f"Default: {default}." if isinstance(default, str) else f"Default: {default:g}.")
    if is_repeatable(option):
        words.append("Repeatable.")
    if option.variable:
        words.append(f"Also `{option.variable}`.")
    return " ".join(words)
