"""Downloads, kept outside the checkout so that every clone shares them."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .steps import SetupError, locked, say


def cache_root() -> Path:
    if chosen := os.environ.get("RELEASECHECK_DEV_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "releasecheck-dev"


@dataclass(frozen=True)
class Download:
    """A folder of the cache, and the function that fills it."""

    name: str
    fill: Callable[[Path], None]

    @property
    def folder(self) -> Path:
        return cache_root() / self.name

    # A conda environment cannot be renamed into place, so a marker tells a whole folder from half of one.
    @property
    def _complete(self) -> Path:
        return self.folder / ".complete"

    @property
    def _last_error(self) -> Path:
        return cache_root() / f"{self.name}.error"

    def is_cached(self) -> bool:
        return self._complete.exists()

    def why_absent(self) -> str:
        if self._last_error.exists():
            return f"fetching {self.name} failed: {self._last_error.read_text()}"
        return f"{self.name} is not in {cache_root()}; scripts/test fetches it"

    def fetch(self) -> Path:
        with locked(cache_root() / f"{self.name}.lock"):
            if not self.is_cached():
                say(f"Fetching {self.name} into {cache_root()}")
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir()
                try:
                    self.fill(self.folder)
                except SetupError as error:
                    self._last_error.write_text(str(error))
                    raise
                self._last_error.unlink(missing_ok=True)
                self._complete.touch()
        return self.folder
