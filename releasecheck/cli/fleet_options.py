"""The RUN OPTIONS of `fleet`, read here by `run` itself, so that a mistake shows before any board is touched."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from releasecheck.cli.gate import refuse_mistakes
from releasecheck.cli.run import Rehearsal, run
from releasecheck.engine.registry import load_rows, with_site_rows
from releasecheck.errors import UsageError
from releasecheck.evidence.options import Options
from releasecheck.judge.plan import rows_matching

_COPIED = ("config", "baseline", "tokenizer")
_REFUSED = {
    **dict.fromkeys(("json", "junit", "html"), "give it before the `--`, for a report on the whole fleet"),
    **dict.fromkeys(("markdown", "log"), "`releasecheck judge` writes that from a board's record"),
    "record": "each board's record goes to the folder that --records names",
    "resume": "use --limit to gate some boards again",
    "self_test": "it looks at no board",
}
_LARGEST_FILE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class RunOptions:
    options: Options
    files: dict[str, str]
    """Absolute paths, by option."""
    environment: dict[str, str]
    """The variables of this environment that stand for an option."""


@cache
def rehearse(words: tuple[str, ...]) -> RunOptions:
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(add_help_option=False)(run)
    command, rehearsal = typer.main.get_command(app), Rehearsal()
    try:
        context = command.make_context("releasecheck run", list(words), obj=rehearsal)
    except Exception as problem:
        # Whether the class is click's or typer's own depends on typer's version.
        if not hasattr(problem, "format_message"):
            raise
        raise UsageError(
            f"{problem.format_message()} (`releasecheck run --help` lists the run options)"
        ) from None
    for name, instead in _REFUSED.items():
        if context.params.get(name) not in (None, False):
            raise UsageError(f"--{name.replace('_', '-')} is no run option for a fleet: {instead}")
    files = {f"--{name}": _file(name, path) for name in _COPIED if (path := context.params.get(name))}
    with context:
        command.invoke(context)
    options = rehearsal.options
    assert options
    # The bundle may have what this installation lacks: further rows, and the tokenizer's library.
    tokenizer = options.tokenizer if "--tokenizer" in files and find_spec("tokenizers") else None
    refuse_mistakes(replace(options, rows=(), skips=(), tokenizer=tokenizer), [])
    variables = [parameter.envvar for parameter in command.params if isinstance(parameter.envvar, str)]
    return RunOptions(options, files, {name: os.environ[name] for name in variables if os.environ.get(name)})


def check_patterns(options: Options, bundles: Sequence[str]) -> None:
    """A row may be installed here, or be in every bundle."""
    rows = list(with_site_rows(load_rows(), options.policy).values())
    for flag, patterns in (("--row", options.rows), ("--skip", options.skips)):
        for pattern in patterns:
            try:
                rows_matching(rows, pattern, flag)
            except UsageError:
                if not all(_bundle_has_row(bundle, pattern) for bundle in bundles):
                    raise


@cache
def _bundle_has_row(bundle: str, pattern: str) -> bool:
    with TemporaryDirectory() as scratch:
        command, environment = ["sh", bundle, "rows", "--", pattern], {**os.environ, "TMPDIR": scratch}
        asked = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    return asked.returncode == 0


def _file(name: str, path: str) -> str:
    file = Path(path).absolute()
    if not (os.access(file, os.R_OK) and file.is_file()):
        raise UsageError(
            f"--{name}: {path} is no readable file on this machine, from where the boards get it"
        )
    if file.stat().st_size > _LARGEST_FILE_BYTES:
        raise UsageError(
            f"--{name}: {path} is larger than the {_LARGEST_FILE_BYTES // 2**20} MB that fleet copies"
        )
    return str(file)
