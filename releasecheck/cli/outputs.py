"""The report options, which `run` and `judge` share, and the files that they name."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from releasecheck.errors import UsageError

if TYPE_CHECKING:
    from releasecheck.evidence.record import Record
    from releasecheck.evidence.result import Outcome

STDOUT = "-"
_RENDERERS = {"json": "json_report", "junit": "junit", "html": "html", "markdown": "markdown", "log": "lines"}

JsonPath = Annotated[str | None, typer.Option("--json", metavar="PATH", help="Write the results as JSON.")]
JunitPath = Annotated[str | None, typer.Option(metavar="PATH", help="Write a JUnit XML report.")]
HtmlPath = Annotated[str | None, typer.Option(metavar="PATH", help="Write a self-contained page.")]
MarkdownPath = Annotated[str | None, typer.Option(metavar="PATH", help="Write a Markdown report.")]
LogPath = Annotated[str | None, typer.Option(metavar="PATH", help="Write the plain transcript.")]


class Outputs:
    def __init__(self, paths: Mapping[str, str | None], inputs: Mapping[str, str | None]) -> None:
        """Both by option name. Refuses paths that cannot be written, before anything has been overwritten."""
        self._paths = {name: path for name, path in paths.items() if path is not None}
        used = {_identity(path): name for name, path in inputs.items() if path}
        for name, path in self._paths.items():
            if (other := used.setdefault(_identity(path), name)) != name and path != os.devnull:
                raise UsageError(f"--{name} would overwrite {path}, which is also the {other} file")
            if path == STDOUT and name not in _RENDERERS:
                raise UsageError(f"--{name} needs a file")
            if path != STDOUT and (reason := _why_unwritable(Path(path))):
                raise UsageError(f"--{name}: cannot write {path}: {reason}")

    @property
    def console_stream(self) -> TextIO:
        return sys.stderr if STDOUT in self._paths.values() else sys.stdout

    def clear(self) -> None:
        """An earlier run's PASS must not outlive a run that dies."""
        for name, path in self._paths.items():
            if name in _RENDERERS and path != STDOUT and (Path(path).is_file() or not Path(path).exists()):
                try:
                    Path(path).write_bytes(b"")
                except OSError as problem:
                    raise UsageError(f"--{name}: cannot write {path}: {problem.strerror}") from None

    def write(self, record: "Record", outcome: "Outcome") -> "Outcome":
        """The outcome, which is no longer a pass if a report is missing."""
        from releasecheck.evidence.result import Status

        lost = [problem for name in _RENDERERS if (problem := self._write_one(name, record, outcome))]
        if not lost:
            return outcome
        outcome = replace(outcome, notes=(*outcome.notes, *lost))
        if outcome.status is Status.PASS:
            outcome = replace(
                outcome, status=Status.UNKNOWN, summary=lost[0], notes=outcome.notes[: -len(lost)]
            )
            for name in _RENDERERS:
                if self._paths.get(name) != STDOUT:
                    self._write_one(name, record, outcome)
        return outcome

    def write_text(self, name: str, text: str) -> str | None:
        """Writes one output, if it was asked for. Gives the reason if that failed."""
        path = self._paths.get(name)
        try:
            if path == STDOUT:
                sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))
                sys.stdout.flush()
            elif path:
                Path(path).write_text(text, "utf-8", "backslashreplace")
        except OSError as problem:
            return f"--{name}: cannot write {path}: {problem.strerror}"
        return None

    def _write_one(self, name: str, record: "Record", outcome: "Outcome") -> str | None:
        if name not in self._paths:
            return None
        return self.write_text(
            name, import_module(f"releasecheck.report.{_RENDERERS[name]}").render(record, outcome)
        )


def _identity(path: str) -> str:
    return path if path == STDOUT else os.path.realpath(path)


def _why_unwritable(path: Path) -> str | None:
    try:
        if path.is_dir():
            return "it is a folder"
        if path.exists():
            return None if os.access(path, os.W_OK) else "no permission"
        if not path.parent.is_dir():
            return f"there is no folder {path.parent}"
    except OSError as problem:
        return problem.strerror
    return None if os.access(path.parent, os.W_OK | os.X_OK) else "no permission, or a read-only file system"
