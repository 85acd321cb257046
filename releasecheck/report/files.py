"""The report files. An earlier PASS never outlives a later run, and no file but one of ours is replaced."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TextIO, TypeVar

from releasecheck.config.document import paths_in
from releasecheck.config.table import REPORTS
from releasecheck.errors import UsageError
from releasecheck.evidence.record import Record
from releasecheck.evidence.result import Outcome
from releasecheck.judge.outcome import in_trouble

STDOUT = "-"
# These lead to whatever the shell has opened for us, which may be a log that others write to as well.
_OPEN_STREAM = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")
_Result = TypeVar("_Result")


def forget_earlier_reports(paths: Iterable[str], configs: Iterable[str]) -> None:
    """Empties them before anything else is read, since a mistake may stop the run, and CI would read the last PASS."""
    in_configs = (path for config in configs for path in paths_in(config, REPORTS))
    for path in (*paths, *in_configs):
        with suppress(OSError, ValueError):
            if _is_plain_file(path) and is_ours(Path(path)):
                os.truncate(path, 0)


class ReportFiles:
    def __init__(self, paths: Mapping[str, str], others: Mapping[str, str]) -> None:
        """Both by what they are. Refuses a path that cannot or must not be written, and empties the rest."""
        self._paths = paths
        in_use = {_identity(path): name for name, path in others.items()}
        for key, path in paths.items():
            other = in_use.setdefault(_identity(path), key)
            if other != key and path != os.devnull:
                raise UsageError(f"--{key} would overwrite {path}, which is also the {other.split()[0]} file")
            if path != STDOUT:
                _check_writable(key, path)
        forget_earlier_reports(paths.values(), ())

    @property
    def console_stream(self) -> TextIO:
        return sys.stderr if STDOUT in self._paths.values() else sys.stdout

    def write(self, record: Record, outcome: Outcome) -> Outcome:
        """Gives the outcome, which is no longer a pass if a report is missing."""

        def render(key: str, outcome: Outcome) -> str:
            return str(import_module(f"releasecheck.report.{REPORTS[key].module}").render(record, outcome))

        return self.write_all(outcome, render, in_trouble)

    def write_all(
        self,
        result: _Result,
        render: Callable[[str, _Result], str],
        with_trouble: Callable[[_Result, str], _Result],
    ) -> _Result:
        # Standard output cannot be taken back, so it comes last, when it is known whether all else went well.
        written: list[str] = []
        for key in sorted(self._paths, key=lambda key: not _is_plain_file(self._paths[key])):
            if problem := self._write_one(key, result, render):
                result = with_trouble(result, problem)
                for earlier in written:
                    self._write_one(earlier, result, render)
            elif _is_plain_file(self._paths[key]):
                written.append(key)
        return result

    def _write_one(self, key: str, result: _Result, render: Callable[[str, _Result], str]) -> str | None:
        path = self._paths[key]
        try:
            data = render(key, result).encode("utf-8", "backslashreplace")
            if path == STDOUT:
                sys.stdout.buffer.write(data)
                sys.stdout.flush()
            else:
                # A capture that had only just begun when the run did was empty then.
                _refuse_foreign(key, path)
                with Path(path).open("ab" if _OPEN_STREAM.fullmatch(path) else "wb") as file:
                    file.write(data)
        except UsageError as refusal:
            return str(refusal)
        except OSError as problem:
            return f"--{key}: cannot write {path}: {problem.strerror}"
        except Exception as problem:
            # A FAIL that was seen must not turn into the exit code of a crash.
            return f"--{key}: the report could not be made: {type(problem).__name__}: {problem}"
        return None


def _identity(path: str) -> str:
    return path if path == STDOUT else os.path.realpath(path)


def _is_plain_file(path: str) -> bool:
    return path != STDOUT and not _OPEN_STREAM.fullmatch(path) and os.path.isfile(path)  # noqa: PTH113 (never raises)


def is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(2048)
    beginnings = (report.beginning for report in REPORTS.values())
    is_blank = path.stat().st_size == len(head) and not head.strip()
    return is_blank or any(re.match(rb"\s*" + each, head, re.DOTALL) for each in beginnings)


def _check_writable(key: str, name: str) -> None:
    path = Path(name)
    try:
        if path.is_dir():
            raise UsageError(f"--{key}: cannot write {name}: it is a folder")
        if not path.parent.is_dir():
            raise UsageError(f"--{key}: cannot write {name}: there is no folder {path.parent}")
        _refuse_foreign(key, name)
        if _is_plain_file(name) or not path.exists():
            path.open("ab").close()
    except OSError as problem:
        raise UsageError(f"--{key}: cannot write {name}: {problem.strerror}") from None


def _refuse_foreign(key: str, name: str) -> None:
    if Path(name).is_block_device() or (_is_plain_file(name) and not is_ours(Path(name))):
        hint = "; to read a kernel log from a file, give --kernel-log" if key == "log" else ""
        raise UsageError(
            f"--{key} would overwrite {name}, which releasecheck did not write as a report{hint}"
        )
