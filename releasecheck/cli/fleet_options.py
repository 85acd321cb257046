"""The RUN OPTIONS of `fleet`, read here by `run` itself, so that a mistake shows before any board is touched."""

import os
import subprocess
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from releasecheck.cli.gate import refuse_mistakes
from releasecheck.cli.run import Rehearsal, run
from releasecheck.engine.registry import check_waivers, load_rows, with_site_rows
from releasecheck.errors import UsageError
from releasecheck.evidence.options import Options
from releasecheck.fleet.config_files import files_beside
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
    chooses_seed: bool
    """It names a seed, or a baseline that has one."""
    copies: dict[str, str]
    file_options: dict[str, str]
    environment: dict[str, str]
    """These three are as in `Job`."""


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
            flag = f"--{name.replace('_', '-')}"
            if name in (context.default_map or {}):
                raise UsageError(f"--config: a fleet's config cannot set {name}; as for {flag}, {instead}")
            raise UsageError(f"{flag} is no run option for a fleet: {instead}")
    files = {name: _file(name, path) for name in _COPIED if (path := context.params.get(name))}
    with context:
        command.invoke(context)
    options = rehearsal.options
    assert options
    # The bundle may have what this installation lacks: further rows, and the tokenizer's library.
    tokenizer = options.tokenizer if "tokenizer" in files and find_spec("tokenizers") else None
    refuse_mistakes(replace(options, rows=(), skips=(), tokenizer=tokenizer), [])
    variables = [parameter.envvar for parameter in command.params if isinstance(parameter.envvar, str)]
    on_board = {name: f"{name}/{Path(path).name}" for name, path in files.items()}
    beside = {
        f"config/{name}": _file("config", str(Path(options.policy.folder, name)))
        for name in files_beside(options.policy)
    }
    return RunOptions(
        options,
        chooses_seed=context.params["seed"] is not None or "baseline" in files,
        copies={on_board[name]: path for name, path in files.items()} | beside,
        file_options={f"--{name}": place for name, place in on_board.items()},
        environment={name: os.environ[name] for name in variables if os.environ.get(name)},
    )


def check_patterns(options: Options, bundle: str) -> None:
    """A row may be installed here, or be in the bundle."""
    rows = with_site_rows(_installed_rows(), options.policy)
    for flag, patterns in (("--row", options.rows), ("--skip", options.skips)):
        for pattern in patterns:
            try:
                rows_matching(list(rows.values()), pattern, flag)
            except UsageError:
                if not _bundle_lists(bundle, "--", pattern):
                    raise
    try:
        check_waivers(rows, options.policy)
    except UsageError:
        if not _bundle_lists(bundle, f"--config={options.config}"):
            raise


_installed_rows = cache(load_rows)


@cache
def _bundle_lists(bundle: str, *arguments: str) -> bool:
    with TemporaryDirectory() as scratch:
        command, environment = ["sh", bundle, "rows", *arguments], {**os.environ, "TMPDIR": scratch}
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
