"""Runs the Python files that --rows names, and takes their rows. Whatever is wrong with one is a usage error."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType

from releasecheck.errors import UsageError
from releasecheck.rowkit.row import Row


@dataclass
class RowFiles:
    rows: dict[Path, list[Row]] = field(default_factory=dict)
    """By the file that defines them."""
    helpers: set[Path] = field(default_factory=set)
    """The modules beside those files that they import."""


def read_row_files(paths: Iterable[str]) -> RowFiles:
    found = RowFiles()
    # A file that is named twice, or also by its folder, counts once.
    files = {file.resolve(): file for path in paths for file in _files_at(path)}
    for file in files.values():
        with _imports_from(file.absolute().parent, found.helpers):
            found.rows[file] = _rows_of(file, _run(file))
    # A file that was emptied by mistake must not take its rows away unnoticed.
    imported = {helper.resolve() for helper in found.helpers}
    for file, rows in found.rows.items():
        if not rows and file.resolve() not in imported:
            raise UsageError(
                f"--rows: {file} defines no row. It needs `ROW = Row(...)` or `ROWS = [...]`; "
                "in a folder, a file whose name begins with `_` is passed over"
            )
    return found


def _files_at(path: str) -> list[Path]:
    place = Path(path)
    try:
        if place.is_file():
            return [place]
        names = sorted(each.name for each in place.iterdir())
    except OSError as problem:
        hint = "" if place.suffix else ". To pick rows by name, use --row, or `row` in a config"
        raise UsageError(f"--rows: cannot read {path}: {problem.strerror}{hint}") from None
    files = [place / name for name in names if name.endswith(".py") and not name.startswith(("_", "."))]
    if not files:
        raise UsageError(f"--rows: there is no Python file in the folder {path}")
    return files


@contextmanager
def _imports_from(folder: Path, helpers: set[Path]) -> Iterator[None]:
    """Lets a file import its neighbours, and forgets them afterwards, as another folder may use their names."""
    known, wrote_no_bytecode = set(sys.modules), sys.dont_write_bytecode
    # It goes last, so that a file named json.py hides nothing.
    sys.path.append(str(folder))
    sys.dont_write_bytecode = True
    invalidate_caches()
    try:
        yield
    finally:
        for name in set(sys.modules) - known:
            file = Path(getattr(sys.modules[name], "__file__", None) or "/")
            top = folder / name.partition(".")[0]
            if file == top.with_suffix(".py") or file.is_relative_to(top):
                helpers.add(file)
                del sys.modules[name]
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = wrote_no_bytecode


def _run(file: Path) -> ModuleType:
    try:
        source = file.read_bytes()
    except OSError as problem:
        raise UsageError(f"--rows: cannot read {file}: {problem.strerror}") from None
    module = ModuleType(f"releasecheck_row_file_{file.stem}")
    module.__file__ = str(file.absolute())
    # A dataclass looks its module up by name.
    sys.modules[module.__name__] = module
    try:
        # Standard output may be a report.
        with redirect_stdout(sys.stderr):
            exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    except KeyboardInterrupt:
        raise
    except BaseException as problem:
        cause = problem.msg if isinstance(problem, SyntaxError) else problem
        raise UsageError(f"--rows: {_place_of(problem, file)}: {type(problem).__name__}: {cause}") from None
    return module


def _place_of(problem: BaseException, file: Path) -> str:
    """The last line of the user's own that led to it."""
    lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(problem.__traceback__)]
    if isinstance(problem, SyntaxError):
        lines.append((problem.filename or "", problem.lineno))
    folder = file.absolute().parent
    for name, line in reversed(lines):
        if Path(name).parent == folder and line:
            return f"{file.with_name(Path(name).name)}, line {line}"
    return str(file)


def _rows_of(file: Path, module: ModuleType) -> list[Row]:
    """ROW and ROWS, or in a file that has neither, every row that has a name at its top level."""
    values = vars(module)
    named = {name: values[name] for name in ("ROW", "ROWS") if name in values}
    rows: dict[int, Row] = {}
    for name, value in (named or values).items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, Row):
                rows[id(item)] = item
            elif named:
                raise UsageError(
                    f"--rows: {file}: {name} holds something of the type {type(item).__name__}, not a Row"
                )
    return list(rows.values())
