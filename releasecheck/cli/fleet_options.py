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
from releasecheck.engine.registry import load_rows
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
_HOUR_S = 3600


@dataclass(frozen=True)
class RunOptions:
    options: Options
    files: dict[str, str]
    """Absolute paths, by option."""
    environment: dict[str, str]
    """The variables of this environment that stand for an option."""

    @property
    def ample_time_s(self) -> float:
        """A limit that a healthy board does not reach."""
        options = self.options
        # A soak by count has no known length: 18 s a request. By default there are two models.
        soak_s = options.soak_s or max(0, options.soak_requests - Options.soak_requests) * 18
        models = len(options.models) or (10 if options.all_models else 2)
        per_model_s = _HOUR_S * (2 if options.profile == "release" else 1) + soak_s + options.idle_s
        return options.ready_wait_s + (options.settle_s or 0) + per_model_s * models * options.repeat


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
    rows = list(load_rows().values())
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
