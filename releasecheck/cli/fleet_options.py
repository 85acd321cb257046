"""The RUN OPTIONS of `fleet`, read here as `run` reads them, so that a mistake shows before any board is touched."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

from releasecheck.cli.options import new_app
from releasecheck.cli.run import run, with_record
from releasecheck.config.kinds import is_repeatable
from releasecheck.config.settings import Settings, gather
from releasecheck.config.table import OPTIONS
from releasecheck.engine.baselines import with_baseline
from releasecheck.engine.gate import refuse_mistakes
from releasecheck.engine.registry import rows_for
from releasecheck.engine.row_files import read_row_files
from releasecheck.errors import UsageError
from releasecheck.evidence.options import Options
from releasecheck.fleet.config_files import files_beside
from releasecheck.rowkit.plan import patterns_to_check, require_match

_LARGEST_FILE_BYTES = 256 * 2**20
_MOST_FILES = 1000


@dataclass(frozen=True)
class RunOptions:
    options: Options
    chooses_seed: bool
    """It names a seed, or a baseline that has one."""
    arguments: list[str]
    copies: dict[str, str]
    file_options: list[tuple[str, str]]
    """These three are as in `Job`."""


@cache
def rehearse(words: tuple[str, ...]) -> RunOptions:
    given = _parsed(words)
    for path in given["config"] or ():
        _file("config", path)
    settings = gather(given)
    for key, value in settings.values.items():
        option = OPTIONS[key]
        if value and option.not_for_fleet and key in settings.given:
            raise UsageError(f"{option.flag} is no run option for a fleet: {option.not_for_fleet}")
        if value and option.not_for_fleet:
            raise UsageError(
                f"--config: a fleet's config cannot set {key}; as for {option.flag}, {option.not_for_fleet}"
            )
    copies, file_options = _files_to_take(settings)
    options = with_baseline(settings).options
    # The bundle may have what this installation lacks: further rows, and the tokenizer's library.
    tokenizer = options.tokenizer if find_spec("tokenizers") else None
    refuse_mistakes(replace(options, rows=(), skips=(), tokenizer=tokenizer), {})
    # A board has another environment, so what this one's says goes on its command line.
    from_variables = {key: settings.values[key] for key in settings.given if OPTIONS[key].variable}
    return RunOptions(
        options,
        chooses_seed="seed" in settings.values or "baseline" in settings.values,
        arguments=list(_as_words(given | from_variables)),
        copies=copies,
        file_options=file_options,
    )


def _parsed(words: tuple[str, ...]) -> dict[str, Any]:
    app = new_app()
    app.command(add_help_option=False)(run)
    try:
        given = typer.main.get_command(app).make_context("releasecheck run", list(words)).params
    except Exception as problem:
        # Whether the class is click's or typer's own depends on typer's version.
        if not hasattr(problem, "format_message"):
            raise
        raise UsageError(
            f"{problem.format_message()} (`releasecheck run --help` lists the run options)"
        ) from None
    return with_record(given, given.pop("operand"))


def _as_words(given: Mapping[str, Any]) -> Iterator[str]:
    """All but the files of this machine, for which a board gets copies."""
    for key, value in given.items():
        option = OPTIONS[key]
        if value is None or value is False or key == "config" or option.kind in ("input", "inputs"):
            continue
        if value is True:
            yield option.flag
        else:
            yield from (f"{option.flag}={each}" for each in (value if is_repeatable(option) else [value]))


def _files_to_take(settings: Settings) -> tuple[dict[str, str], list[tuple[str, str]]]:
    copies, file_options = {}, []

    def take(key: str, folder: str, path: str) -> None:
        on_board = f"{folder}/{Path(path).name}"
        copies[on_board] = _file(key, path)
        file_options.append((OPTIONS[key].flag, on_board))

    def take_all_at(key: str, folder: str, path: Path) -> None:
        if path.is_dir():
            file_options.append((OPTIONS[key].flag, folder))
            start, files = path, _files_in(key, path)
        else:
            take(key, folder, str(path))
            start, files = path.parent, _helpers_of(path) if key == "rows" else []
        copies.update({f"{folder}/{file.relative_to(start)}": _file(key, str(file)) for file in files})

    # Each config has a folder of its own, with the files that its checks use.
    for number, config in enumerate(settings.configs, 1):
        take("config", f"config-{number}", str(config.path))
        for name in files_beside(config.policy):
            copies[f"config-{number}/{name}"] = _file("config", str(Path(config.policy.folder, name)))
    for key, value in settings.values.items():
        if OPTIONS[key].kind == "input":
            take(key, key, value)
        elif OPTIONS[key].kind == "inputs":
            for number, path in enumerate(value, 1):
                take_all_at(key, f"{key}-{number}", Path(path).absolute())
    return copies, file_options


def _files_in(key: str, folder: Path) -> list[Path]:
    """All but the hidden ones, since a row may read a file that lies beside it."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        files += (Path(parent, name) for name in names if not name.startswith("."))
        if len(files) > _MOST_FILES:
            raise UsageError(f"--{key}: {folder} holds more than the {_MOST_FILES} files that fleet copies")
    if not files:
        raise UsageError(f"--{key}: there is no file in the folder {folder}")
    return sorted(files)


def _helpers_of(row_file: Path) -> list[Path]:
    # The bundle may have a package that the file needs and this installation lacks. check_patterns asks it.
    with suppress(UsageError):
        return sorted(read_row_files([str(row_file)]).helpers)
    return []


@cache
def check_patterns(words: tuple[str, ...], bundle: str) -> None:
    """A row may be installed here, or be in the bundle."""
    options = rehearse(words).options
    row_files = [f"--rows={path}" for path in options.row_files]
    without_waivers = replace(options, policy=replace(options.policy, waivers=()))
    try:
        rows = rows_for(without_waivers)
    except UsageError:
        if not (row_files and _bundle_lists(bundle, *row_files)):
            raise
        rows = rows_for(replace(without_waivers, row_files=()))
    for flag, pattern, names in patterns_to_check(rows.values(), options):
        try:
            require_match(names, pattern, flag)
        except UsageError:
            if not _bundle_lists(bundle, *row_files, "--", pattern):
                raise
    try:
        rows_for(options)
    except UsageError:
        if not _bundle_lists(bundle, *row_files, *(f"--config={path}" for path in options.configs)):
            raise


@cache
def _bundle_lists(bundle: str, *arguments: str) -> bool:
    with TemporaryDirectory() as scratch:
        command, environment = ["sh", bundle, "rows", *arguments], {**os.environ, "TMPDIR": scratch}
        asked = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    return asked.returncode == 0


def _file(key: str, path: str) -> str:
    file = Path(path).absolute()
    if not (os.access(file, os.R_OK) and file.is_file()):
        raise UsageError(f"--{key}: {path} is no readable file on this machine, from where the boards get it")
    if file.stat().st_size > _LARGEST_FILE_BYTES:
        raise UsageError(
            f"--{key}: {path} is larger than the {_LARGEST_FILE_BYTES // 2**20} MB that fleet copies"
        )
    return str(file)
