"""Build the project's wheel."""

import shutil
import sys
from pathlib import Path

from .steps import CHECKOUT, run

SOURCES = ["pyproject.toml", "README.md", "releasecheck", "rows"]


def copy_from_checkout(names: list[str], target: Path) -> Path:
    target.mkdir(parents=True)
    for name in names:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(CHECKOUT / name, target / name)
    return target


def build_wheel(scratch: Path, *pip_options: str | Path) -> Path:
    # From a copy: in the checkout, setuptools would leave a build folder and later ship its stale files.
    source = copy_from_checkout(SOURCES, scratch / "source")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-index", *pip_options, "-w", scratch, source)
    return next(scratch.glob("releasecheck-*.whl"))
