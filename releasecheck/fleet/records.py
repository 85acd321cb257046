"""The folder that gets each board's record and page."""

import os
import re
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

from releasecheck.errors import UsageError
from releasecheck.record.file import keep_if_needed
from releasecheck.report.files import is_ours

_DEFAULT_PARENT = Path("releasecheck-records")
_LONGEST_STEM = 100


def file_stem(board: str) -> str:
    """The name itself if it is a harmless one; else what is left of it, and a hash that keeps it apart."""
    stem = re.sub(r"[^A-Za-z0-9._-]", "_", board).lstrip(".-")[:_LONGEST_STEM]
    if stem and stem == board:
        return stem
    return f"{stem}+{sha256(board.encode(errors='replace')).hexdigest()[:10]}"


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

    def clear(self, boards: Iterable[str], in_use: Iterable[str]) -> list[str]:
        """An earlier run's record must not stand for a board that this run cannot reach. Says which were kept."""
        files = [(self.record_of(board), self.page_of(board)) for board in boards]
        used = set(map(os.path.realpath, in_use))
        for path in chain.from_iterable(files):
            if os.path.realpath(path) in used:
                raise UsageError(f"--records would overwrite {path}, which another option names")
        notices = []
        for record, page in files:
            try:
                if page.is_file() and not is_ours(page):
                    raise UsageError(f"--records would overwrite {page}, which releasecheck did not write")
                if record.is_file() and (kept := keep_if_needed(record, "--records")):
                    notices.append(
                        f"the earlier record {record} is no finished pass, so it is kept as {kept}"
                    )
                record.unlink(missing_ok=True)
                page.unlink(missing_ok=True)
            except OSError as problem:
                raise UsageError(
                    f"--records: cannot replace {problem.filename}: {problem.strerror}"
                ) from None
        return notices
