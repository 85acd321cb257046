"""The folder that gets each board's record and page."""

import os
import re
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

from releasecheck.errors import UsageError

_DEFAULT_PARENT = Path("releasecheck-records")
_LONGEST_STEM = 100


def file_stem(board: str) -> str:
    """The name itself if it is a harmless one; else what is left of it, and a hash that keeps it apart."""
    stem = re.sub(r"[^A-Za-z0-9._-]", "_", board).lstrip(".-")[:_LONGEST_STEM]
    return (
        stem
        if stem and stem == board
        else f"{stem}+{sha256(board.encode(errors='replace')).hexdigest()[:10]}"
    )


class Records:
    def __init__(self, folder: str | None, started: datetime, *, with_pages: bool) -> None:
        self.with_pages = with_pages
        self.folder = Path(folder) if folder else _DEFAULT_PARENT
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if not folder:
                self.folder /= Path(mkdtemp(prefix=f"{started:%Y%m%dT%H%M%SZ}-", dir=self.folder)).name
                self.folder.chmod(_DEFAULT_PARENT.stat().st_mode)
            TemporaryFile(dir=self.folder).close()
        except OSError as problem:
            raise UsageError(f"--records: cannot write in {self.folder}: {problem.strerror}") from None

    def record_of(self, board: str) -> Path:
        return self.folder / f"{file_stem(board)}.jsonl"

    def page_of(self, board: str) -> Path:
        return self.folder / f"{file_stem(board)}.html"

    def clear(self, boards: Iterable[str], in_use: Iterable[str]) -> None:
        """An earlier run's record must not stand for a board that this run cannot reach."""
        paths = [path for board in boards for path in (self.record_of(board), self.page_of(board))]
        used = set(map(os.path.realpath, in_use))
        for path in paths:
            if os.path.realpath(path) in used:
                raise UsageError(f"--records would overwrite {path}, which another option names")
        for path in paths:
            try:
                path.unlink(missing_ok=True)
            except OSError as problem:
                raise UsageError(f"--records: cannot replace {path}: {problem.strerror}") from None
