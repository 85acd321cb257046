"""Downloads, kept outside the checkout so that every clone shares them."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .steps import locked, say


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

    def fetch(self) -> Path:
        """Of several processes that ask at once, one fetches and the others wait for it."""
        with locked(cache_root() / f"{self.name}.lock"):
            if not self._complete.exists():
                say(f"Fetching {self.name} into {cache_root()}")
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir()
                self.fill(self.folder)
                self._complete.touch()
        return self.folder
